"""What a replay's control port does with a request. After `together`, it steers other replays along with its own."""

from typing import Any

from scproxy.errors import InputError
from scproxy.net.address import Address, parse_address
from scproxy.player.steering import Steering
from scproxy.player.together import Group, remote_members


class PortSteering:
    def __init__(self, steering: Steering) -> None:
        self._steering = steering
        # The control ports of the runs that keep in step with this one.
        self._others: list[Address] = []

    def note_request(self, action: str, argument: str) -> dict[str, Any]:  # noqa  MOVED
        self._argument = argument
        return self._steering.control("status")

    async def settle(self, action: str) -> dict[str, Any]:  # noqa  MOVED
        return await self.carry_out(action, self._argument)

    async def carry_out(self, action: str, argument: str) -> dict[str, Any]:
        """Returns what the reply says besides the status."""
        if action == "together":
            return await self._join(argument)
        if self._others and action == "play_until":
            async with remote_members(self._others) as others:
                await Group([self._steering.carry_out, *others]).play_until(argument)
            return {}
        if self._others and action == "finish":
            return await self._finish_all()
        return await self._steering.carry_out(action, argument)

    async def _join(self, argument: str) -> dict[str, Any]:
        addresses = [parse_address(word) for word in argument.split()]
        if not addresses:
            raise InputError("together needs the control port of each other replay after it")
        if len(set(addresses)) < len(addresses):
            raise InputError("together was given one replay twice")
        async with remote_members(addresses) as others:
            await Group([self._steering.carry_out, *others]).level()
        self._others = addresses
        return {}

    async def _finish_all(self) -> dict[str, Any]:
        """This run ends last, since its process does not stay for long after that."""
        async with remote_members(self._others) as others:
            await Group([self._steering.carry_out, *others]).play_to_the_end()
            other_replies = [await other("finish", "") for other in others]
        own_reply = await self._steering.carry_out("finish", "")
        return own_reply | {"results": [reply["result"] for reply in (own_reply, *other_replies)]}
