"""The bridge to Android through the device's own test providers, which needs no app."""

import logging

from scproxy.bridges.android.settings_app import SERVICE, STOP_SERVICE, USE_THE_APP
from scproxy.bridges.android.shell import AdbDriver
from scproxy.bridges.driver import Fix, RefusedError, decimal
from scproxy.errors import NetworkError
from scproxy.protocol.fields import SENSORS

log = logging.getLogger(__name__)

# With gps alone, real fixes would still reach the app through the other two.
_PROVIDERS = ("gps", "network", "fused")
_ROOT_UID = "0"
_SHELL_UID = "2000"
_ANDROID_12 = 31


class Android(AdbDriver):
    kind = "android"
    gaps = (
        {"satellites": ""}
        | dict.fromkeys(["altitude_m", "speed_mps", "bearing_deg"], USE_THE_APP)
        | dict.fromkeys(SENSORS, "for an emulator, --to emulator carries sensors")
    )

    async def set_up(self, api_level: float) -> None:
        if api_level < _ANDROID_12:
            raise NetworkError(
                f"{self.serial} has no test providers, which need Android 12 or later; "
                "use --to android-app, or for an emulator --to emulator"
            )
        self._command = f"{await self._as_shell_user()}cmd location providers"
        removals = [f"{self._command} remove-test-provider {name}" for name in _PROVIDERS]
        await self.allow_mocking(_SHELL_UID, undo=removals)
        if "ServiceRecord" in await self.output_of(f"dumpsys activity services {SERVICE}"):
            log.warning("Appium's Settings app was repeating a place of its own on %s; stopping it", self.serial)
            await self.run(STOP_SERVICE)
        self._providers = await self._add_providers()

    async def set_location(self, fix: Fix | None) -> None:
        if fix is None:
            return  # Nothing repeats a fix, so silence is the loss. A disabled provider would mean "GPS is off".
        options = f"--location {decimal(fix.lat)},{decimal(fix.lng)} --accuracy {decimal(fix.accuracy_m)}"
        for name in self._providers:
            done = await self.run(f"{self._command} set-test-provider-location {name} {options}")
            if done.code:
                raise RefusedError(done.summary)

    async def _as_shell_user(self) -> str:
        """What goes before a command. The permission to mock counts for the caller, and only that user gets it."""
        if await self.output_of("id -u") != _ROOT_UID:
            return ""
        if await self.output_of("su shell id -u") != _SHELL_UID:
            raise NetworkError(f"adb runs as root on {self.serial}, and root may not mock; run `adb unroot`")
        return "su shell "

    async def _add_providers(self) -> list[str]:
        """Returns those that the device has accepted."""
        added = []
        for name in _PROVIDERS:
            add = f"{self._command} add-test-provider {name}"
            enable = f"{self._command} set-test-provider-enabled {name} true"
            done = await self.run(f"{add} && {enable}")
            if not done.code:
                added.append(name)
            elif name == "gps":
                raise self.not_allowed(done)
            else:
                log.warning("real fixes may reach the app through the %s provider: %s", name, done.summary)
        return added
