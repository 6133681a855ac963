"""Talking line by line to a device's shell or to the emulator's console."""

from collections import deque
from contextlib import suppress
from typing import NoReturn

import trio

from scproxy.bridges.driver import ANSWER_TIMEOUT_S
from scproxy.errors import NetworkError
from scproxy.net.tasks import move_on_after_awake
from scproxy.protocol.lines import Framer


class LineConnection:
    def __init__(self, stream: trio.abc.Stream, peer: str) -> None:
        """`peer` is how messages name the other side."""
        self._stream = stream
        self._peer = peer
        self._framer = Framer()
        self._lines: deque[str] = deque()

    async def send(self, line: str) -> None:
        with suppress(trio.BrokenResourceError):  # The reply that never comes tells of it.
            await self._stream.send_all(line.encode() + b"\n")

    async def receive(self) -> str:
        async with move_on_after_awake(ANSWER_TIMEOUT_S):
            while not self._lines:
                await self._read()
            return self._lines.popleft()
        raise NetworkError(f"{self._peer} has not answered for {ANSWER_TIMEOUT_S} s")

    async def watch(self) -> NoReturn:
        """Throws away what comes unasked, and raises NetworkError when the connection ends."""
        while True:
            self._lines.clear()
            await self._read()

    async def _read(self) -> None:
        chunk = b""
        with suppress(trio.BrokenResourceError):
            chunk = bytes(await self._stream.receive_some())
        if not chunk or self._framer.overflowed:
            raise NetworkError(f"lost the connection to {self._peer}")
        self._lines += (line.decode(errors="replace").strip() for line in self._framer.feed(chunk))
