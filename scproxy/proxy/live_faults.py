"""Runs the fault engine over the proxy's connections, on a clock that starts at the first command of any of them.

A chunk from a client takes one of two routes. It passes as it is until there has been a fault. From then on, each of
its lines is fed to the engine.

All that one chunk, tick or action brings about is recorded at the same time `t`, in the order in which it happens.
"""

import itertools
import logging
import math
from collections.abc import Callable, Iterable, Iterator

import trio
from msgspec.structs import replace

from scproxy.errors import NetworkError
from scproxy.faults.engine import Engine
from scproxy.faults.outcomes import Changed, ConnectionState, Dropped, FeedResult, Held, Outcome, Send
from scproxy.net.address import Address
from scproxy.net.restoring import Leftovers, deliver, restore
from scproxy.net.tasks import Signal
from scproxy.protocol.fields import LOCATION
from scproxy.protocol.injections import decode
from scproxy.protocol.lines import is_blank
from scproxy.protocol.stream import Command, Switch
from scproxy.proxy.event_log import event_log
from scproxy.proxy.traffic import Traffic
from scproxy.recording.encoding import BY_PROXY, RESTORES, encode_event
from scproxy.recording.writer import RecordingWriter

log = logging.getLogger(__name__)

# One of the engine's ways to start, stop or change faults. It takes the present time on the engine's clock.
EngineAction = Callable[[float], list[Outcome]]


class LiveFaults:
    def __init__(
        self,
        engine: Engine,
        writer: RecordingWriter,
        agent: Address,
        *,
        on_fix: Callable[[Traffic, bytes], None],
        on_detach: Callable[[float], None],
    ) -> None:
        """`on_fix` hears of each connection that has just sent a fix, before the faults act on it."""
        self.engine = engine
        self.leftovers = Leftovers()

        self._writer = writer
        self._agent = agent
        self._on_fix = on_fix
        self._on_detach = on_detach
        self._connections: set[Traffic] = set()
        self._origin: float | None = None
        # Values whose client has gone, which go out on a connection of the proxy's own.
        self._unsent: dict[str, Send] = {}
        self._is_on_own_connection = False
        # Connections with commands that the agent may still take, but whose replies no client's traffic will see.
        self._unwatched_connections = 0
        self._agent_is_behind = False
        self._changed = Signal()

    def add(self, traffic: Traffic) -> None:
        self._connections.add(traffic)
        self._take_over(traffic)

    def remove(self, traffic: Traffic) -> None:
        self._connections.remove(traffic)
        if traffic.owed:
            self._unwatched_connections += 1

    def from_client(self, traffic: Traffic, chunk: bytes) -> None:
        t = self._writer.now()
        traffic.client_spoke_at = t
        while chunk and not traffic.fault_state:
            chunk = self._pass(traffic, t, chunk)
        if chunk:
            self._feed(traffic, t, traffic.split_commands(t, chunk))

    def end_of_client(self, traffic: Traffic) -> None:
        """An agent may take bytes that lack their newline for a command, so the faults do too."""
        t = self._writer.now()
        rest = traffic.unterminated
        channel = decode([rest])[0].channel if rest else None
        fate = None
        if channel:
            result = self.engine.feed(Command(self._run_plan_until(t, idle=False), channel, rest), traffic)
            self.carry_out(t, result.before)
            fate = result.fate
            if isinstance(fate, Send | Held):
                self._note_sending(fate, traffic)
                self._unwatched_connections += 1
        traffic.end_commands(t, fate)

    def act(self, action: EngineAction, *, starts_clock: bool = False) -> None:
        t = self._writer.now()
        if starts_clock and self._origin is None:
            self._origin = t
        self.carry_out(t, action(self._clock(t)))
        if self.engine.connection.detached:
            self._run_plan_until(t)  # No first command can come to start the clock, and the fault has to end.

    def carry_out(self, t: float, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            match outcome:
                case Send() | Held():
                    self._send(t, outcome)
                case Switch(name=name, state=state):
                    self._writer.write(encode_event(t, "fault", name=name, state=state))
                    event_log.info("fault %s %s", name, "started" if state == "start" else "stopped")
                case Changed(change=change):
                    self._writer.write(encode_event(t, "faults", action=str(change), faults=change.details))
                    event_log.info("faults changed: %s", change)
                case ConnectionState(detached=True):
                    self._on_detach(t)
                case ConnectionState():
                    for traffic in self._connections:
                        traffic.follow(outcome)
        self._changed.notify()

    async def keep_time(self) -> None:
        while True:
            wait = math.inf if self._origin is None else self.engine.due - self._clock(self._writer.now())
            await self._changed.wait(trio.current_time() + wait)
            if self._origin is not None:
                self._run_plan_until(self._writer.now())

    async def send_for_gone_clients(self) -> None:
        while True:
            while not self._unsent:
                await self._changed.wait()
            latest = {send.line for send in self.engine.last_sent()}
            sends = {channel: send for channel, send in self._unsent.items() if send.line in latest}
            self._unsent = {}
            self._is_on_own_connection = True
            try:
                await self._send_on_own_connection(sends)
            except NetworkError as error:
                log.warning("a fault could not be applied or undone, and is tried again at the end: %s", error)
            self._is_on_own_connection = False
            self._changed.notify()

    async def settle(self) -> None:
        """Wait for what is being sent for clients that have gone, or it could land after the true values."""
        while self._unsent or self._is_on_own_connection:
            await self._changed.wait()

    def restore_behind_unanswered(self) -> None:
        """An agent that is stuck may yet work off a connection, so the true values go at the end of each."""
        t = self._writer.now()
        for traffic in self._connections:
            if traffic.owed and traffic.can_send:
                self._agent_is_behind = True
                for line in self._true_lines():
                    traffic.take_added(t, Send(t=0, channel=None, line=line, added=True), mark=RESTORES)
                traffic.flush(t)

    async def restore(self) -> None:
        """Once every client's connection is closed, leave the agent with true values."""
        left = self._left_on_agent()
        await restore(self._agent, self._true_lines(), left, behind=self._agent_is_behind, writer=self._writer)

    def _take_over(self, traffic: Traffic) -> None:
        if not self.engine.is_empty:
            traffic.follow(self.engine.connection)

    def _pass(self, traffic: Traffic, t: float, chunk: bytes) -> bytes:
        """Once there are faults, only the line that has begun still passes as it is. Returns the rest."""
        rest = b""
        if not self.engine.is_empty:
            begun, newline, rest = chunk.partition(b"\n")
            chunk = begun + newline
        lines = traffic.pass_commands(t, chunk)
        self._take_over(traffic)
        if fix := _last_fix(lines):
            self._on_fix(traffic, fix)
            if outcomes := self.engine.note_passed(self._clock(t), fix, traffic):
                self.carry_out(t, outcomes)
        return rest

    def _feed(self, traffic: Traffic, t: float, lines: list[bytes]) -> None:
        if not lines:
            return
        if fix := _last_fix(lines):
            self._on_fix(traffic, fix)
        engine = self.engine
        clock = self._run_plan_until(t, idle=False)
        due_before = engine.due
        commands = [Command(clock, value.channel, line) for line, value in zip(lines, decode(lines), strict=True)]
        if engine.connection.detached:
            results: Iterator[FeedResult] = itertools.repeat(FeedResult(before=(), fate=None))
        else:
            results = engine.feed_together(
                [each for each in commands if each.channel or not is_blank(each.line)], traffic
            )
        for command in commands:
            if not command.channel and is_blank(command.line):
                traffic.take_blank(command.line)
            else:
                self._take_result(traffic, t, command, next(results))
        traffic.flush(t)
        if engine.due < due_before:
            self._changed.notify()

    def _take_result(self, traffic: Traffic, t: float, command: Command, result: FeedResult) -> None:
        if result.before:
            traffic.flush(t)
            self.carry_out(t, result.before)
        fate = result.fate or Dropped()
        traffic.take_command(command.line, fate, is_json=command.channel is not None)
        if type(fate) is not Dropped:
            self._note_sending(fate, traffic)
        for copy in result.after:
            traffic.take_added(t, copy)

    def _send(self, t: float, command: Send | Held) -> None:
        """One that the engine has added, or has let go after a delay."""
        traffic = command.sender or self._any_connection_for(command)
        if traffic is None or traffic not in self._connections or not traffic.can_send:
            if isinstance(command, Send) and command.channel:
                self._unsent[command.channel] = command
            return
        if traffic.is_delaying(command):
            traffic.end_delay(command)
        else:
            command = replace(command, added=True)
            traffic.take_added(t, command)
            self._note_sending(command, traffic)
        traffic.flush(t)

    def _any_connection_for(self, command: Send | Held) -> Traffic | None:
        """Where all of a channel's values were dropped, it has no sender. A client's connection keeps the order."""
        usable = [traffic for traffic in self._connections if traffic.can_send]
        delaying = [traffic for traffic in usable if traffic.is_delaying(command)]
        return next(iter(delaying or usable), None)

    async def _send_on_own_connection(self, sends: dict[str, Send]) -> None:
        for send in sends.values():
            self._note_sending(send, None)
        self._unwatched_connections += 1
        await deliver(self._agent, [send.line for send in sends.values()], self._writer, mark=BY_PROXY)
        self._unwatched_connections -= 1
        for channel, send in sends.items():
            self.leftovers.accepted(channel, send)

    def _note_sending(self, command: Send | Held, traffic: Traffic | None) -> None:
        if command.channel is None:
            return
        if command.original:
            self.leftovers.sent_faulted(command.channel, command.line)
        elif command.channel in self.leftovers.lines and not self._may_be_overtaken(traffic):
            self.leftovers.sent_true(command.channel, command)

    def _may_be_overtaken(self, traffic: Traffic | None) -> bool:
        """The agent keeps the order within a connection, but not between them."""
        others = (each for each in self._connections if each is not traffic)
        return self._unwatched_connections > 0 or any(each.owed for each in others)

    def _left_on_agent(self) -> dict[str, bytes]:
        """For each channel that faults have left with a value that is not true: that value."""
        return self.engine.outdated_losses() | self.leftovers.lines

    def _true_lines(self) -> list[bytes]:
        left = self._left_on_agent()
        return [line for channel, line in self.engine.true_lines().items() if channel in left]

    def _clock(self, t: float) -> float:
        return 0 if self._origin is None else t - self._origin

    def _run_plan_until(self, t: float, *, idle: bool = True) -> float:
        """`t` is the recording's time. Returns the time on the plan's clock."""
        if self._origin is None:
            self._origin = t
            self._changed.notify()
        clock = self._clock(t)
        if self.engine.due <= clock:
            self.carry_out(t, self.engine.advance(clock, idle=idle))
        return clock


def _last_fix(lines: list[bytes]) -> bytes | None:
    for line in reversed(lines):
        if b"location" in line and decode([line])[0].channel == LOCATION:
            return line
    return None
