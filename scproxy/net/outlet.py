"""The sending side of a socket.

Bytes leave in the order they were put. They go out at once, with no await, unless the peer is slow
or a fault holds them back; only then is a task started to send the rest.
"""

import math
import socket
from collections.abc import Callable
from contextlib import suppress

import trio

from scproxy.net.sockets import CHUNK_BYTES, has_failed
from scproxy.net.tasks import Signal
from scproxy.protocol.stream import Pace

# A throttle lets out this much time's worth of bytes at once.
_THROTTLE_STEP_S = 0.02
# Timers run late, so a piece counts from when it was due, but by no more than this.
_LATENESS_MADE_UP_S = _THROTTLE_STEP_S / 4
_UNPACED = Pace()


class Outlet:
    def __init__(self, sock: socket.socket, nursery: trio.Nursery) -> None:
        self.socket = sock
        # How many bytes it has been given in all, and how many of those the socket has taken.
        self.put_bytes = 0
        self.sent_bytes = 0
        # Called when bytes have left that could not leave at once.
        self.on_late_send: Callable[[], None] = lambda: None
        # A fault sets the pace.
        self.paced = False
        # Nothing more can be sent: the end of input has gone out, or the connection is `broken`.
        self.closed = False
        self.broken = False

        self._nursery = nursery
        self._queue = bytearray()
        self._pace = _UNPACED
        self._next_piece_at = -math.inf
        self._blocked_since = math.inf
        self._has_sending_task = False
        self._finishing = False
        self._changed = Signal()

    @property
    def queued_bytes(self) -> int:
        return len(self._queue)

    @property
    def full(self) -> bool:
        """Whether the reader should pause."""
        return len(self._queue) > CHUNK_BYTES

    @property
    def stalled(self) -> bool:
        return self._pace.stalled and bool(self._queue)

    @property
    def blocked_for(self) -> float:
        """For how long the peer has taken nothing."""
        return max(0.0, trio.current_time() - self._blocked_since)

    def put(self, data: bytes) -> None:
        if self.closed or not data:
            return
        self.put_bytes += len(data)
        self._queue += data
        if not (self._has_sending_task or self.paced):
            self._send(len(data))
        if self._queue and not self._has_sending_task:
            self._has_sending_task = True
            self._nursery.start_soon(self._send_queue)

    def finish(self) -> None:
        """Half-close once everything has left."""
        self._finishing = True
        if not self._has_sending_task and not self.closed:
            self.closed = True
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_WR)

    def set_pace(self, pace: Pace) -> None:
        if pace != self._pace:
            self._pace = pace
            self.paced = pace != _UNPACED
            self._next_piece_at = -math.inf
            self._changed.notify()

    def probe(self) -> None:
        """Let one byte out, but never a line feed. A peer that has gone answers it with a reset."""
        if len(self._queue) > 1 and not self._queue.startswith(b"\n"):
            self._send(1)
            self._changed.notify()

    def abandon(self, *, last_words: bool = True) -> None:
        """Send what the socket will take right now, whatever held it back, and then nothing more."""
        if last_words and self._queue:
            self._send(len(self._queue))
            self.on_late_send()
        self._queue.clear()
        self.closed = True
        self._changed.notify()

    def check_for_reset(self) -> bool:
        """Whether it is `broken`, also by a reset that no send has met yet."""
        if not self.broken and has_failed(self.socket):
            self.broken = True
        return self.broken

    async def wait_for_room(self) -> None:
        while self.full:
            await self._changed.wait()

    async def drain(self) -> None:
        while self._has_sending_task and not self.closed:
            await self._changed.wait()

    async def _send_queue(self) -> None:
        while self._queue:
            now = trio.current_time()
            due = math.inf if self._pace.stalled else self._next_piece_at
            if due > now:
                await self._changed.wait(due)
                continue
            self._send_piece(due, now)
            self._blocked_since = now
            self._changed.notify()
            await trio.lowlevel.wait_writable(self.socket)
            self._blocked_since = math.inf
        self._has_sending_task = False
        if self._finishing:
            self.finish()
        self._changed.notify()

    def _send_piece(self, due: float, now: float) -> None:
        pace = self._pace
        throttled_bytes = max(1.0, pace.bytes_per_second * _THROTTLE_STEP_S)
        sent = self._send(int(min(CHUNK_BYTES, pace.piece_bytes or math.inf, throttled_bytes)))
        if not sent:
            return
        self.on_late_send()
        if self.paced:
            began = max(due, now - _LATENESS_MADE_UP_S)
            self._next_piece_at = max(now + pace.piece_gap, began + sent / pace.bytes_per_second)

    def _send(self, most: int) -> int:
        """Send from the front of the queue, and return how many bytes the socket took."""
        try:
            sent = self.socket.send(self._queue[:most])
        except BlockingIOError:
            return 0
        except OSError:
            self.closed = True
            self.broken = True
            self._queue.clear()
            return 0
        del self._queue[:sent]
        self.sent_bytes += sent
        return sent
