"""Structured concurrency without exception groups, since users get one error at a time."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

_STEP_S = 0.1


@asynccontextmanager
async def task_group() -> AsyncIterator[trio.Nursery]:
    """A nursery whose tasks end with its body, and whose first failure is raised bare."""
    try:
        async with trio.open_nursery() as nursery:
            yield nursery
            nursery.cancel_scope.cancel()
        return
    except BaseExceptionGroup as group:
        _, failures = group.split(trio.Cancelled)
        failure = first_failure(failures or group)
    raise failure


async def awake_step(at_most: float = _STEP_S) -> float:
    """One short sleep, and how long it counts for. Ctrl-Z, a sleeping laptop or a busy loop adds nothing to that."""
    step = min(at_most, _STEP_S)
    await trio.sleep(step)
    return step


@asynccontextmanager
async def move_on_after_awake(seconds: float) -> AsyncIterator[None]:
    """As `trio.move_on_after`, but counted in `awake_step`s."""

    async def count_down(left: float) -> None:
        while left > 0:
            left -= await awake_step(left)
        nursery.cancel_scope.cancel()

    async with task_group() as nursery:
        nursery.start_soon(count_down, seconds)
        yield


def first_failure(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


class Signal:
    """Wakes whoever is waiting. Waiters check their own condition again."""

    def __init__(self) -> None:
        self._waiters = trio.lowlevel.ParkingLot()

    def notify(self) -> None:
        if self._waiters:
            self._waiters.unpark_all()

    async def wait(self, deadline: float | None = None) -> None:
        if deadline is None:
            await self._waiters.park()
        else:
            with trio.move_on_at(deadline):
                await self._waiters.park()
