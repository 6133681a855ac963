"""Where a replay is, and what is due: a state machine without I/O, on whatever clock it is given.

    Playhead ── how far ──► Cursor and its Feed ── outcomes ──► Wire ── steps ──► Ticker, in lockstep ──► the run

A seek has two halves, because catching the faults up can take long: `prepare_seek` touches no state and may run in a
thread, and `finish_seek` makes the move.
"""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from scproxy.errors import InputError
from scproxy.faults.change import FaultChange
from scproxy.faults.outcomes import Held, Outcome
from scproxy.faults.seeking import SeekableEngine
from scproxy.faults.setup import FaultSetup
from scproxy.player.account import Moment, NoteReached
from scproxy.player.cursor import Cursor, RunPoint
from scproxy.player.feed import Feed
from scproxy.player.lockstep import Ticker
from scproxy.player.playhead import Playhead
from scproxy.player.steps import Step
from scproxy.player.wire import Wire
from scproxy.protocol.stream import Switch
from scproxy.sources.program import Program
from scproxy.timeline.samples import to_microsecond

# Where commands are slow to make, those that are ready go out after this long.
_LONGEST_POLL_S = 0.02

# Something that a user does to the faults, given the engine and the position.
FaultAction = Callable[[SeekableEngine, float], list[Outcome]]


class Seek(NamedTuple):
    position: float
    speed: float
    # Whether the state there goes out even in a pause, so that the app shows where the run now is.
    shown: bool


class Playback:
    def __init__(self, programs: list[Program], faults: FaultSetup, speed: float, now: Callable[[], float]) -> None:
        for program in programs:
            program.check_speed(speed)
        self.programs = programs
        self._faults = faults
        self._now = now
        self.playhead = Playhead(now, speed)
        self._wire = Wire()
        self._ticker = Ticker() if programs[0].lockstep else None
        self.pause_at: RunPoint | None = None
        # The time played at which it waits for other runs, without pausing. While there is one, the run does not end.
        self._horizon = math.inf
        # Of the latest command, in seconds.
        self.lateness = 0.0
        self.begin_source(0, played=0)

    def begin_source(self, index: int, *, played: float) -> None:
        """Stand at the start of a source. The speed and a pause go on."""
        program = self.programs[index]
        self.cursor = Cursor(index, program, self._faults.engine(), played=played)
        self.ended = False
        self.playhead.anchor(program.start)
        self._wire.damaged = 0
        # The seek that is under way. A source begins with one.
        self.seek: Seek | None = Seek(program.start, self.playhead.speed, shown=False)
        # What is due up to this position goes out even in a pause.
        self._shown_until = -math.inf
        # What was done to the faults during the seek.
        self._deferred: list[FaultAction] = []
        # The faults that `stop_faults` has stopped.
        self._active_at_the_end: list[str] = []

    # Where it is

    @property
    def engine(self) -> SeekableEngine:
        return self.cursor.feed.engine

    @property
    def position(self) -> float:
        """Now, but never past a command that has still to be sent. In lockstep, never past the targets' clocks."""
        if self.seek:
            return self.seek.position
        if self._ticker:
            return self.cursor.reached
        return max(self.cursor.reached, min(self.playhead.position(), self._next_halt))

    @property
    def point(self) -> RunPoint:
        return RunPoint(self.cursor.source, self.position)

    @property
    def is_in_last_source(self) -> bool:
        return self.cursor.source == len(self.programs) - 1

    @property
    def is_at_rest(self) -> bool:
        """Paused or at its horizon, with nothing more to send."""
        return (self.playhead.paused or self._is_at_horizon) and not self.seek and self.deadline == math.inf

    @property
    def is_going_to_rest(self) -> bool:
        return self.playhead.paused or self.pause_at is not None or self._horizon < math.inf

    @property
    def needs_showing(self) -> bool:
        """Whether the state of this moment has yet to be sent as such."""
        return self._shown_until != self.cursor.reached

    @property
    def active_faults(self) -> list[str]:
        """Now; or once they were all stopped, just before that."""
        return self._active_at_the_end or [name for name, each in self.engine.status().items() if each["active"]]

    @property
    def fault_counts(self) -> dict[str, int]:
        return {**self.engine.counts, "damaged": self._wire.damaged}

    def moment(self) -> Moment:
        """Now. During a seek, it is the moment that was left."""
        return self.cursor.moment if self.seek else self.cursor.moment_at(self.position)

    # What is due

    @property
    def deadline(self) -> float:
        """When `poll` next has something to do."""
        if self.seek or self.ended:
            return math.inf
        if self.cursor.next_event <= self._shown_until or self._must_stop_clocks:
            return -math.inf
        if not self.playhead.is_running or self._is_at_horizon:
            return math.inf
        return self.playhead.time_of(self._next_position)

    def poll(self, most: int, deadline: float = -math.inf, *, until_t: float = math.inf) -> list[Step]:
        """Up to `most` things that are due by now, or by a `deadline` that is about to come, and by a time played."""
        now = max(self._now(), deadline)
        last = self.cursor.position_at(until_t)
        steps: list[Step] = []
        for _ in range(most):
            position = self._next_position
            if position > last or not self._is_due(position, now):
                break
            if position > self.cursor.reached:
                self.cursor.reach(position)
            steps += self._step(position, most)
            if len(steps) >= most or self._now() - now > _LONGEST_POLL_S:
                break
        if self._ticker and self._must_stop_clocks:
            steps.append(self._ticker.stop(self.cursor.moment.t))
        return steps

    def _is_due(self, position: float, now: float) -> bool:
        if self.seek or self.ended:
            return False
        if self.playhead.is_running:
            return self.playhead.time_of(position) <= now and not self._is_at_horizon
        return self.cursor.next_event <= self._shown_until

    def _step(self, position: float, most: int) -> list[Step]:
        """Do the first thing that is due at this position."""
        feed = self.cursor.feed
        if self.cursor.next_mark <= position:
            return self._ticked([self.cursor.pass_mark()])
        if feed.upcoming and feed.upcoming.t <= position:
            return self._play_commands(position, most)
        if feed.next_position <= position:
            return self._carry(feed.advance(position))
        if self.pause_at == (self.cursor.source, position):
            self.pause()
            return []
        if position < self._last_position:
            return self._carry([])  # Only the targets' clocks move.
        if not feed.is_finished:
            return self._carry(feed.finish(position))
        self.ended = True
        return self._ticked(self._wire.release_stalled(self.cursor.moment))

    def _play_commands(self, position: float, most: int) -> list[Step]:
        """Those that share this position, as the readings of several sensors do."""
        feed = self.cursor.feed
        is_timed = self.playhead.speed < math.inf and self.playhead.is_running
        lateness = None
        steps: list[Step] = []
        for _ in range(most):
            command = feed.upcoming
            if command is None or command.t > position:
                break
            outcomes = feed.play(command)
            if is_timed:
                lateness = max(self._now() - self.playhead.time_of(position), 0.0)
                self.lateness = lateness
            steps += self._wire.carry(outcomes, self.cursor.moment, command, lateness)
        return self._ticked(steps)

    def _carry(self, outcomes: Iterable[Outcome]) -> list[Step]:
        return self._ticked(self._wire.carry(outcomes, self.cursor.moment))

    def _ticked(self, steps: list[Step]) -> list[Step]:
        """In lockstep, with a tick in front where one is needed."""
        if self._ticker is None:
            return steps
        return self._ticker.before(steps, self.cursor.moment.t)

    @property
    def _next_halt(self) -> float:
        """The next event, `pause_at` or the end: the next position at which more happens than that time passes."""
        position = min(self.cursor.next_event, self._last_position)
        if self.pause_at and self.pause_at.source == self.cursor.source:
            return min(position, self.pause_at.position)
        return position

    @property
    def _next_position(self) -> float:
        if self._ticker is None:
            return self._next_halt
        tick = to_microsecond(self.cursor.reached + self._ticker.interval(self.playhead.speed))
        return min(self._next_halt, tick, self.cursor.position_at(self._horizon))

    @property
    def _last_position(self) -> float:
        """A run that keeps in step with others goes on ticking after its last source."""
        if self._horizon < math.inf and self.cursor.feed.is_finished and self.is_in_last_source:
            return math.inf
        return self.cursor.last_position

    @property
    def _is_at_horizon(self) -> bool:
        if self._horizon == math.inf or self.ended:
            return False
        return self.cursor.position_at(self._horizon) <= self.cursor.reached < self._next_halt

    @property
    def _must_stop_clocks(self) -> bool:
        if self._ticker is None or self.seek or not (self.playhead.paused or self.ended):
            return False
        return not self._ticker.stands_at(self.cursor.moment.t)

    # Steering

    def pause(self) -> None:
        self._anchor_here()
        self.playhead.paused = True
        self.pause_at = None

    def resume(self, pause_at: RunPoint | None = None) -> None:
        self._anchor_here()
        self.playhead.paused = False
        self.pause_at = pause_at
        self._horizon = math.inf

    def advance(self, seconds: float) -> None:
        """Play so much further and wait there, with the targets' clocks running. `pause_at` still holds on the way."""
        if self.playhead.paused:
            self.resume(self.pause_at)
        self._horizon = to_microsecond(self.cursor.moment.t + seconds)

    def restate_clock(self) -> list[Step]:
        """In a pause, for targets whose date has changed."""
        return [self._ticker.stop(self.cursor.moment.t)] if self._ticker else []

    def set_waiting(self, waiting: bool) -> None:
        """The clock stands while no target is there to listen."""
        if waiting != self.playhead.waiting:
            self._anchor_here()
            self.playhead.waiting = waiting

    def set_speed(self, speed: float) -> None:
        self.cursor.program.check_speed(speed)
        self._anchor_here()
        self.playhead.speed = speed
        if self.seek or self.cursor.program.depends_on_speed:
            self._begin_again()

    def move_to(self, position: float) -> None:
        self._anchor_here()
        self.seek = Seek(position, self.playhead.speed, shown=True)
        self.ended = False
        if self.pause_at and self.pause_at < (self.cursor.source, position):
            self.pause()

    def note(self, text: str) -> list[Step]:
        self._bring_cursor_to_now()
        return self._ticked([NoteReached(*self.cursor.moment, text, by_hand=True)])

    def _begin_again(self) -> None:
        """Have the commands from here on made anew."""
        is_shown = self.seek is not None and self.seek.shown
        position = min(self.position, self.cursor.program.last_position)
        self.seek = Seek(position, self.playhead.speed, shown=is_shown)

    def _bring_cursor_to_now(self) -> None:
        if not self.seek:
            self.cursor.reach(self.position)

    def _anchor_here(self) -> None:
        self._bring_cursor_to_now()
        self.playhead.anchor(self.cursor.reached)

    # Steering the faults

    def switch(self, name: str, *, on: bool) -> list[Step]:
        """Start or stop a fault by hand."""
        self.engine.check_name(name)
        is_idle = self.seek is None  # After a seek, the state there follows anyway.
        if on:
            return self._act_on_faults(lambda engine, position: engine.start(name, position, idle=is_idle))
        return self._act_on_faults(lambda engine, position: engine.stop(name, position, idle=is_idle))

    def change_faults(self, change: FaultChange) -> list[Step]:
        """Replace the plans, the noise or the drop, for the rest of the run."""
        is_idle = self.seek is None
        steps = self._act_on_faults(
            lambda engine, position: self._faults.change(change, engine, position, idle=is_idle)
        )
        if any(entry.within for entry in change.entries) and not self.cursor.program.areas:
            for program in self.programs:
                program.areas = True
            if self.cursor.program.retimes:
                self._begin_again()
        return steps

    def stop_faults(self) -> list[Step]:
        """For a source that gives way to the next, or is cut short. Nothing is sent."""
        self._bring_cursor_to_now()
        self._active_at_the_end = self.active_faults
        switches = [each for each in self.engine.stop_all(self.cursor.reached) if isinstance(each, Switch)]
        return self._wire.leave_source(self.cursor.moment) + self._carry(switches)

    def _act_on_faults(self, action: FaultAction) -> list[Step]:
        if self.seek:
            self._deferred.append(action)
            return []
        self._bring_cursor_to_now()
        outcomes = action(self.engine, self.cursor.reached)
        return self._carry([*self.cursor.feed.release_tail(), *outcomes])

    # The two halves of a seek

    def prepare_seek(self, seek: Seek) -> Feed:
        """It gives up early once `seek` is no longer the one that is wanted."""
        engine = self._faults.engine_at(
            self.cursor.program, seek.position, seek.speed, wanted=lambda: self.seek is seek, earlier=self.engine
        )
        return Feed(self.cursor.program.commands(seek.position, seek.speed), engine)

    def finish_seek(self, seek: Seek, feed: Feed) -> list[Step]:
        """Go on with a feed that was prepared for `seek`, if that is still wanted."""
        if seek is not self.seek:
            return []
        moved_by = seek.position - self.cursor.reached
        outcomes = feed.engine.take_over(seek.position, self.engine, moved_by)
        stops = [each for each in outcomes if isinstance(each, Switch) and each.state == "stop"]
        on_arrival = [each for each in outcomes if each not in stops and type(each) is not Held]

        steps = self._wire.leave_position(self.cursor.moment)
        steps += self._carry(stops)  # A fault that the seek leaves behind stops at the old point.
        steps += self.cursor.jump(seek.position, feed)
        self.seek = None
        self.playhead.anchor(seek.position)
        self._shown_until = seek.position if seek.shown else -math.inf

        steps += self._carry(on_arrival)
        for _, send in self.engine.held:  # What a run from the start has on its way here.
            self._wire.delay(send, self.cursor.moment)
        while self._deferred:
            with suppress(InputError):  # The fault has reached its run_limit here.
                steps += self._act_on_faults(self._deferred.pop(0))
        return steps
