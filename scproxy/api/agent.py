"""`agent`: the simulated agent or a bridge, as a context manager."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, get_args

from scproxy.api.service import Service
from scproxy.bridges.bridge import Bridge
from scproxy.bridges.targets import make_driver, parse_target
from scproxy.errors import InputError
from scproxy.net.address import AddressLike, parse_address
from scproxy.net.server import open_line_server
from scproxy.protocol.device import Device, Platform
from scproxy.protocol.fields import AGENT_VERSION
from scproxy.text import unicode_text, unknown_choice
from scproxy.units import parse_time


class Agent(Service):
    """A simulated agent, Android's unless `platform` is "ios" or "any". With `to`, a bridge to that target.

    `agent_version` is what it answers to `ping`. Any text will do, so that a client's check can be tested.
    """

    def __init__(
        self,
        *,
        listen: AddressLike = 0,
        platform: Platform | None = None,
        to: str | None = None,
        delay: float | str = 0,
        agent_version: str | None = None,
    ) -> None:
        if platform is not None and platform not in get_args(Platform):
            raise InputError(unknown_choice("platform", platform, get_args(Platform)))
        self._listen = parse_address(listen)
        self._delay = parse_time(delay)

        target = parse_target("sim" if to is None else to)
        if target.address:
            raise InputError(f"{target} is an agent already; to stand in front of it, use `scproxy record --to {to}`")
        if target.bridge and platform:
            raise InputError(f"a platform is for the simulated agent; leave it out, since {target} decides what it has")
        if target.bridge and agent_version is not None:
            raise InputError(f"a version is for the simulated agent; leave it out to drive {target}")
        self._target = target

        default_platform: Platform = "any" if to else "android"
        self._device = Device(platform or default_platform, version=_version(agent_version))
        self._bridge: Bridge | None = None

    def status(self) -> dict[str, Any]:
        """What the `status` command would report."""
        return self._call(self._status)

    def _status(self) -> dict[str, Any]:
        device = self._bridge.device if self._bridge else self._device
        return device.status()

    @asynccontextmanager
    async def _serving(self) -> AsyncIterator[None]:
        if driver := make_driver(self._target):
            self._bridge = Bridge(self._target.name, driver, self._listen, logs_outages=True)
            async with self._bridge.open(self._delay):
                self.address = self._bridge.address
                yield
        else:
            async with open_line_server(self._listen, self._device.answer, self._delay) as address:
                self.address = address
                yield


def _version(given: str | None) -> str:
    return AGENT_VERSION if given is None else unicode_text(str(given))
