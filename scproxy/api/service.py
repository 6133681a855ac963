"""Lets one server class be used with `async with` from trio, and with plain `with` from blocking code."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager
from types import TracebackType
from typing import Self, TypeVar

import trio

from scproxy.net.address import Address

T = TypeVar("T")


class Service:
    # Where it listens, once entered.
    address: Address
    _token: trio.lowlevel.TrioToken | None = None

    def _serving(self) -> AbstractAsyncContextManager[None]:
        raise NotImplementedError

    @property
    def port(self) -> int:
        return self.address.port

    async def __aenter__(self) -> Self:
        self._context = self._serving()
        await self._context.__aenter__()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> bool | None:
        return await self._context.__aexit__(kind, error, traceback)

    def __enter__(self) -> Self:
        """Serve from a background thread."""
        ready, self._stop, self._ended = threading.Event(), trio.Event(), Future[None]()

        async def serve() -> None:
            async with self:
                self._token = trio.lowlevel.current_trio_token()
                ready.set()
                await self._stop.wait()

        def run() -> None:
            try:
                self._ended.set_result(trio.run(serve))
            except BaseException as error:
                self._ended.set_exception(error)
            ready.set()

        self._thread = threading.Thread(target=run, name="scproxy", daemon=True)
        self._thread.start()
        ready.wait()
        if self._ended.done():
            self._ended.result()
        return self

    def __exit__(self, *_: object) -> None:
        self._call(self._stop.set)
        self._token = None
        self._ended.result()

    def _call(self, function: Callable[[], T]) -> T:
        """Run `function` on the server's own thread, which is the only one to touch its state."""
        if self._token is None or threading.current_thread() is self._thread:
            return function()
        outcome = Future[T]()

        def run() -> None:
            try:
                outcome.set_result(function())
            except Exception as error:
                outcome.set_exception(error)

        try:
            self._token.run_sync_soon(run)
        except trio.RunFinishedError:
            self._ended.result()  # Raises whatever stopped the server.
            raise
        return outcome.result()
