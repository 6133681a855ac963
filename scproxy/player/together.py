"""Several replays in lockstep, steered as one.

Each keeps its own loop, and may be in another process. So all are steered by the actions of a control port: they are
brought to one date, and then each is asked to `advance` by a second at most, until all have answered.
"""

import math
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import msgspec
import trio

from scproxy.errors import InputError, NetworkError
from scproxy.net.address import Address
from scproxy.net.control import send_control
from scproxy.player.lockstep import TICK_S

# Carries out an action with its argument on one run, waits for its effect, and returns the reply.
Member = Callable[[str, str], Awaitable[dict[str, Any]]]


class _MemberClock(msgspec.Struct):
    unix_ms: float
    # The time left to play until its stop, and until its end if it has one.
    to_stop_s: float
    to_end_s: float | None
    has_failed: bool
    is_over: bool


class Group:
    def __init__(self, members: Sequence[Member]) -> None:
        self._members = members

    async def play_until(self, until: str) -> None:
        """Raises as soon as any target has failed or refused."""
        try:
            clocks = await self.level()
            if any(clock.is_over and not clock.has_failed for clock in clocks):
                raise InputError("one of the replays has ended, so they cannot play on together")
            leader, aimed = await self._aim(until)
            clocks[leader] = aimed
            while not any(clock.has_failed or clock.is_over for clock in clocks):
                step = min(clocks[leader].to_stop_s, TICK_S)
                clocks = await self._clocks_after("advance", f"{step:.6f}")
                if clocks[leader].to_stop_s == 0:
                    break
        finally:
            await self._pause()
        await self._ask_all("wait")

    async def play_to_the_end(self) -> None:
        """Until the last source has ended. Each run has then still to be finished."""
        try:
            clocks = await self.level()
            while True:
                clocks = await self._clocks_after("advance", f"{min(_longest_rest(clocks), TICK_S):.6f}")
                if _longest_rest(clocks) == 0:
                    break
        finally:
            await self._pause()

    async def level(self) -> list[_MemberClock]:
        """Bring every clock to the latest of them."""
        clocks = await self._clocks_after("clock")
        latest_ms = max(clock.unix_ms for clock in clocks)
        return await self._clocks_after("date", f"{latest_ms / 1000:.6f}")

    async def _aim(self, until: str) -> tuple[int, _MemberClock]:
        """The first run that has this time or note ahead of it stops there, and so decides for all."""
        refusals = []
        for number, member in enumerate(self._members):
            try:
                return number, _clock_in(await member("aim", until))
            except InputError as refusal:
                refusals.append(refusal)
        raise refusals[0]

    async def _pause(self) -> None:
        with trio.CancelScope(shield=True), suppress(NetworkError):  # A run whose process has gone needs none.
            await self._ask_all("pause")

    async def _clocks_after(self, action: str, argument: str = "") -> list[_MemberClock]:
        return [_clock_in(reply) for reply in await self._ask_all(action, argument)]

    async def _ask_all(self, action: str, argument: str = "") -> list[dict[str, Any]]:
        """All at once. Each is heard out before any error is raised, so that no reply is left on its way."""
        replies: list[dict[str, Any]] = [{} for _ in self._members]
        errors: dict[int, Exception] = {}

        async def ask(number: int) -> None:
            try:
                replies[number] = await self._members[number](action, argument)
            except Exception as error:
                errors[number] = error

        async with trio.open_nursery() as nursery:
            for number in range(len(self._members)):
                nursery.start_soon(ask, number)
        if errors:
            raise errors[min(errors)]
        return replies


@asynccontextmanager
async def remote_members(addresses: Sequence[Address]) -> AsyncIterator[list[Member]]:
    """The runs behind these control ports."""
    yield [partial(send_control, address) for address in addresses]


def _clock_in(reply: dict[str, Any]) -> _MemberClock:
    return msgspec.convert(reply["clock"], _MemberClock)


def _longest_rest(clocks: list[_MemberClock]) -> float:
    rests = [math.inf if clock.to_end_s is None else clock.to_end_s for clock in clocks if not clock.is_over]
    return max(rests, default=0)
