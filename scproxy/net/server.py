"""A server that answers lines in order: the frame around the simulated agent, the bridges and the control port."""

import math
import socket
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import trio

from scproxy.net.address import Address
from scproxy.net.outlet import Outlet
from scproxy.net.sockets import accept_forever, bound_address, linger, listen, receive
from scproxy.net.tasks import Signal, task_group
from scproxy.protocol.lines import LINE_TOO_LONG, Framer, is_blank, join

# A line, or a function that waits for one. The function is called once all earlier replies have left.
LineReply = bytes | Callable[[], Awaitable[bytes]]
# The reply to a line, or None to close the connection.
Answerer = Callable[[bytes], LineReply | None]

# A connection that is owed more replies than this is not read from.
_MOST_OWED = 16_384


@asynccontextmanager
async def open_server(address: Address, serve: Callable[[socket.socket], Awaitable[None]]) -> AsyncIterator[Address]:
    """Call `serve` for each connection while the body runs, and close the connection when it returns."""

    async def serve_and_close(sock: socket.socket) -> None:
        with sock:
            await serve(sock)

    with listen(address) as listener:
        async with task_group() as nursery:
            nursery.start_soon(accept_forever, listener, serve_and_close, nursery)
            yield bound_address(listener)


@asynccontextmanager
async def open_line_server(address: Address, answer: Answerer, delay: float = 0) -> AsyncIterator[Address]:
    """Serve while the body runs. Each reply leaves `delay` seconds after its line arrived."""
    async with open_server(address, lambda sock: answer_lines(sock, answer, delay)) as bound:
        yield bound


async def answer_lines(sock: socket.socket, answer: Answerer, delay: float = 0) -> None:
    """Serve one connection to its end."""
    async with task_group() as nursery:
        outlet = Outlet(sock, nursery)
        owed = _OwedReplies(outlet, nursery)
        framer = Framer()
        closing = False
        while not (closing or outlet.broken):
            chunk = await receive(sock)
            if not chunk:
                break
            replies, closing = _replies_to(framer.feed(chunk), answer)
            if framer.overflowed and not closing:
                replies.append(LINE_TOO_LONG)
                closing = True
            owed.add(replies, not_before=trio.current_time() + delay if delay else -math.inf)
            await owed.wait_until_at_most(_MOST_OWED)
            await outlet.wait_for_room()
        await owed.wait_until_at_most(0)
        await outlet.drain()
    if closing:
        await linger(sock)


def _replies_to(lines: list[bytes], answer: Answerer) -> tuple[list[LineReply], bool]:
    """Also whether a line has closed the connection."""
    replies: list[LineReply] = []
    for line in lines:
        if is_blank(line):
            continue
        reply = answer(line)
        if reply is None:
            return replies, True
        replies.append(reply)
    return replies, False


class _OwedReplies:
    """Replies in their order. They leave at once, unless one of them has to be waited for."""

    def __init__(self, outlet: Outlet, nursery: trio.Nursery) -> None:
        self._outlet = outlet
        self._nursery = nursery
        self._replies: deque[tuple[LineReply, float]] = deque()
        self._sent = Signal()

    def add(self, replies: list[LineReply], not_before: float) -> None:
        if replies and not self._replies:
            lines = [reply for reply in replies if isinstance(reply, bytes)]
            if len(lines) == len(replies) and not_before == -math.inf:
                self._outlet.put(join(lines))
                return
            self._nursery.start_soon(self._send_in_turn)
        self._replies.extend((reply, not_before) for reply in replies)

    async def wait_until_at_most(self, count: int) -> None:
        while len(self._replies) > count:
            await self._sent.wait()

    async def _send_in_turn(self) -> None:
        while self._replies:
            reply, not_before = self._replies[0]
            line = reply if isinstance(reply, bytes) else await reply()
            if not_before > trio.current_time():
                await trio.sleep_until(not_before)
            self._outlet.put(line + b"\n")
            self._replies.popleft()
            self._sent.notify()
