"""The bridge to the iOS Simulator, through `xcrun simctl`."""

import logging
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import orjson

from scproxy.bridges.device_choice import choose_device
from scproxy.bridges.driver import ANSWER_TIMEOUT_S, LOSS, Driver, Fix, RefusedError, decimal
from scproxy.bridges.subprocesses import Completed, run, running
from scproxy.errors import NetworkError
from scproxy.protocol.fields import SENSORS

log = logging.getLogger(__name__)

# It waits for the end of its input, which comes however our process ends.
_CLEAR = 'read _; exec xcrun simctl location "$0" clear >/dev/null 2>&1'
_NEEDS_XCODE = "the iOS Simulator needs a Mac with Xcode 14 or later, selected with xcode-select"
_BOOT_ONE = "boot one in the Simulator app, or with `xcrun simctl boot UDID`"
GAPS = dict.fromkeys(["accuracy_m", "satellites", "altitude_m", "speed_mps", "bearing_deg"], "") | {
    LOSS: "during a loss iOS keeps its last position"
}


class IosSimulator(Driver):
    lacks = frozenset(SENSORS)
    gaps = GAPS

    def __init__(self, udid: str | None) -> None:
        self._udid = None if udid == "booted" else udid

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        await self._find_device()
        async with running(["/bin/sh", "-c", _CLEAR, str(self._udid)], grace_s=ANSWER_TIMEOUT_S) as clearing:
            yield
        if clearing.returncode:
            log.warning("the simulator may keep its last position; run: xcrun simctl location %s clear", self._udid)

    async def set_location(self, fix: Fix | None) -> None:
        assert fix  # A loss is among the gaps.
        done = await _simctl("location", str(self._udid), "set", f"{decimal(fix.lat)},{decimal(fix.lng)}")
        if "unrecognized subcommand" in done.summary.lower():
            raise NetworkError(f"simctl has no location command; {_NEEDS_XCODE}")
        if done.code:
            await self._find_device()
            raise RefusedError(done.summary)

    async def _find_device(self) -> None:
        done = await _simctl("list", "devices", "booted", "-j")
        try:
            booted = _booted_devices("".join(done.lines))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise NetworkError(f"`xcrun simctl list` failed ({done.summary}); {_NEEDS_XCODE}") from None
        # Kept, so that a lost connection never comes back on another device.
        self._udid = choose_device(booted, self._udid, bridge="ios-simulator", how_to_get_one=_BOOT_ONE)


def _booted_devices(listing: str) -> dict[str, str]:
    """The name of each booted iOS device, by its UDID."""
    booted = {}
    for runtime, devices in orjson.loads(listing)["devices"].items():
        if ".iOS" not in runtime:
            continue  # A watch, a TV or a headset.
        for device in devices:
            if device["state"] == "Booted":
                booted[device["udid"]] = device.get("name", "")
    return booted


async def _simctl(*arguments: str) -> Completed:
    xcrun = shutil.which("xcrun")
    if not xcrun:
        raise NetworkError(f"xcrun was not found; {_NEEDS_XCODE}")
    return await run([xcrun, "simctl", *arguments])
