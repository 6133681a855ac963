"""Plays a program to an agent on time, through the fault engine, under live control."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import orjson
import trio

from scproxy.errors import InputError
from scproxy.histogram import Histogram
from scproxy.net.address import Address
from scproxy.net.agent_link import PING, AgentLink, ConnectionLostError, Replies, open_agent_link
from scproxy.net.clock import PlayClock, sleep_towards
from scproxy.net.control import Actions, dispatch, no_plan
from scproxy.net.playhead import Playhead
from scproxy.net.tasks import Signal
from scproxy.protocol.fields import LOCATION
from scproxy.protocol.lines import is_success
from scproxy.protocol.stream import Command
from scproxy.sources.program import Program
from scproxy.timeline.samples import Note
from scproxy.units import parse_speed, parse_time

if TYPE_CHECKING:
    from scproxy.faults.engine import Engine, Happenings

log = logging.getLogger(__name__)

_STATUS = b'{"cmd":"status"}\n'
_RETRY_S = 0.2
# Commands sent in one go before other tasks get a turn.
_BATCH = 128


@dataclass(frozen=True)
class PlayOptions:
    speed: float = 1
    passes: float = 1
    timeout: float = 5
    # How long to wait for an agent that is away; 0 gives up at once.
    reconnect_for: float = 0
    # Ask for `status` after every fix, for the position assertion.
    watch_position: bool = False


@dataclass
class Progress:
    sent: int = 0
    skipped: int = 0
    damaged: int = 0
    drops: int = 0
    lateness: Histogram = field(default_factory=Histogram)
    latest_lateness: float = 0
    # How long after its due time the run was over.
    overrun: float = 0
    replies: Replies = field(default_factory=Replies)
    notes: list[Note] = field(default_factory=list)
    fault_events: list[dict[str, Any]] = field(default_factory=list)
    last_ping_answered: bool = False


class Player:
    def __init__(self, program: Program, options: PlayOptions, engine: "Engine | None") -> None:
        self.progress = Progress()
        self.on_status: Callable[[Any], None] = lambda reply: None
        self._options, self._engine = options, engine
        self._playhead = Playhead(program, options.passes)
        self._clock = PlayClock(self._checked(options.speed))
        self._link: AgentLink | None = None
        self._wake = Signal()
        self._warned_of: set[str] = set()
        self._reached = program.start
        self._playhead.move_to(program.start, options.speed)
        self._begun = False

    async def play(self, address: Address, on_begin: Callable[[], None]) -> None:
        """`on_begin` is called once an agent has first answered."""
        dropped_at, give_up_at = None, trio.current_time() + self._options.reconnect_for
        while True:
            try:
                async with open_agent_link(address, self._options.timeout, self.progress.replies) as link:
                    if not self._begun:
                        self._begun = True
                        on_begin()
                        self._move_to(self._reached)
                    elif self.progress.drops:
                        log.info("reconnected; going on from %.3f s", self._playhead.source_time(self._reached))
                    if await self._play_on(link):
                        return
                if await self._sit_out_detachment():
                    return
                continue
            except ConnectionLostError as error:
                if lost := self._link:
                    self.progress.drops += 1
                    unanswered = lost.oldest_unanswered
                    self._move_to(self._position() if unanswered is None else unanswered)
                    self._link = None
                    if self._reached != dropped_at:  # Or an agent that one command kills would be retried for ever.
                        dropped_at, give_up_at = (
                            self._reached,
                            trio.current_time() + self._options.reconnect_for,
                        )
                if trio.current_time() >= give_up_at:
                    raise
                if lost or "away" not in self._warned_of:
                    self._warned_of.add("away")
                    log.warning("%s (waiting up to %g s for it)", error, self._options.reconnect_for)
            await trio.sleep(_RETRY_S)

    def control(self, action: str, argument: str = "") -> dict[str, Any]:
        engine = self._engine
        actions: Actions = {
            "note": lambda text: self.progress.notes.append(Note(round(self._position(), 6), text)),
            "start": (lambda name: self._carry_out(engine.start(name, self._position()))) if engine else no_plan,
            "stop": (lambda name: self._carry_out(engine.stop(name, self._position()))) if engine else no_plan,
            "pause": lambda _: self._set_clock(paused=True),
            "resume": lambda _: self._set_clock(paused=False),
            "seek": self._seek,
            "speed": self._set_speed,
        }
        dispatch(actions, action, argument)
        if action != "status":
            self._wake.notify()
        position, playhead = self._position(), self._playhead
        return {
            "mode": "replay",
            "position_s": round(playhead.source_time(position), 3),
            "start_s": playhead.program.start,
            "end_s": playhead.program.end,
            "pass": playhead.pass_at(position) + 1,
            "paused": self._clock.paused,
            "speed": self._clock.speed if self._clock.speed < math.inf else "max",
            "commands": self.progress.sent,
            "lateness_ms": round(self.progress.latest_lateness * 1000, 3),
            "faults": engine.status() if engine else {},
        }

    async def _play_on(self, link: AgentLink) -> bool:
        """True at the end of the run, and False when a fault detaches the connection."""
        for channel in sorted(link.lacks & self._playhead.program.timeline.channels.keys() - self._warned_of):
            self._warned_of.add(channel)
            log.warning("the agent has no %s, so those commands are skipped", channel)
        self._link = link
        self._clock.reset(self._reached)
        self._carry_out([])
        finished = await self._run_until(detached=True)
        if self._engine:
            link.outlet.set_pace(self._engine.link.pace._replace(stalled=False), keep_delays=finished)
        await link.drain()
        if finished:
            if self._clock.speed < math.inf:
                self.progress.overrun = max(0.0, time.perf_counter() - self._clock.deadline(self._playhead.end))
            link.send(PING + b"\n", self._reached, on_reply=self._last_ping_answered)
            await link.drain()
        self._link = None
        return finished

    async def _sit_out_detachment(self) -> bool:
        """The source plays on unheard. True if the run ends before the fault does."""
        finished = await self._run_until(detached=False)
        self.progress.last_ping_answered = finished
        self._move_to(self._reached, jump=False)
        return finished

    async def _run_until(self, *, detached: bool) -> bool:
        """Play until the end (True), or until the link's `detached` has that value (False)."""
        playhead, clock, engine, link = self._playhead, self._clock, self._engine, self._link
        batch = 0
        while not (engine and engine.link.detached == detached):
            position = min(playhead.next_position, playhead.end, engine.due if engine else math.inf)
            deadline = clock.deadline(position)
            lateness = time.perf_counter() - deadline
            if lateness < 0 or batch >= _BATCH or (link and not link.has_room):
                if link:
                    link.flush()
                if batch:
                    batch = 0
                    await trio.lowlevel.checkpoint()
                elif link and not link.has_room:
                    await link.replied.wait()
                else:
                    await sleep_towards(deadline, self._wake)
                continue

            batch += 1
            self._reached = max(self._reached, position)
            if (command := playhead.upcoming) and command[0] <= position:
                if engine and engine.due <= position:
                    self._carry_out(engine.advance(position))
                    if engine.link.detached == detached:
                        break
                self._play_command(command, lateness if clock.speed < math.inf else None)
                playhead.step()
            elif engine and engine.due <= position:
                self._carry_out(engine.advance_idle(position))
            else:
                return True
        return False

    def _play_command(self, command: Command, lateness: float | None) -> None:
        t, channel, message, line = command
        copies, delay = 1, 0.0
        if self._engine:
            verdict = self._engine.process(t, channel, message)
            copies, delay = verdict.copies, verdict.delay
            if verdict.message is not message:
                message, line = verdict.message, None
        for _ in range(copies):
            self._send(t, channel, line or orjson.dumps(message, option=orjson.OPT_APPEND_NEWLINE), delay)
        if lateness is not None and copies:
            self.progress.lateness.add(lateness)
            self.progress.latest_lateness = lateness

    def _send(self, t: float, channel: str | None, line: bytes, delay: float = 0) -> None:
        link = self._link
        if link is None or channel in link.lacks:
            self.progress.skipped += 1
            return
        self.progress.sent += 1
        if self._engine and (damaged := self._engine.link.damaged(line)) != line:
            self.progress.damaged += 1
            link.send(damaged, t, delay, on_reply=lambda _: None)
        else:
            link.send(line, t, delay)
        if channel == LOCATION and self._options.watch_position:
            link.send(_STATUS, t, on_reply=self.on_status)

    def _carry_out(self, happenings: "Happenings") -> None:
        if not self._engine:
            return
        from scproxy.faults.engine import Transition

        if self._link:
            self._link.flush()
            self._link.outlet.set_pace(self._engine.link.pace, keep_delays=self._engine.link.delaying)
        for happening in happenings:
            if isinstance(happening, Transition):
                log.info("%s", happening)
                self.progress.fault_events.append(happening._asdict())
            else:
                self._send(happening.t, happening.channel, orjson.dumps(happening.message) + b"\n")

    def _position(self) -> float:
        """Now, but never past a command that has still to be sent."""
        running = self._link is not None or (self._engine is not None and self._engine.link.detached)
        ahead = self._clock.position() if running else self._reached
        return max(self._reached, min(ahead, self._playhead.next_position, self._playhead.end))

    def _move_to(self, position: float, *, jump: bool = True) -> None:
        self._reached = position
        self._clock.reset(position)
        self._playhead.move_to(position, self._clock.speed)
        if self._engine:
            self._engine.forget_values()
            self._carry_out(self._engine.jump(position) if jump else [])

    def _seek(self, argument: str) -> None:
        target, program = parse_time(argument), self._playhead.program
        if not program.start <= target <= program.end:
            raise InputError(f"cannot seek to {target:g} s: this run is from {program.start:g} to {program.end:g} s")
        self._move_to(position := self._playhead.position_of(target, self._position()))
        # The state goes out even while paused, so that the app shows where the run now is.
        while self._clock.paused and self._link and (state := self._playhead.upcoming) and state[0] <= position:
            self._play_command(state, None)
            self._playhead.step()

    def _set_clock(self, *, paused: bool) -> None:
        self._reached = self._position()
        self._clock.paused = paused
        self._clock.reset(self._reached)

    def _set_speed(self, argument: str) -> None:
        speed = self._checked(parse_speed(argument))
        self._set_clock(paused=self._clock.paused)
        if self._playhead.program.depends_on_speed:
            self._playhead.move_to(self._reached, speed)
        self._clock.speed = speed

    def _checked(self, speed: float) -> float:
        if speed == math.inf and self._playhead.program.depends_on_speed:
            raise InputError("--rate, --sensor-rate and --scale-speed need a number as the speed, not max")
        return speed

    def _last_ping_answered(self, reply: Any) -> None:
        self.progress.last_ping_answered = is_success(reply)
