"""Runs the fault engine on the proxy's clock, which starts at the first command of any connection."""

import logging
import math
from collections.abc import Callable

import orjson
import trio

from scproxy.errors import NetworkError
from scproxy.faults.engine import Engine, Happenings
from scproxy.net.address import Address
from scproxy.net.faulted import FaultedConversation
from scproxy.net.outlet import Outlet
from scproxy.net.sockets import ask, connect
from scproxy.net.tasks import Signal
from scproxy.protocol.lines import parse
from scproxy.protocol.stream import Transition
from scproxy.recording.events import (
    COMMAND,
    OWN_CONNECTION,
    RESPONSE,
    SWALLOWED,
    encode_added,
    encode_line,
    wire_prefix,
)
from scproxy.recording.writer import RecordingWriter

log = logging.getLogger(__name__)

_OWN_REPLY_TIMEOUT_S = 2


class LiveFaults:
    def __init__(self, engine: Engine, writer: RecordingWriter, agent: Address, on_change: Callable[[], None]) -> None:
        """`on_change` is called when `engine.link` may have changed."""
        self.engine = engine
        self._writer, self._agent, self._on_change = writer, agent, on_change
        self._origin: float | None = None
        # The connection that last wrote to each channel. A resend follows it there, to stay in order.
        self._carriers: dict[str | None, FaultedConversation] = {}
        self._own_lines: dict[str, bytes] = {}
        # Those that the agent did not answer, to be tried once more at the end.
        self._undelivered: dict[str, bytes] = {}
        self._sending_own = False
        self._changed = Signal()

    def conversation(self, conn: int, to_agent: Outlet, to_client: Outlet) -> FaultedConversation:
        return FaultedConversation(conn, self._writer, to_agent, to_client, self.engine, self._catch_up, self._carriers)

    def start(self, name: str) -> None:
        self._by_hand(lambda t: self.engine.start(name, t))
        if self.engine.link.detached:
            self._catch_up()  # No first command can come to start the clock, and the fault has to end.

    def stop(self, name: str) -> None:
        self._by_hand(lambda t: self.engine.stop(name, t))

    def undo_all(self) -> None:
        self._own_lines = self._undelivered | self._own_lines
        self._by_hand(self.engine.stop_all)

    async def keep_time(self) -> None:
        while True:
            wait = math.inf if self._origin is None else self._origin + self.engine.due - self._writer.now()
            await self._changed.wait(trio.current_time() + wait)
            if self._origin is not None:
                self._catch_up()

    async def send_own_lines(self) -> None:
        """Deliver resends whose client has gone, on a connection of the proxy's own."""
        while True:
            while not self._own_lines:
                await self._changed.wait()
            self._sending_own = True
            try:
                await self._send_own()
            except NetworkError as error:
                self._undelivered |= self._own_lines
                self._own_lines.clear()
                log.warning("a fault could not be applied or undone, and is tried again at the end: %s", error)
            self._sending_own = False
            self._changed.notify()

    async def settle(self) -> None:
        while self._own_lines or self._sending_own:
            await self._changed.wait()

    async def _send_own(self) -> None:
        with await connect(self._agent) as sock:
            # What a client has sent meanwhile is newer.
            lines = [line for channel, line in self._own_lines.items() if channel not in self._carriers]
            self._undelivered |= self._own_lines
            channels = list(self._own_lines)
            self._own_lines.clear()
            self._writer.event("open", OWN_CONNECTION, by="proxy")
            prefix = wire_prefix(self._writer.now(), OWN_CONNECTION, COMMAND)
            self._writer.write(b"".join(encode_added(prefix, line) for line in lines))
            replies = await ask(sock, lines, _OWN_REPLY_TIMEOUT_S)
        prefix = wire_prefix(self._writer.now(), OWN_CONNECTION, RESPONSE)
        self._writer.write(b"".join(encode_line(prefix, line, parse(line), SWALLOWED) for line in replies))
        self._writer.event("close", OWN_CONNECTION, by="proxy")
        if len(replies) < len(lines):
            raise NetworkError(f"the agent at {self._agent} did not answer")
        for channel in channels:
            del self._undelivered[channel]

    def _by_hand(self, act: Callable[[float], Happenings]) -> None:
        self._carry_out(act(0 if self._origin is None else self._writer.now() - self._origin))

    def _catch_up(self) -> float:
        t = self._writer.now()
        if self._origin is None:
            self._origin = t
            self._changed.notify()
        clock = t - self._origin
        if self.engine.due <= clock:
            self._carry_out(self.engine.advance_idle(clock))
        return clock

    def _carry_out(self, happenings: Happenings) -> None:
        self._on_change()
        for happening in happenings:
            if isinstance(happening, Transition):
                self._writer.event("fault", name=happening.name, state=happening.state)
                log.info("%s", happening)
            elif (carrier := self._carriers.get(happening.channel)) and carrier.can_inject:
                carrier.inject(orjson.dumps(happening.message))
            else:
                self._carriers.pop(happening.channel, None)
                self._own_lines[happening.channel] = orjson.dumps(happening.message)
        self._changed.notify()
