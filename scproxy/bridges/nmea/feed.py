"""Serves the sentences of a receiver over TCP, to whoever connects."""

import logging
import math
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import trio

from scproxy.bridges.driver import ANSWER_TIMEOUT_S, Driver, Fix
from scproxy.bridges.nmea.sentences import cycle, sky
from scproxy.errors import NetworkError
from scproxy.net.address import LOOPBACK, Address
from scproxy.net.server import open_server
from scproxy.net.sockets import CHUNK_BYTES, has_failed
from scproxy.net.tasks import move_on_after_awake, task_group
from scproxy.protocol.fields import SENSORS

log = logging.getLogger(__name__)

NMEA_PORT = 10110
# gpsd misreads the first cycles, from which it learns where a cycle ends.
_OPENING_CYCLES = 3
_OPENING_GAP_MS = 100
# A connection that lasts this long is a listener, and not a check of the port.
_LISTENER_PROOF_S = 0.2
_CYCLE_S = 1
# For a client that moves the clock by years.
_MOST_CYCLES_AT_ONCE = 3600
_RETURN_TIMEOUT_S = 2
_CLOSE_TIMEOUT_S = 1
_POLL_S = 0.01
_MOST_UNSENT_BYTES = 16 * 1024 * 1024


class _Listener:
    """One connection. It is polled, because a peer that has closed shows only at the next write."""

    def __init__(self, sock: socket.socket) -> None:
        self.socket = sock
        self.unsent = bytearray()
        self.stuck_polls = 0
        # One that has only stopped sending still listens. One that is gone without that step left bytes unread.
        self.stopped_sending = False
        self.is_gone = False

    @property
    def keeps_up(self) -> bool:
        return self.stuck_polls * _POLL_S <= ANSWER_TIMEOUT_S and len(self.unsent) <= _MOST_UNSENT_BYTES

    def send(self, sentences: bytes = b"") -> None:
        self.unsent += sentences
        try:
            self._discard_input()
            self._write()
            if has_failed(self.socket):
                self.is_gone = True
        except OSError:
            self.is_gone = True

    def _discard_input(self) -> None:
        """gpsd sends probes, to learn what kind of receiver it has."""
        with suppress(BlockingIOError):
            if not self.is_gone and self.socket.recv(CHUNK_BYTES) == b"":
                self.stopped_sending = True

    def _write(self) -> None:
        with suppress(BlockingIOError):
            if self.unsent:
                written = self.socket.send(self.unsent)
                del self.unsent[:written]
            self.stuck_polls = 0


class NmeaFeed(Driver):
    lacks = frozenset(SENSORS)
    has_clock = True

    def __init__(self, address: Address | None) -> None:
        self._address = address or Address(LOOPBACK, NMEA_PORT)
        self._listeners: set[_Listener] = set()
        # The run's time, in lockstep.
        self._clock_ms: int | None = None
        # The time that the last cycle stated.
        self._last_ms = 0
        self._sent_at = -math.inf
        # Only a replay needs to be heard. An agent serves whoever comes and goes.
        self._needs_listener = False
        self._left_unread = False
        self._is_finished = False

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        self._fix: Fix | None = None
        self._needs_listener = False
        # A replay sets its clock before it calls `ready`, and a listener must hear no other time.
        self._may_serve = not self.is_for_replay
        async with open_server(self._address, self._serve) as self._address, task_group() as nursery:
            log.info("nmea on %s", self._address)
            nursery.start_soon(self._keep_talking)
            yield

    async def ready(self) -> None:
        self._may_serve = True
        log.info("waiting for a listener, such as: gpsd -N -n -b tcp://%s", self._address)
        while not self._needs_listener:
            await _until(lambda: self._listeners)
            await trio.sleep(_LISTENER_PROOF_S)
            self._needs_listener = bool(self._listeners)

    async def set_location(self, fix: Fix | None) -> None:
        self._fix = fix
        await self._deliver(cycle(fix, self._stamp()))

    async def set_clock(self, unix_ms: float | None) -> None:
        was = self._clock_ms
        self._clock_ms = None if unix_ms is None else round(unix_ms)
        if was is None or self._clock_ms is None:
            self._last_ms = 0
        elif not self._fix:
            # A receiver without a fix says so once a second.
            whole_second = math.ceil(max(was, self._last_ms + 1) / 1000) * 1000
            for moment in range(whole_second, self._clock_ms, 1000)[-_MOST_CYCLES_AT_ONCE:]:
                await self._deliver(cycle(None, moment))

    async def check_heard(self) -> None:
        """TCP tells what a peer has read only when the peer closes: it resets the connection if bytes were left."""
        self._is_finished = True
        await _until(lambda: not any(listener.unsent for listener in self._listeners))
        for listener in self._listeners:
            with suppress(OSError):
                listener.socket.shutdown(socket.SHUT_WR)
        await _until(lambda: all(listener.stopped_sending for listener in self._listeners), _CLOSE_TIMEOUT_S)
        if self._left_unread:
            raise NetworkError(f"a listener left nmea on {self._address} without reading all that it was sent")

    async def _deliver(self, sentences: bytes) -> None:
        self._send(sentences)
        while all(listener.unsent or listener.is_gone for listener in self._listeners):
            if self._listeners:
                await trio.sleep(_POLL_S)
            elif not self._needs_listener:
                return
            elif not await _until(lambda: self._listeners, _RETURN_TIMEOUT_S):  # A newcomer starts with this fix.
                raise NetworkError(f"the last listener has left nmea on {self._address}")

    async def _keep_talking(self) -> None:
        """A receiver is never silent, and gpsd's clients give up on one that is. No fix is repeated for that."""
        while not self._is_finished:
            if trio.current_time() >= self._sent_at + _CYCLE_S:
                if self._fix is None and self._clock_ms is None:
                    self._send(cycle(None, self._stamp()))
                else:
                    self._send(sky(self._fix))
            await trio.sleep_until(self._sent_at + _CYCLE_S)

    def _send(self, sentences: bytes) -> None:
        self._sent_at = trio.current_time()
        for listener in self._listeners:
            listener.send(sentences)

    def _now(self) -> int:
        """Outside lockstep the present, since gpsd misdates the past."""
        return time.time_ns() // 1_000_000 if self._clock_ms is None else self._clock_ms

    def _stamp(self) -> int:
        """No two cycles share a time, or gpsd would merge them."""
        self._last_ms = max(self._last_ms + 1, self._now())
        return self._last_ms

    def _opening(self) -> bytes:
        """What a new listener hears first: a few cycles without a fix, and then the present fix."""
        now = self._stamp() if self._fix else self._now()
        cycles = [cycle(None, now - back * _OPENING_GAP_MS) for back in range(_OPENING_CYCLES, 0, -1)]
        if self._fix:
            cycles.append(cycle(self._fix, now))
        return b"".join(cycles)

    async def _serve(self, sock: socket.socket) -> None:
        try:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, CHUNK_BYTES)  # What waits there passes for taken.
        except OSError:
            return  # macOS refuses options for a connection that its peer has already reset.
        await _until(lambda: self._may_serve)
        listener = _Listener(sock)
        listener.send(self._opening())
        self._listeners.add(listener)
        try:
            while not listener.is_gone:
                await trio.sleep(_POLL_S)
                listener.stuck_polls += 1
                listener.send()
                if not listener.keeps_up:
                    log.warning("dropped a listener that does not keep up with nmea on %s", self._address)
                    break
        finally:
            self._listeners.remove(listener)
        if self._needs_listener and not self._listeners and not listener.stopped_sending:
            self._left_unread = True


async def _until(holds: Callable[[], object], timeout_s: float = math.inf) -> bool:
    async with move_on_after_awake(timeout_s):
        while not holds():
            await trio.sleep(_POLL_S)
    return bool(holds())
