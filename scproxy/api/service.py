"""Lets one class serve under plain `with`, or `async with` from trio or asyncio, and be called from any thread."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any, Self, TypeVar

import trio

from scproxy.api.loops import BackgroundLoop, Loop, LoopEndedError, in_thread
from scproxy.net.address import Address

T = TypeVar("T")


class Service:
    """A subclass gives `_serving`. Its state belongs to one loop: the caller's under trio, or else a background one."""

    # Where a server listens, once entered.
    address: Address
    # The loop, while it serves.
    _home: Loop | None = None
    _background: BackgroundLoop | None = None

    def _serving(self) -> AbstractAsyncContextManager[None]:
        raise NotImplementedError

    def _leaving(self, error: BaseException | None) -> None:
        """The block has ended, with this error or none."""

    @property
    def port(self) -> int:
        return self.address.port

    def __enter__(self) -> Self:
        self._background = BackgroundLoop(self._at_home())
        self._background.open()
        return self

    def __exit__(self, kind: object = None, error: BaseException | None = None, traceback: object = None) -> None:
        assert self._background
        self._leaving(error)
        self._background.close()

    async def __aenter__(self) -> Self:
        if trio.lowlevel.in_trio_task():
            self._context = self._at_home()
            await self._context.__aenter__()
        else:
            self._background = BackgroundLoop(self._at_home())
            await in_thread(self._background.open, on_cancel=self._background.cancel)
        return self

    async def __aexit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool | None:
        self._leaving(error)
        if trio.lowlevel.in_trio_task():
            return await self._context.__aexit__(kind, error, traceback)
        assert self._background
        await in_thread(self._background.close)
        return None

    @asynccontextmanager
    async def _at_home(self) -> AsyncIterator[None]:
        self._home = Loop()
        try:
            async with self._serving():
                yield
        finally:
            self._home = None

    def _call(self, function: Callable[[], T]) -> T:
        """Run `function` on the loop, which is the only one to touch the state while it runs."""
        if home := self._home:
            with suppress(LoopEndedError):
                return home.call(function)
        self._raise_what_ended_the_loop()
        return function()

    def _block_on(self, waiting: Callable[[], Awaitable[object]]) -> None:
        """Wait on the loop from another thread. It returns early if the loop ends, and raises what ended it."""
        if home := self._home:
            with suppress(LoopEndedError):
                home.block_on(waiting)
        self._raise_what_ended_the_loop()

    def _raise_what_ended_the_loop(self) -> None:
        if self._background:
            self._background.raise_failure()
