"""How far a replay has come in one source, and what lies next there. It knows no clock but the source's.

A *position* is the source's time, counted on through loops. The time played is a position plus a shift, which seeks and
earlier sources change.
"""

import math
from typing import Literal, NamedTuple

from scproxy.faults.seeking import SeekableEngine
from scproxy.player.account import Moment, Moved, NoteReached
from scproxy.player.feed import Feed
from scproxy.sources.program import Mark, Program
from scproxy.timeline.samples import to_microsecond

_NO_MARK: tuple[float, Mark] = math.inf, "pass"


class RunPoint(NamedTuple):
    """A position in one of a run's sources."""

    source: int
    position: float


class Cursor:
    def __init__(self, source: int, program: Program, engine: SeekableEngine, *, played: float) -> None:
        """It stands at the start, and has no commands until it is given a feed by `jump`."""
        self.source = source
        self.program = program
        self.feed = Feed(iter(()), engine)
        self._shift = played - program.start
        # All that comes before this position has been dealt with.
        self.reached = program.start
        self.moment = self.moment_at(self.reached)
        self._mark: Mark
        self._find_marks()

    @property
    def point(self) -> RunPoint:
        return RunPoint(self.source, self.reached)

    @property
    def next_event(self) -> float:
        """The position of the next command, mark or change of a fault."""
        return min(self.feed.next_position, self.next_mark)

    @property
    def last_position(self) -> float:
        """The source's end; or once that is passed, where the last command that a delay holds goes out."""
        if self.feed.is_finished:
            return max(self.feed.tail_end, self.reached)
        return self.program.last_position

    def moment_at(self, position: float) -> Moment:
        return Moment(to_microsecond(position + self._shift), self.program.source_time(position))

    def position_at(self, t: float) -> float:
        """Of a time played."""
        return round(t - self._shift, 6)

    def reach(self, position: float) -> None:
        self.reached = position
        self.moment = self.moment_at(position)

    def jump(self, position: float, feed: Feed) -> list[Moved]:
        """Go on from another position, without any time passing."""
        self.feed = feed
        if position == self.reached:
            return []
        self._shift += self.reached - position
        self.reach(position)
        self._find_marks()
        return [self.moved("seek")]

    def moved(self, cause: Literal["source", "pass", "seek", "jump"]) -> Moved:
        return Moved(*self.moment, cause, source=self.source, pass_number=self.program.pass_at(self.reached) + 1)

    def pass_mark(self) -> Moved | NoteReached:
        """The note, the jump or the opening of a pass that is next."""
        mark = self._mark
        self.next_mark, self._mark = next(self._marks, _NO_MARK)
        if isinstance(mark, str):
            return self.moved(mark)
        return NoteReached(*self.moment, mark.text, by_hand=False)

    def _find_marks(self) -> None:
        self._marks = self.program.marks(self.reached)
        self.next_mark, self._mark = next(self._marks, _NO_MARK)


def end_of(programs: list[Program]) -> RunPoint:
    return RunPoint(len(programs) - 1, programs[-1].last_position)


def seconds_until(point: RunPoint, cursor: Cursor, programs: list[Program]) -> float:
    """The time left to play. It may grow by what a delay turns out to hold at the end of a source."""
    if point.source == cursor.source:
        return round(max(point.position - cursor.reached, 0), 6)
    rest = cursor.last_position - cursor.reached
    between = sum(each.last_position - each.start for each in programs[cursor.source + 1 : point.source])
    return round(rest + between + point.position - programs[point.source].start, 6)
