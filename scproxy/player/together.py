"""Several replays in lockstep, steered as one.

Each keeps its own loop, and may be in another process. So all are steered by the actions of a control port: they are
brought to one date, and then each is asked to `advance` by a second at most, until all have answered.
"""

import math
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import trio

from scproxy.errors import InputError, NetworkError
from scproxy.player.destinations import is_named, unknown_note
from scproxy.player.lockstep import TICK_S
from scproxy.units import time_or_note

# Carries out an action with its argument on one run, waits for its effect, and returns the reply.
Member = Callable[[str, str], Awaitable[dict[str, Any]]]


class _MemberClock(msgspec.Struct):
    unix_ms: float
    # The time left to play until its stop, and until its end if it has one.
    to_stop_s: float
    to_end_s: float | None
    # Why one of its targets has failed so far.
    failure: str | None
    # Once it is over.
    result: dict[str, Any] | None


class Group:
    def __init__(self, members: Sequence[Member]) -> None:
        # By their places. One that is over is asked no more, since its process may have gone.
        self._members = dict(enumerate(members))
        self._clocks: dict[int, _MemberClock] = {}

    async def level(self) -> None:
        """Pause all, and bring every clock to the latest of them."""
        await self._move_all("clock")
        if self._members:
            latest_ms = max(self._clocks[number].unix_ms for number in self._members)
            await self._move_all("date", f"{latest_ms:.3f}")

    async def play_until(self, until: str) -> None:
        """Raises as soon as any target has failed or refused."""
        try:
            await self.level()
            self._check_all_play_on()
            leader = await self._aim(until)
            while True:
                await self._advance(self._clocks[leader].to_stop_s)
                self._check_all_play_on()
                if self._clocks[leader].to_stop_s == 0:
                    break
        finally:
            await self._pause()
        await self._ask_all("wait")

    async def play_to_the_end(self) -> None:
        """Until the last source has ended. Each run that has not failed has then still to be finished."""
        try:
            await self.level()
            while True:
                await self._advance(self._longest_rest())
                if self._longest_rest() == 0:
                    break
        finally:
            await self._pause()

    async def finish(self) -> list[dict[str, Any]]:
        """Returns each run's result. The first run ends last, since this may be running on its loop."""
        await self.play_to_the_end()
        results = {number: clock.result for number, clock in self._clocks.items() if clock.result}
        for number, member in reversed(self._members.items()):
            reply = await member("finish", "")
            results[number] = reply["result"]
        return [results[number] for number in sorted(results)]

    async def _aim(self, until: str) -> int:
        """One run stops there, and so decides for all: the first that has this note, or this time ahead of it."""
        is_note = isinstance(time_or_note(until), str)
        candidates = [await self._first_with_note(until)] if is_note else list(self._members)
        refusals = {}
        for number in candidates:
            try:
                self._read_clock(number, await self._members[number]("aim", until))
                return number
            except InputError as refusal:
                refusals[number] = refusal
        # A source that has ended would tell neither where they all are nor how far they go.
        raise refusals[max(refusals, key=self._rest)]

    async def _first_with_note(self, wanted: str) -> int:
        replies = await self._ask_all("notes")
        known: list[str] = []
        for number in sorted(replies):
            texts = replies[number]["notes"]
            if any(is_named(text, wanted) for text in texts):
                return number
            known += texts
        raise unknown_note(wanted, known)

    async def _advance(self, at_most: float) -> None:
        await self._move_all("advance", f"{min(at_most, TICK_S):.6f}")

    async def _pause(self) -> None:
        with trio.CancelScope(shield=True), suppress(NetworkError):  # A run whose process has gone needs none.
            await self._ask_all("pause")

    def _check_all_play_on(self) -> None:
        for clock in self._clocks.values():
            if clock.failure:
                raise NetworkError(clock.failure)
        for clock in self._clocks.values():
            if clock.result and clock.result["error"]:
                raise NetworkError(f"{clock.result['source']}: {clock.result['error']}")
            if clock.result:
                raise InputError(f"the replay of {clock.result['source']} has ended, so they cannot play on together")

    def _longest_rest(self) -> float:
        return max(map(self._rest, self._members), default=0)

    def _rest(self, number: int) -> float:
        to_end_s = self._clocks[number].to_end_s
        return math.inf if to_end_s is None else to_end_s

    async def _move_all(self, action: str, argument: str = "") -> None:
        replies = await self._ask_all(action, argument)
        for number in sorted(replies):
            self._read_clock(number, replies[number])

    def _read_clock(self, number: int, reply: dict[str, Any]) -> None:
        self._clocks[number] = msgspec.convert(reply["clock"], _MemberClock)
        if self._clocks[number].result:
            del self._members[number]

    async def _ask_all(self, action: str, argument: str = "") -> dict[int, dict[str, Any]]:
        """All at once. Each is heard out before any error is raised, so that no reply is left on its way."""
        replies: dict[int, dict[str, Any]] = {}
        errors: dict[int, Exception] = {}

        async def ask(number: int) -> None:
            try:
                replies[number] = await self._members[number](action, argument)
            except Exception as error:
                errors[number] = error

        async with trio.open_nursery() as nursery:
            for number in self._members:
                nursery.start_soon(ask, number)
        if errors:
            raise errors[min(errors)]
        return replies
