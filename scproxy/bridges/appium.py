"""The bridge to the device of a running Appium session. It is the user's: we keep it alive, and never end it."""

import logging
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, NoReturn

import httpx
import trio

from scproxy.bridges import simctl
from scproxy.bridges.android import emulator
from scproxy.bridges.android.settings_app import APP_GAPS, SERVICE, app_fields
from scproxy.bridges.driver import ANSWER_TIMEOUT_S, Driver, Fix, RefusedError, decimal
from scproxy.errors import InputError, NetworkError
from scproxy.net.address import parse_address
from scproxy.net.tasks import move_on_after_awake
from scproxy.protocol.fields import SENSORS
from scproxy.text import shorten

log = logging.getLogger(__name__)

# A replay has its own --timeout. This limit is for the clients of `agent` and `record`, once the device is known.
_LONGEST_WAIT_S = 600
# Appium ends a session that is idle. We ask it something this often, or this many times within its own limit.
_LONGEST_SILENCE_S = 5.0
_PINGS_PER_IDLE_LIMIT = 3


class Appium(Driver):
    timeout_s = 60  # A session runs one command at a time, so a fix waits behind the test's own.

    def __init__(self, url: str) -> None:
        try:
            self._url = httpx.URL(url)
            address = parse_address((self._url.host, self._url.port or 0))
        except (httpx.InvalidURL, InputError):
            raise InputError("the host or the port in the Appium session's URL cannot be read") from None
        self._name = f"Appium at {self._url.netloc.decode()}"
        self._may_use_proxy = not address.is_loopback
        self._asked_at = 0.0
        self._longest_wait_s = self.timeout_s
        self._silence_s = _LONGEST_SILENCE_S
        # Whether the driver's script for a location works. The first fix tells.
        self._has_script: bool | None = None

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        login = (self._url.username, self._url.password) if self._url.userinfo else None
        async with httpx.AsyncClient(auth=login, timeout=None, trust_env=self._may_use_proxy) as self._client:
            await self._identify_device()
            self._longest_wait_s = _LONGEST_WAIT_S
            await self._ping()
            self._has_moved = False
            try:
                yield
            finally:
                if self._has_moved:
                    await self._take_down()

    async def set_location(self, fix: Fix | None) -> None:
        assert fix  # A loss is among the gaps.
        script = "setSimulatedLocation" if self._is_ios else "setGeolocation"
        fields = self._fields(fix)
        self._has_moved = True
        if self._has_script is False:
            await self._ask("/location", {"location": fields})
            return
        try:
            await self._execute(script, **fields)
            self._has_script = True
        except RefusedError:
            if self._has_script is None:  # The older command is slower, but works before iOS 16.4.
                with suppress(RefusedError):
                    await self._ask("/location", {"location": fields})
                    self._has_script = False
                    return
            raise

    async def set_sensor(self, sensor: str, values: list[float]) -> None:
        self._has_moved = True
        value = ":".join(map(decimal, values))
        await self._execute("sensorSet", sensorType=emulator.SENSOR_NAMES[sensor], value=value)

    async def watch(self) -> NoReturn:
        while True:
            await trio.sleep_until(self._asked_at + self._silence_s)
            await self._ping()

    def _fields(self, fix: Fix) -> dict[str, float]:
        if self._is_ios:
            return {"latitude": fix.lat, "longitude": fix.lng}
        if self._is_emulator:
            return emulator.geo_fix(fix)  # Appium hands these to the console as they are, and that takes knots.
        return app_fields(fix)

    async def _identify_device(self) -> None:
        capabilities = await self._capabilities()
        platform = str(capabilities.get("platformName")).lower()
        if platform not in ("android", "ios"):
            raise NetworkError(f"the Appium session's platform is {shorten(platform)}; start one for Android or iOS")
        self._is_ios = platform == "ios"
        self._is_emulator = platform == "android" and _is_an_emulator(capabilities)
        if self._is_emulator:
            self.gaps = emulator.GAPS
            self.lacks = frozenset()
        else:
            self.gaps = simctl.GAPS if self._is_ios else APP_GAPS
            self.lacks = frozenset(SENSORS)

    async def _capabilities(self) -> dict[str, Any]:
        try:
            try:
                found = (await self._ask("/appium/capabilities"))["capabilities"]
            except (RefusedError, LookupError, TypeError):
                found = await self._ask("")  # Older servers have only this.
            return {name.removeprefix("appium:"): value for name, value in found.items()}
        except (RefusedError, AttributeError):
            raise NetworkError(f"{self._name} does not know the session's URL; check its base path") from None

    async def _take_down(self) -> None:
        if self._is_ios:
            with trio.move_on_after(ANSWER_TIMEOUT_S, shield=True), suppress(NetworkError, RefusedError):
                reset = "resetLocationService" if self._has_script is False else "resetSimulatedLocation"
                await self._execute(reset)
                return
            log.warning("the last place may stay on the device until it restarts, as Appium did not reset it")
        elif self._is_emulator:
            log.warning("the last place and readings stay on the emulator, as Appium cannot put them back")
        else:  # Its `mobile: resetGeolocation` succeeds, and does nothing.
            log.warning("the last place stays on the phone; to end that, run: adb shell am stopservice %s", SERVICE)

    async def _ping(self) -> None:
        """Any command keeps a session alive. This one also tells how long it may be idle."""
        with suppress(RefusedError, LookupError, TypeError):
            timeouts = await self._ask("/timeouts")
            if idle_ms := timeouts["command"]:
                self._silence_s = min(idle_ms / 1000 / _PINGS_PER_IDLE_LIMIT, _LONGEST_SILENCE_S)

    async def _execute(self, script: str, **arguments: object) -> None:
        await self._ask("/execute/sync", {"script": f"mobile: {script}", "args": [arguments]})

    async def _ask(self, path: str, body: object = None) -> Any:
        self._asked_at = trio.current_time()
        method = "GET" if body is None else "POST"
        url = self._url.copy_with(path=self._url.path.rstrip("/") + path, userinfo=b"")
        async with move_on_after_awake(self._longest_wait_s):
            try:
                return self._value(await self._client.request(method, url, json=body))
            except httpx.HTTPError as error:
                cause = str(error) or type(error).__name__
                raise NetworkError(f"cannot reach {self._name} ({cause}); is its server running?") from None
        raise NetworkError(f"{self._name} has not answered for {self._longest_wait_s} s")

    def _value(self, response: httpx.Response) -> Any:
        if response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            raise NetworkError(f"{self._name} refused us; check the URL's user and password")
        try:
            value = response.json()["value"]
            if response.is_success:
                return value
            error = value["error"]
            message = str(value["message"])
        except (ValueError, LookupError, TypeError):
            raise NetworkError(f"{self._name} does not answer as Appium does (HTTP {response.status_code})") from None
        if error == "invalid session id":
            raise NetworkError(f"{self._name} has no such session, or it has ended; give the URL of a running one")
        if self._url.password:
            message = message.replace(self._url.password, "***")
        raise RefusedError(shorten(message, 200))


def _is_an_emulator(capabilities: dict[str, Any]) -> bool:
    """The rule by which Appium's own driver chooses between the console and the Settings app."""
    serials = f"{capabilities.get('udid')} {capabilities.get('deviceUDID')}"
    return bool(capabilities.get("avd") or re.search(r"\bemulator\b", serials, re.IGNORECASE))
