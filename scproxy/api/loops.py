"""The trio loop on which a service lives, as other threads reach it."""

import threading
from collections.abc import Awaitable, Callable
from concurrent import futures
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, suppress
from typing import TypeVar

import trio
from outcome import Outcome, capture

from scproxy.api.sync_playwright import run_handlers_until

T = TypeVar("T")
_CANCEL_CHECK_S = 0.05


class LoopEndedError(Exception):
    """The loop ended before it could do what was asked."""


class Loop:
    """Make it inside the loop."""

    def __init__(self) -> None:
        self._token = trio.lowlevel.current_trio_token()
        self._thread = threading.get_ident()

    def call(self, function: Callable[[], T]) -> T:
        if self._thread == threading.get_ident():
            return function()
        called = Future[Outcome[T]]()
        self._soon(lambda: called.set_result(capture(function)))
        return called.result().unwrap()

    def block_on(self, function: Callable[[], Awaitable[T]]) -> T:
        """From a thread that may block. If trio started that thread, it can cancel the wait."""
        started, scope = self._start(function)
        try:
            run_handlers_until(started)
            while not futures.wait([started], _CANCEL_CHECK_S).done:
                with suppress(RuntimeError):  # Nothing can cancel any other thread.
                    trio.from_thread.check_cancelled()
        finally:
            if not started.done():
                self._cancel(scope)
        return started.result()

    async def wait_for(self, function: Callable[[], Awaitable[T]]) -> T:
        """From a task of any trio loop."""
        done = trio.Event()
        own_loop = Loop()

        def wake(_: object) -> None:
            with suppress(LoopEndedError):
                own_loop._soon(done.set)

        started, scope = self._start(function)
        started.add_done_callback(wake)
        try:
            await done.wait()
        finally:
            if not started.done():
                self._cancel(scope)
        return started.result()

    def _start(self, function: Callable[[], Awaitable[T]]) -> tuple[Future[T], trio.CancelScope]:
        started = Future[T]()
        scope = trio.CancelScope()

        async def run() -> None:
            try:
                with scope:
                    started.set_result(await function())
            except Exception as error:
                started.set_exception(error)
            finally:
                if not started.done():
                    started.set_exception(LoopEndedError())

        def spawn() -> None:
            try:
                trio.lowlevel.spawn_system_task(run)
            except RuntimeError:  # The loop is just ending.
                started.set_exception(LoopEndedError())

        self._soon(spawn)
        return started, scope

    def _cancel(self, scope: trio.CancelScope) -> None:
        with suppress(LoopEndedError):
            self._soon(scope.cancel)

    def _soon(self, function: Callable[[], object]) -> None:
        try:
            self._token.run_sync_soon(function)
        except trio.RunFinishedError:
            raise LoopEndedError from None


class BackgroundLoop:
    """Holds an async context open on a loop in a thread of its own, for plain code and for asyncio."""

    def __init__(self, context: AbstractAsyncContextManager[object]) -> None:
        self._context = context
        self._loop = Future[Loop]()
        self._scope = trio.CancelScope()
        self._is_open = threading.Event()
        self._closing = trio.Event()
        self._ended = Future[None]()

    def open(self) -> None:
        """Returns once the context is entered."""
        threading.Thread(target=self._run, name="scproxy", daemon=True).start()
        try:
            self._is_open.wait()
        except KeyboardInterrupt:
            self.cancel()
            self._ended.result()
            raise
        self.raise_failure()

    def cancel(self) -> None:
        """Give up opening."""
        with suppress(LoopEndedError):
            self._loop.result().call(self._scope.cancel)

    def close(self) -> None:
        with suppress(LoopEndedError):
            self._loop.result().call(self._closing.set)
        self._ended.result()

    def raise_failure(self) -> None:
        """Whatever has stopped the loop."""
        if self._ended.done():
            self._ended.result()

    def _run(self) -> None:
        try:
            self._ended.set_result(trio.run(self._hold_open))
        except BaseException as error:
            self._ended.set_exception(error)
        self._is_open.set()

    async def _hold_open(self) -> None:
        self._loop.set_result(Loop())
        with self._scope:
            async with self._context:
                self._is_open.set()
                await self._closing.wait()


async def in_thread(blocking: Callable[[], T], on_cancel: Callable[[], object] = lambda: None) -> T:
    """For asyncio. When it is cancelled, it asks `blocking` to end and waits for that, so nothing is left half done."""
    import asyncio

    running = asyncio.ensure_future(asyncio.to_thread(blocking))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        on_cancel()
        await asyncio.wait([running])
        raise
