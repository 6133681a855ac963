"""What a replay's control port does with a request. After `together`, it steers other replays along with its own."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from scproxy.errors import InputError
from scproxy.net.address import Address, parse_address
from scproxy.net.control import connect_to_control, open_control_port, send_control
from scproxy.player.steering import Steering
from scproxy.player.together import Group, Member


class ControlPort:
    def __init__(self, steering: Steering) -> None:
        self._steering = steering
        self._address: Address | None = None
        # The control ports of the runs that keep in step with this one.
        self._others: list[Address] = []

    @asynccontextmanager
    async def open(self, address: Address | None) -> AsyncIterator[Address | None]:
        async with open_control_port(address, self._steering.control, self._carry_out) as self._address:
            yield self._address

    async def _carry_out(self, action: str, argument: str) -> dict[str, Any]:
        """Returns what the reply says besides the status."""
        if action == "together":
            await self._join([parse_address(word) for word in argument.split()])
            return {}
        if self._others and action == "play_until":
            async with self._group() as group:
                await group.play_until(argument)
            return {}
        if self._others and action == "finish":
            async with self._group() as group:
                results = await group.finish()
            return {"result": results[0], "results": results}
        return await self._steering.carry_out(action, argument)

    async def _join(self, others: list[Address]) -> None:
        if not others:
            raise InputError("together needs the control port of each other replay after it")
        if self._address in others or len(set(others)) < len(others):
            raise InputError("together was given one replay twice, or this one itself")
        for address in others:
            reply = await send_control(address, "status", "")
            if reply["status"]["mode"] != "replay":
                raise InputError(f"{address} is not the control port of a replay")
        async with self._group(others) as group:
            await group.level()
        self._others = others

    @asynccontextmanager
    async def _group(self, others: Sequence[Address] = ()) -> AsyncIterator[Group]:
        async with AsyncExitStack() as connections:
            members: list[Member] = [self._steering.carry_out]
            for address in others or self._others:
                client = await connections.enter_async_context(connect_to_control(address))
                members.append(client.ask)
            yield Group(members)
