"""Where a replay is, and what is due: a state machine without I/O, on whatever clock it is given.

Deadlines are absolute, so lateness never adds up. A seek has two halves, because catching the faults up can take long:
`prepare` touches no state and may run in a thread, and `take` makes the move.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from msgspec.structs import replace

from scproxy.errors import InputError
from scproxy.faults.engine import Engine
from scproxy.faults.outcomes import ConnectionState, Dropped, Outcome, Send
from scproxy.faults.setup import FaultSetup
from scproxy.player.account import Due, Moved, Noted, Switched, Timed
from scproxy.protocol.stream import Command, Switch
from scproxy.sources.program import Mark, Program
from scproxy.timeline.samples import to_microsecond

# A delay holds this many commands at most. Past that the source waits.
_MAX_HELD = 65_536
# Where commands are slow to make, those that are ready go out after this long.
_LONGEST_POLL_S = 0.02
_NO_MARK: tuple[float, Mark] = math.inf, "pass"
# In lockstep, the targets' clocks move at least this often: by the run's clock, and by the wall.
_TICK_S, _WALL_TICK_S = 1, 0.05


class Tick(NamedTuple):
    """In lockstep, the targets are to live up to this time played. Unless it is `running`, they stay there."""

    t: float
    running: bool


# What the run has to carry out, in order.
Steps = list[Timed | ConnectionState | Tick]


class Seek(NamedTuple):
    position: float
    speed: float
    # Whether the state there goes out even in a pause, so that the app shows where the run now is.
    shown: bool


# A seek, with the engine, the first command and the further commands there.
PreparedSeek = tuple[Seek, Engine, Command | None, Iterator[Command]]


class Playback:
    def __init__(self, programs: list[Program], faults: FaultSetup, speed: float, now: Callable[[], float]) -> None:
        self.programs, self._faults, self._now = programs, faults, now
        for program in programs:
            program.check_speed(speed)
        self.speed, self.paused, self._waiting = speed, False, True
        # The source and the position at which it is going to pause.
        self.stop: tuple[int, float] | None = None
        self.lateness = 0.0
        self._connection = ConnectionState()
        self._tick = Tick(0, running=False) if programs[0].lockstep else None
        self.open(0, played=0)

    def open(self, index: int, played: float) -> None:
        """Stand at the start of a source. The speed and a pause go on."""
        self.index, self.program, self.ended = index, self.programs[index], False
        start = self.program.start
        self.engine = self._faults.engine()
        self.engine.wall_clock = None if self._tick else self._now
        # The seek that is under way. A source begins with one.
        self.seek: Seek | None = Seek(start, self.speed, shown=False)
        # A position plus the shift is the time played so far.
        self._reached, self._shown_until, self._shift = start, -math.inf, played - start
        self._anchor_wall, self._anchor_position = self._now(), start
        self._upcoming: Command | None = None
        self._commands: Iterator[Command] = iter(())
        self._mark: tuple[float, Mark]
        self._find_marks()
        # The latest value of each channel, whether or not a target was attached to hear it.
        self._latest: dict[str | None, Due] = {}
        self._last_active: list[str] = []
        # Events that wait for an earlier command which is delayed, so that the account stays in order.
        self._untold: deque[Timed] = deque()
        # In lockstep, what a stall keeps back.
        self._stalled: list[Due] = []
        # Faults that were started or stopped during the seek.
        self._deferred: list[tuple[str, bool]] = []

    @property
    def position(self) -> float:
        """Now, but never past a command that has still to be sent."""
        if self.seek:
            return self.seek.position
        if not self._running:
            return self._reached
        elapsed = self._now() - self._anchor_wall
        ahead = math.inf if self.speed == math.inf else self._anchor_position + elapsed * self.speed
        return max(self._reached, min(ahead, self._next_position))

    @property
    def deadline(self) -> float:
        """When `poll` next has something to do."""
        release = held[0][0] if (held := self.held) else math.inf
        if self.seek or self.ended or len(held) >= _MAX_HELD:
            return release
        if self._next_event <= self._shown_until or self._must_stop_clocks:
            return -math.inf
        return min(release, self.wall_time(self._next_position)) if self._running else release

    @property
    def held(self) -> Sequence[tuple[float, Send]]:
        """What a delay keeps back until a time of the wall clock."""
        return () if self._tick else self.engine.held

    @property
    def is_at_rest(self) -> bool:
        """Paused, with nothing more to send."""
        return self.paused and not self.seek and self.deadline == math.inf

    @property
    def needs_showing(self) -> bool:
        """Whether the state of this moment has yet to be sent as such."""
        return self._shown_until != self._reached

    @property
    def active_faults(self) -> list[str]:
        """Now; or once they were all stopped, just before that."""
        return self._last_active or [name for name, each in self.engine.status().items() if each["active"]]

    def moment(self, position: float | None = None) -> tuple[float, float]:
        """The two times of an event of the account: at a position, or else now."""
        if position is None:
            position = self._reached if self.seek else self.position
        return to_microsecond(position + self._shift), self.program.source_time(position)

    def moved(self, cause: Literal["source", "pass", "seek", "jump"]) -> Moved:
        return Moved(*self.moment(self._reached), cause, self.index, self.program.pass_at(self._reached) + 1)

    def wall_time(self, position: float) -> float:
        return self._anchor_wall + (0 if self.speed == math.inf else (position - self._anchor_position) / self.speed)

    def poll(self, most: int, deadline: float = -math.inf) -> Steps:
        """What is due by now, or by a `deadline` that is about to come, for up to `most` commands."""
        engine, now, steps = self.engine, max(self._now(), deadline), Steps()
        if self.held and (released := engine.release(now)):
            self._catch_up()
            steps += self._steps(released)
        if self.seek or self.ended or len(self.held) >= _MAX_HELD:
            return steps
        for _ in range(most):
            position, command = self._next_position, self._upcoming
            due_at = self.wall_time(position)
            if not (due_at <= now if self._running else self._next_event <= self._shown_until):
                break
            self._reached = max(self._reached, position)
            if self._mark[0] <= position:
                mark, self._mark = self._mark[1], next(self._marks, _NO_MARK)
                if mark == "pass" or mark == "jump":
                    self._untold.append(self.moved(mark))
                else:
                    self._untold.append(Noted(*self.moment(position), mark.text, by_hand=False))
                steps += self._steps([])
            elif command and command.t <= position:
                outcomes, ready_at = engine.feed(command), self._now()
                if is_timed := self._running and self.speed < math.inf:
                    self.lateness = max(ready_at - due_at, 0.0)
                steps += self._steps(outcomes, command, self.lateness if is_timed else None)
                self._upcoming = next(self._commands, None)
                if ready_at - now > _LONGEST_POLL_S:
                    break
            elif engine.due <= position:
                steps += self._steps(engine.advance(position))
            elif (self.index, position) == self.stop:
                self.pause()
            elif position < self._last_position:
                steps += self._steps([])  # Only the targets' clocks move.
            else:
                self.ended = True
                break
        if self._must_stop_clocks:
            steps += self._steps([ConnectionState()] if self.ended and self._stalled else [])
            self._tick = Tick(self.moment(self._reached)[0], running=False)
            steps.append(self._tick)
        return steps

    def pause(self) -> None:
        self._rebase()
        self.paused, self.stop = True, None

    def resume(self, stop: tuple[int, float] | None = None) -> None:
        self._rebase()
        self.paused, self.stop = False, stop

    def wait(self, waiting: bool) -> None:
        """The clock stands while no target is there to listen."""
        if waiting != self._waiting:
            self._rebase()
            self._waiting = waiting

    def set_speed(self, speed: float) -> None:
        self.program.check_speed(speed)
        self._rebase()
        self.speed = speed
        if self.seek or self.program.depends_on_speed:
            self.seek = Seek(self.position, speed, shown=bool(self.seek and self.seek.shown))

    def move_to(self, position: float) -> None:
        self._rebase()
        self.seek, self.ended = Seek(position, self.speed, shown=True), False
        if self.stop and self.stop < (self.index, position):
            self.pause()

    def switch(self, name: str, *, on: bool) -> Steps:
        """Start or stop a fault by hand."""
        if self.seek:
            self.engine.check_name(name)
            self._deferred.append((name, on))
            return []
        self._catch_up()
        return self._steps((self.engine.start if on else self.engine.stop)(name, self._reached))

    def note(self, text: str) -> Steps:
        self._untold.append(Noted(*self.moment(), text, True))
        return self._steps([])

    def stop_faults(self) -> Steps:
        """For a source that gives way to the next, or is cut short. Nothing is sent."""
        self._catch_up()
        self._last_active = self.active_faults
        return self._steps([each for each in self.engine.stop_all(self._reached) if isinstance(each, Switch)])

    def prepare(self, seek: Seek) -> PreparedSeek:
        """It gives up early once `seek` is no longer the one that is wanted."""
        engine = self._faults.engine_at(self.program, seek.position, seek.speed, lambda: self.seek is seek)
        commands = self.program.commands(seek.position, seek.speed)
        return seek, engine, next(commands, None), commands

    def take(self, prepared: PreparedSeek) -> Steps:
        seek, engine, *_ = prepared
        if seek is not self.seek:
            return []
        position, left = seek.position, self._reached
        outcomes = engine.take_over(position, self.engine, position - left)
        stops = [each for each in outcomes if isinstance(each, Switch) and each.state == "stop"]
        self.engine.held.clear()
        steps = self._steps(stops)  # A fault that the seek leaves behind stops at the old place.
        self.engine, self._upcoming, self._commands = prepared[1:]
        self._reached, self._shown_until = position, position if seek.shown else -math.inf
        self._anchor_wall, self._anchor_position, self.seek = self._now(), position, None
        self._latest.clear()
        if position != left:
            self._shift += left - position
            self._find_marks()
            steps.append(self.moved("seek"))
        outcomes = [each for each in outcomes if each not in stops]
        while self._deferred:
            name, on = self._deferred.pop(0)
            with suppress(InputError):  # It has reached its run_limit here.
                outcomes += (self.engine.start if on else self.engine.stop)(name, position, idle=False)
        return steps + self._steps(outcomes)

    def _steps(self, outcomes: Iterable[Outcome], fed: Command | None = None, lateness: float | None = None) -> Steps:
        """What the faults decided, as events of this moment."""
        steps: Steps = []
        (t, at), was_detached = self.moment(self._reached), self._connection.detached
        for outcome in outcomes:
            if type(outcome) is Send:
                # A delay by the wall clock leaves a command its own time, which no speed then changes.
                times = self.moment(outcome.t) if outcome.released and not self._tick else (t, at)
                line = outcome.line
                if self._connection.damage and not self._connection.detached:
                    line = self._connection.damaged(line)
                due = Due(*times, outcome.channel, line, outcome.original or outcome.line, lateness, outcome.added)
                due.damaged, self._latest[outcome.channel] = line != outcome.line, due
                if self._untold:
                    self._tell(steps, due.t)
                (self._stalled if self._tick and self._connection.pace.stalled else steps).append(due)
            elif isinstance(outcome, Dropped) and fed:
                self._untold.append(Due(t, at, fed.channel, None, fed.line, lateness, refusal=outcome.refusal))
            elif isinstance(outcome, Switch):
                self._untold.append(Switched(t, at, outcome.name, outcome.state))
            elif isinstance(outcome, ConnectionState):
                self._connection = outcome
                steps.append(outcome)
                if self._stalled and not outcome.pace.stalled:
                    steps += [replace(due, t=t, at=at) for due in self._stalled]
                    self._stalled.clear()
        if self._untold:
            self._tell(steps, self.moment(self.held[0][1].t)[0] if self.held else math.inf)
        if was_detached and not self._connection.detached:
            # The targets get the present state, unless a newer value is due at this very moment.
            missed = [due for channel, due in self._latest.items() if channel and due.t < t]
            steps += [replace(due, t=t, at=at, lateness=None, added=True) for due in missed]
        # Values always follow a running clock, also at the moment of a stop, so that nothing slips in between them.
        if self._tick and (t > self._tick.t or (not self._tick.running and any(type(each) is Due for each in steps))):
            self._tick = Tick(t, running=True)
            steps.insert(0, self._tick)
        return steps

    def _tell(self, steps: Steps, until: float) -> None:
        while self._untold and self._untold[0].t <= until:
            steps.append(self._untold.popleft())

    @property
    def _running(self) -> bool:
        return not (self.paused or self._waiting)

    @property
    def _next_event(self) -> float:
        return min(self._upcoming.t if self._upcoming else math.inf, self.engine.due, self._mark[0])

    @property
    def _next_position(self) -> float:
        stop = self.stop[1] if self.stop and self.stop[0] == self.index else math.inf
        tick = self._reached + min(_TICK_S, _WALL_TICK_S * self.speed) if self._tick else math.inf
        return min(self._next_event, stop, self._last_position, tick)

    @property
    def _last_position(self) -> float:
        """In lockstep, time goes on until the last delay is over."""
        held = self.engine.held
        return max(self.program.last_position, held[-1][0]) if self._tick and held else self.program.last_position

    @property
    def _must_stop_clocks(self) -> bool:
        return bool(self._tick and (self.paused or self.ended) and self._tick != (self.moment(self._reached)[0], False))

    def _find_marks(self) -> None:
        self._marks = self.program.marks(self._reached)
        self._mark = next(self._marks, _NO_MARK)

    def _catch_up(self) -> None:
        if not self.seek:
            self._reached = self.position

    def _rebase(self) -> None:
        self._catch_up()
        self._anchor_wall, self._anchor_position = self._now(), self._reached
