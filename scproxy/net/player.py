"""Plays a program to an agent on time, through the fault engine, under live control."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import trio

from scproxy.errors import InputError
from scproxy.net.address import Address
from scproxy.net.agent_link import AgentLink, ConnectionLostError, open_agent_link
from scproxy.net.clock import PlayClock, sleep_towards
from scproxy.net.control import Actions, dispatch, no_plan
from scproxy.net.playhead import Playhead
from scproxy.net.sender import Sender
from scproxy.net.tasks import Signal
from scproxy.sources.program import Program
from scproxy.text import moment
from scproxy.timeline.samples import Note
from scproxy.units import parse_speed, parse_time

if TYPE_CHECKING:
    from scproxy.faults.engine import Engine

log = logging.getLogger(__name__)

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


class Player:
    def __init__(
        self, program: Program, options: PlayOptions, engine: "Engine | None", on_status: Callable[[Any], None] | None
    ) -> None:
        self._options, self._engine = options, engine
        self._sender = Sender(engine, on_status)
        self.progress = self._sender.progress
        self._playhead = Playhead(program, options.passes)
        self._clock = PlayClock(self._checked(options.speed))
        self._wake = Signal()
        self._reached = program.start
        self._playhead.move_to(program.start, options.speed)
        self._begun = self._ended = False

    async def play(self, address: Address, on_begin: Callable[[], None]) -> None:
        """`on_begin` is called once an agent has first answered."""
        patience = self._options.reconnect_for
        dropped_at, give_up_at, warned = None, trio.current_time() + patience, False
        while True:
            try:
                async with open_agent_link(address, self._options.timeout, self.progress.replies) as link:
                    if not self._begun:
                        on_begin()
                        self._begin(link)
                    elif warned:
                        log.info("reconnected; going on from %s", moment(self._playhead.source_time(self._reached)))
                    warned = False
                    if await self._play_on(link):
                        return
                self._ended = await self._run_until(detached=False)  # The source plays on unheard.
            except ConnectionLostError as error:
                if self._sender.link:
                    self.progress.drops += 1
                    self._reached, self._sender.link = self._position(), None
                if self._reached != dropped_at and self._begun:  # Not again for an agent that one command kills.
                    dropped_at, give_up_at = self._reached, trio.current_time() + patience
                if trio.current_time() >= give_up_at:
                    raise
                if not warned:
                    warned = True
                    log.warning("%s (waiting up to %g s for it)", error, patience)
                await trio.sleep(_RETRY_S)

    def control(self, action: str, argument: str = "") -> dict[str, Any]:
        engine, carry_out = self._engine, self._sender.carry_out
        actions: Actions = {
            "note": lambda text: self.progress.notes.append(Note(round(self._position(), 6), text)),
            "start": (lambda name: carry_out(engine.start(name, self._position()))) if engine else no_plan,
            "stop": (lambda name: carry_out(engine.stop(name, self._position()))) if engine else no_plan,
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

    def _begin(self, link: AgentLink) -> None:
        for channel in sorted(link.lacks & self._playhead.program.timeline.channels.keys()):
            log.warning("the agent has no %s, so those commands are skipped", channel)
        self._move_to(self._reached)
        self._begun = True

    async def _play_on(self, link: AgentLink) -> bool:
        """True at the end of the run, and False when a fault detaches the connection."""
        if self._ended:  # It ended while detached, so this handshake was the last ping.
            self.progress.last_ping_answered = True
            return True
        self._sender.attach(link)
        self._clock.reset(self._reached)
        finished = await self._run_until(detached=True)
        self._sender.lift_stall(keep_delays=finished)
        due = self._clock.deadline(self._playhead.end)
        if link.outlet.holding_back:  # Time that a fault takes is not the agent's.
            await link.outlet.drain()
            due = time.perf_counter()
        await link.drain()
        if finished:
            if self._clock.speed < math.inf:
                self.progress.overrun = max(0.0, time.perf_counter() - due)
            self.progress.last_ping_answered = await link.answers_ping()
        self._sender.link = None
        return finished

    async def _run_until(self, *, detached: bool) -> bool:
        """Play until the end (True), or until the link's `detached` has that value (False)."""
        playhead, clock, engine, sender = self._playhead, self._clock, self._engine, self._sender
        link, batch = sender.link, 0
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
                    sender.lift_stall(keep_delays=True)  # Or the clock could never reach the stall's end.
                    await link.replied.wait()
                else:
                    await sleep_towards(deadline, self._wake)
                continue

            batch += 1
            self._reached = max(self._reached, position)
            if (command := playhead.upcoming) and command[0] <= position:
                if engine and engine.due <= position:
                    sender.carry_out(engine.advance(position))
                    if engine.link.detached == detached:
                        break
                sender.play(command, lateness if clock.speed < math.inf else None)
                playhead.step()
            elif engine and engine.due <= position:
                sender.carry_out(engine.advance_idle(position))
            else:
                return True
        return False

    def _position(self) -> float:
        """Now, but never past a command that has still to be sent."""
        running = self._sender.link is not None or (self._engine is not None and self._engine.link.detached)
        ahead = self._clock.position() if running else self._reached
        return max(self._reached, min(ahead, self._playhead.next_position, self._playhead.end))

    def _move_to(self, position: float) -> None:
        moved_by, self._reached = position - self._position(), position
        self._clock.reset(position)
        self._playhead.move_to(position, self._clock.speed)
        if self._engine:
            self._sender.carry_out(self._engine.jump(position, moved_by))

    def _seek(self, argument: str) -> None:
        target, program = parse_time(argument), self._playhead.program
        if not program.start <= target <= program.end:
            raise InputError(f"cannot seek to {target:g} s: this run is from {program.start:g} to {program.end:g} s")
        self._move_to(position := self._playhead.position_of(target, self._position()))
        # The state goes out even while paused, so that the app shows where the run now is.
        while self._clock.paused and (state := self._playhead.upcoming) and state[0] <= position:
            self._sender.play(state, None)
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
