"""The commands of one source through the faults, from some position on. It knows no clock but the source's."""

import math
from collections import deque
from collections.abc import Iterator

from scproxy.faults.outcomes import FeedResult, Outcome, Send
from scproxy.faults.seeking import SeekableEngine
from scproxy.protocol.stream import Command


class Feed:
    def __init__(self, commands: Iterator[Command], engine: SeekableEngine) -> None:
        self.engine = engine
        self._commands = commands
        self.upcoming = next(commands, None)
        # The source is over, and only the tail is left: what a delay still held then, each with its time.
        self.is_finished = False
        self._tail: deque[Send] = deque()

    @property
    def next_position(self) -> float:
        """Where it next has something to do."""
        if self.is_finished:
            return self._tail[0].t if self._tail else math.inf
        if self.upcoming is None:
            return self.engine.due
        return min(self.upcoming.t, self.engine.due)

    @property
    def tail_end(self) -> float:
        return self._tail[-1].t if self._tail else -math.inf

    def play(self, command: Command) -> FeedResult:
        """Put the `upcoming` command through the faults."""
        result = self.engine.feed(command)
        self.upcoming = next(self._commands, None)
        return result

    def advance(self, position: float) -> list[Outcome]:
        """What happens by itself up to a position."""
        if self.is_finished:
            return self.release_tail(until=position)
        return self.engine.advance(position)

    def finish(self, end: float) -> list[Outcome]:
        """Nothing is added after the source's end, but what is held still goes out at its time."""
        self.is_finished = True
        outcomes: list[Outcome] = []
        for outcome in self.engine.finish(end):
            if type(outcome) is Send and outcome.t > end:
                self._tail.append(outcome)
            else:
                outcomes.append(outcome)
        return outcomes

    def release_tail(self, *, until: float = math.inf) -> list[Outcome]:
        released: list[Outcome] = []
        while self._tail and self._tail[0].t <= until:
            released.append(self._tail.popleft())
        return released
