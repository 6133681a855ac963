"""One connection of a replay to a target: it sends what is pending, reads the replies, and watches for silence."""

import math
import socket
from collections.abc import Callable
from typing import NoReturn

import trio

from scproxy.errors import NetworkError
from scproxy.net.outlet import Outlet
from scproxy.net.sockets import AGENT_HINT, acknowledge_at_once, receive
from scproxy.net.tasks import Signal, awake_step
from scproxy.player.pending import Pending, Request
from scproxy.protocol.lines import PING, Framer, is_blank, parse
from scproxy.protocol.stream import Pace

# A connection that has been up for this long, with nothing left to answer, has worked.
_PROVEN_AFTER_S = 0.3


class Conversation:
    """Its two tasks run in `nursery`, and raise NetworkError when the connection is lost."""

    def __init__(
        self,
        sock: socket.socket,
        nursery: trio.Nursery,
        pending: Pending,
        *,
        name: str,
        timeout: float,
        probes: bool,
        now: Callable[[], float],
        on_replies: Callable[[], None],
    ) -> None:
        """With `probes`, a target that is silent is asked for a ping before it is given up."""
        self._socket = sock
        self._outlet = Outlet(sock, nursery)
        self._pending = pending
        self._name = name
        self._timeout = timeout
        self._probes = probes
        self._now = now
        self._on_replies = on_replies
        self._replied = Signal()
        # How long the target has owed a reply.
        self.silent_for = 0.0
        # The last time at which a fault kept bytes waiting instead.
        self.held_back_at = -math.inf
        nursery.start_soon(self._read_replies)
        nursery.start_soon(self._watch)

    async def ask(self, line: bytes) -> bytes:
        """One exchange of the handshake."""
        request = Request(line, "handshake")
        self._outlet.put(self._pending.send_first(request))
        while request.reply is None:
            await self._replied.wait()
        return request.reply

    def send_pending(self) -> None:
        self._outlet.put(self._pending.take(self._now(), self._outlet.put_bytes))
        if self._pending.in_flight > 1:
            acknowledge_at_once(self._socket)

    def set_pace(self, pace: Pace) -> None:
        if self._outlet.paced and not self._pending.is_empty:
            self.held_back_at = self._now()
        self._outlet.set_pace(pace)

    async def _read_replies(self) -> NoReturn:
        framer = Framer()
        while not framer.overflowed:
            chunk = await receive(self._socket)
            if not chunk:
                break
            await trio.lowlevel.checkpoint_if_cancelled()  # What was in flight may have been settled meanwhile.
            now = self._now()
            for line in framer.feed(chunk):
                if not is_blank(line):
                    self.silent_for = 0
                    self._pending.answer(line, now)
            self._replied.notify()
            self._on_replies()
        raise self._lost(f"lost the connection to the agent at {self._name}; did the app crash or restart?")

    async def _watch(self) -> NoReturn:
        """Time in which this process was stopped or busy is not held against the target."""
        began = self._now()
        while self.silent_for <= self._timeout:
            step = await awake_step(self._timeout / 4)
            if self._is_held_back:
                self.held_back_at = self._now()
            if self._owes_a_reply:
                self.silent_for += step
                self._probe_if_suspect()
            elif not self._pending.in_flight and self._now() - began > _PROVEN_AFTER_S:
                self._pending.made_progress = True
        remedy = "if it is only slow, raise --timeout"
        raise self._lost(f"the agent at {self._name} sent no reply for {self._timeout:g} s; {remedy}")

    @property
    def _is_held_back(self) -> bool:
        """Whether bytes wait because of a fault, and not because the target takes none."""
        outlet = self._outlet
        return outlet.paced and outlet.queued_bytes > 0 and outlet.blocked_for <= self._timeout / 2

    @property
    def _owes_a_reply(self) -> bool:
        oldest = self._pending.oldest_in_flight
        if oldest is None:
            return False
        has_left = oldest.offset <= self._outlet.put_bytes - self._outlet.queued_bytes
        return has_left or not self._is_held_back

    def _probe_if_suspect(self) -> None:
        """Going on after a reconnect is right only if the target has stopped, and not passed over a command."""
        can_tell = self._probes and self._pending.greeting is not None
        if can_tell and self.silent_for > self._timeout / 2 and not self._pending.ends_with_a_ping:
            self._outlet.put(self._pending.send_first(Request(PING, "ping")))

    def _lost(self, cause: str) -> NetworkError:
        oldest = self._pending.oldest_in_flight
        if oldest and oldest.purpose == "handshake":
            return NetworkError(f"the agent at {self._name} did not answer {parse(oldest.line)['cmd']}; {AGENT_HINT}")
        return NetworkError(cause)
