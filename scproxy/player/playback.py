"""Where a replay is, and what is due: a state machine without I/O, on whatever clock it is given.

    Playhead ── a position ──► Feed ── outcomes ──► Wire ── steps ──► Ticker (in lockstep) ──► the run
                               MarksAhead ── notes, jumps and passes ──┘

A seek has two halves, because catching the faults up can take long: `prepare` touches no state and may run in a
thread, and `take` makes the move.
"""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Literal, NamedTuple

from scproxy.errors import InputError
from scproxy.faults.change import FaultChange
from scproxy.faults.engine import Engine
from scproxy.faults.outcomes import Held, Outcome
from scproxy.faults.setup import FaultSetup
from scproxy.player.account import Moment, Moved, NoteReached
from scproxy.player.feed import Feed
from scproxy.player.lockstep import Ticker
from scproxy.player.marks import MarksAhead
from scproxy.player.playhead import Playhead
from scproxy.player.steps import Step
from scproxy.player.wire import Wire
from scproxy.protocol.stream import Switch
from scproxy.sources.program import Program
from scproxy.timeline.samples import to_microsecond

# Where commands are slow to make, those that are ready go out after this long.
_LONGEST_POLL_S = 0.02

# Something that a user does to the faults, given the engine and the position.
FaultAction = Callable[[Engine, float], list[Outcome]]


class Place(NamedTuple):
    """A position in one of a run's sources."""

    source: int
    position: float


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
        # Where it is going to pause.
        self.stop: Place | None = None
        # The time played at which it waits for other runs, without pausing. While there is one, the run does not end.
        self._horizon = math.inf
        # Of the latest command, in seconds.
        self.lateness = 0.0
        self.open(0, played=0)

    def open(self, index: int, *, played: float) -> None:
        """Stand at the start of a source. The speed and a pause go on."""
        self.index = index
        self.program = self.programs[index]
        self.ended = False
        start = self.program.start
        self.playhead.anchor(start)
        # A position plus this is the time played so far.
        self._shift = played - start
        self._reach(start)
        self._feed = Feed(iter(()), self._faults.engine())
        self._marks = MarksAhead(self.program, start)
        self._wire.damaged = 0
        # The seek that is under way. A source begins with one.
        self.seek: Seek | None = Seek(start, self.playhead.speed, shown=False)
        # What is due up to this position goes out even in a pause.
        self._shown_until = -math.inf
        # What was done to the faults during the seek.
        self._deferred: list[FaultAction] = []
        self._active_at_the_end: list[str] = []

    # Where it is

    @property
    def engine(self) -> Engine:
        return self._feed.engine

    @property
    def position(self) -> float:
        """Now, but never past a command that has still to be sent."""
        if self.seek:
            return self.seek.position
        return self.playhead.position(at_most=self._next_position)

    @property
    def place(self) -> Place:
        return Place(self.index, self.position)

    @property
    def place_reached(self) -> Place:
        """During a seek, it is the place that was left."""
        return Place(self.index, self.playhead.reached)

    @property
    def end(self) -> Place:
        return Place(len(self.programs) - 1, self.programs[-1].last_position)

    @property
    def is_at_rest(self) -> bool:
        """Paused or at its horizon, with nothing more to send."""
        return (self.playhead.paused or self._is_at_horizon) and not self.seek and self.deadline == math.inf

    @property
    def is_going_to_rest(self) -> bool:
        return self.playhead.paused or self.stop is not None or self._horizon < math.inf

    @property
    def has_played_all(self) -> bool:
        """Whether it stands at the end of the last source, or beyond, with every command behind it."""
        return self.place >= self.end and self._feed.upcoming is None

    @property
    def needs_showing(self) -> bool:
        """Whether the state of this moment has yet to be sent as such."""
        return self._shown_until != self.playhead.reached

    @property
    def active_faults(self) -> list[str]:
        """Now; or once they were all stopped, just before that."""
        return self._active_at_the_end or [name for name, each in self.engine.status().items() if each["active"]]

    @property
    def fault_counts(self) -> dict[str, int]:
        return {**self.engine.counts, "damaged": self._wire.damaged}

    def moment(self) -> Moment:
        """Now. During a seek, it is the moment that was left."""
        return self._here if self.seek else self._moment_at(self.position)

    def moved(self, cause: Literal["source", "pass", "seek", "jump"]) -> Moved:
        pass_number = self.program.pass_at(self.playhead.reached) + 1
        return Moved(*self._here, cause, source=self.index, pass_number=pass_number)

    def seconds_to(self, place: Place) -> float:
        """The time to play until then. It may grow by what a delay turns out to hold at the end of a source."""
        position = self.position
        if place.position == math.inf:
            return math.inf
        if place.source == self.index:
            return to_microsecond(max(place.position - position, 0))
        rest = max(self.program.last_position, self._feed.tail_end, position) - position
        between = sum(each.last_position - each.start for each in self.programs[self.index + 1 : place.source])
        return to_microsecond(rest + between + place.position - self.programs[place.source].start)

    def seconds_to_end(self) -> float:
        last_release = Place(self.index, max(self._feed.tail_end, self.position))
        return self.seconds_to(max(self.end, last_release))

    # What is due

    @property
    def deadline(self) -> float:
        """When `poll` next has something to do."""
        if self.seek or self.ended:
            return math.inf
        if self._next_event <= self._shown_until or self._must_stop_clocks:
            return -math.inf
        if not self.playhead.is_running or self._is_at_horizon:
            return math.inf
        return self.playhead.time_of(self._next_position)

    def poll(self, most: int, deadline: float = -math.inf, *, until_t: float = math.inf) -> list[Step]:
        """Up to `most` things that are due by now, or by a `deadline` that is about to come, and by a time played."""
        now = max(self._now(), deadline)
        last = self._position_at(until_t)
        steps: list[Step] = []
        for _ in range(most):
            position = self._next_position
            if position > last or not self._is_due(position, now):
                break
            if position > self.playhead.reached:
                self._reach(position)
            steps += self._step(position, most)
            if len(steps) >= most or self._now() - now > _LONGEST_POLL_S:
                break
        if self._ticker and self._must_stop_clocks:
            steps.append(self._ticker.stop(self._here.t))
        return steps

    def _is_due(self, position: float, now: float) -> bool:
        if self.seek or self.ended:
            return False
        if self.playhead.is_running:
            return self.playhead.time_of(position) <= now and not self._is_at_horizon
        return self._next_event <= self._shown_until

    def _step(self, position: float, most: int) -> list[Step]:
        """Do the first thing that is due at this position."""
        feed = self._feed
        if self._marks.next_position <= position:
            return self._pass_mark()
        if feed.upcoming and feed.upcoming.t <= position:
            return self._play_commands(position, most)
        if feed.next_position <= position:
            return self._carry(feed.advance(position))
        if self.stop == (self.index, position):
            self.pause()
            return []
        if position < self._last_position:
            return self._carry([])  # Only the targets' clocks move.
        if not feed.is_finished:
            return self._carry(feed.finish(position))
        self.ended = True
        return self._ticked(self._wire.release_stalled(self._here))

    def _pass_mark(self) -> list[Step]:
        mark = self._marks.take()
        if isinstance(mark, str):
            return self._ticked([self.moved(mark)])
        return self._ticked([NoteReached(*self._here, mark.text, by_hand=False)])

    def _play_commands(self, position: float, most: int) -> list[Step]:
        """Those that share this position, as the readings of several sensors do."""
        feed = self._feed
        is_timed = self.playhead.speed < math.inf and self.playhead.is_running
        steps: list[Step] = []
        for _ in range(most):
            command = feed.upcoming
            if command is None or command.t > position:
                break
            outcomes = feed.play(command)
            if is_timed:
                self.lateness = max(self._now() - self.playhead.time_of(position), 0.0)
            steps += self._wire.carry(outcomes, self._here, command, self.lateness if is_timed else None)
        return self._ticked(steps)

    def _carry(self, outcomes: Iterable[Outcome]) -> list[Step]:
        return self._ticked(self._wire.carry(outcomes, self._here))

    def _ticked(self, steps: list[Step]) -> list[Step]:
        if self._ticker is None:
            return steps
        return self._ticker.before(steps, self._here.t)

    def _moment_at(self, position: float) -> Moment:
        return Moment(to_microsecond(position + self._shift), self.program.source_time(position))

    def _position_at(self, t: float) -> float:
        """Of a time played."""
        return round(t - self._shift, 6)

    def _reach(self, position: float) -> None:
        self.playhead.reached = position
        # Where the steps that are made next belong.
        self._here = self._moment_at(position)

    @property
    def _next_event(self) -> float:
        return min(self._feed.next_position, self._marks.next_position)

    @property
    def _next_halt(self) -> float:
        """The next event, the stop or the end: the next position at which more happens than that time passes."""
        position = min(self._next_event, self._last_position)
        if self.stop and self.stop.source == self.index:
            return min(position, self.stop.position)
        return position

    @property
    def _next_position(self) -> float:
        if self._ticker is None:
            return self._next_halt
        tick = to_microsecond(self.playhead.reached + self._ticker.interval(self.playhead.speed))
        return min(self._next_halt, tick, self._position_at(self._horizon))

    @property
    def _last_position(self) -> float:
        if not self._feed.is_finished:
            return self.program.last_position
        if self._horizon < math.inf and self.index == self.end.source:
            return math.inf
        return max(self._feed.tail_end, self.playhead.reached)

    @property
    def _is_at_horizon(self) -> bool:
        if self._horizon == math.inf or self.ended:
            return False
        return self._position_at(self._horizon) <= self.playhead.reached < self._next_halt

    @property
    def _must_stop_clocks(self) -> bool:
        if self._ticker is None or self.seek or not (self.playhead.paused or self.ended):
            return False
        return not self._ticker.stands_at(self._here.t)

    # Steering

    def pause(self) -> None:
        self._anchor_here()
        self.playhead.paused = True
        self.stop = None

    def resume(self, stop: Place | None = None) -> None:
        self._anchor_here()
        self.playhead.paused = False
        self.stop = stop
        self._horizon = math.inf

    def advance(self, seconds: float) -> None:
        """Play so much further and wait there, with the targets' clocks running. A stop on the way still pauses."""
        if self.playhead.paused:
            self.resume(self.stop)
        self._horizon = to_microsecond(self._here.t + seconds)

    def restate_clock(self) -> list[Step]:
        """In a pause, for targets whose date has changed."""
        return [self._ticker.stop(self._here.t)] if self._ticker else []

    def wait(self, waiting: bool) -> None:
        """The clock stands while no target is there to listen."""
        if waiting != self.playhead.waiting:
            self._anchor_here()
            self.playhead.waiting = waiting

    def set_speed(self, speed: float) -> None:
        self.program.check_speed(speed)
        self._anchor_here()
        self.playhead.speed = speed
        if self.seek or self.program.depends_on_speed:
            self._begin_again()

    def move_to(self, position: float) -> None:
        self._anchor_here()
        self.seek = Seek(position, self.playhead.speed, shown=True)
        self.ended = False
        if self.stop and self.stop < (self.index, position):
            self.pause()

    def note(self, text: str) -> list[Step]:
        self._catch_up()
        return self._ticked([NoteReached(*self._here, text, by_hand=True)])

    def switch(self, name: str, *, on: bool) -> list[Step]:
        """Start or stop a fault by hand."""
        self.engine.check_name(name)
        is_idle = self.seek is None  # After a seek, the state there follows anyway.
        if on:
            return self._act(lambda engine, position: engine.start(name, position, idle=is_idle))
        return self._act(lambda engine, position: engine.stop(name, position, idle=is_idle))

    def change_faults(self, change: FaultChange) -> list[Step]:
        """Replace the plans, the noise or the drop, for the rest of the run."""
        is_idle = self.seek is None
        steps = self._act(lambda engine, position: self._faults.change(change, engine, position, idle=is_idle))
        if any(entry.within for entry in change.entries) and not self.program.areas:
            for program in self.programs:
                program.areas = True
            if self.program.retimes:
                self._begin_again()
        return steps

    def stop_faults(self) -> list[Step]:
        """For a source that gives way to the next, or is cut short. Nothing is sent."""
        self._catch_up()
        self._active_at_the_end = self.active_faults
        switches = [each for each in self.engine.stop_all(self.playhead.reached) if isinstance(each, Switch)]
        return self._wire.leave_source(self._here) + self._carry(switches)

    def _act(self, action: FaultAction) -> list[Step]:
        if self.seek:
            self._deferred.append(action)
            return []
        self._catch_up()
        outcomes = action(self.engine, self.playhead.reached)
        return self._carry([*self._feed.release_tail(), *outcomes])

    def _begin_again(self) -> None:
        """Have the commands from here on made anew."""
        is_shown = self.seek is not None and self.seek.shown
        self.seek = Seek(min(self.position, self.program.last_position), self.playhead.speed, shown=is_shown)

    def _catch_up(self) -> None:
        if not self.seek:
            self._reach(self.position)

    def _anchor_here(self) -> None:
        self._catch_up()
        self.playhead.anchor(self.playhead.reached)

    # The two halves of a seek

    def prepare(self, seek: Seek) -> Feed:
        """It gives up early once `seek` is no longer the one that is wanted."""
        engine = self._faults.engine_at(
            self.program, seek.position, seek.speed, wanted=lambda: self.seek is seek, earlier=self.engine
        )
        return Feed(self.program.commands(seek.position, seek.speed), engine)

    def take(self, seek: Seek, feed: Feed) -> list[Step]:
        """Go on with a feed that was prepared for `seek`, if that is still wanted."""
        if seek is not self.seek:
            return []
        outcomes = feed.engine.take_over(seek.position, self.engine, seek.position - self.playhead.reached)
        stops = [each for each in outcomes if isinstance(each, Switch) and each.state == "stop"]
        steps = self._wire.leave_place(self._here)
        steps += self._carry(stops)  # A fault that the seek leaves behind stops at the old place.
        steps += self._arrive(seek, feed)
        steps += self._carry(each for each in outcomes if each not in stops and type(each) is not Held)
        for _, send in self.engine.held:  # What a run from the start has on its way here.
            self._wire.delay(send, self._here)
        while self._deferred:
            with suppress(InputError):  # The fault has reached its run_limit here.
                steps += self._act(self._deferred.pop(0))
        return steps

    def _arrive(self, seek: Seek, feed: Feed) -> list[Step]:
        left = self.playhead.reached
        self.seek = None
        self._feed = feed
        self._shift += left - seek.position
        self._reach(seek.position)
        self.playhead.anchor(seek.position)
        self._shown_until = seek.position if seek.shown else -math.inf
        if seek.position == left:
            return []
        self._marks = MarksAhead(self.program, seek.position)
        return [self.moved("seek")]
