"""The bridge to the Android Emulator, through its console."""

import logging
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NoReturn

import trio

from scproxy.bridges.android.line_connection import LineConnection
from scproxy.bridges.android.settings_app import USE_THE_APP
from scproxy.bridges.driver import LOSS, Driver, Fix, RefusedError, decimal
from scproxy.errors import NetworkError
from scproxy.net.address import LOOPBACK, Address
from scproxy.net.sockets import connect
from scproxy.text import shorten
from scproxy.units import MPS_PER_KNOT

log = logging.getLogger(__name__)

CONSOLE_PORT = 5554
_BANNER_TIMEOUT_S = 3
_RESTORE_TIMEOUT_S = 3
# The console takes from 1 to this many.
_MOST_SATELLITES = 12
_NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")
# One line of printable characters, so that it cannot hold a further command.
_TOKEN = re.compile("[ -~]{1,1000}")
SENSOR_NAMES = {
    "accelerometer": "acceleration",
    "gyroscope": "gyroscope",
    "magnetometer": "magnetic-field",
    "barometer": "pressure",
}
_HINT = "start the emulator, and give the number that `adb devices` shows for it, as in --to emulator=5556"
GAPS = {
    "accuracy_m": USE_THE_APP,
    "satellites": "",
    "bearing_deg": USE_THE_APP,
    LOSS: "during a loss the emulator repeats its last fix, unless it was started with -no-passive-gps",
}


class Emulator(Driver):
    def __init__(self, address: Address | None) -> None:
        self._address = address or Address(LOOPBACK, CONSOLE_PORT)
        # The earlier values of the sensors that we have changed. They outlast a lost connection.
        self._before: dict[str, list[float]] = {}

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        sock = await connect(self._address, "the emulator's console", _HINT)
        async with trio.SocketStream(trio.socket.from_stdlib_socket(sock)) as stream:
            self._console = LineConnection(stream, f"the emulator at {self._address}")
            await self._log_in()
            await self._find_gaps()
            try:
                yield
            finally:
                await self._restore_sensors()

    async def set_location(self, fix: Fix | None) -> None:
        assert fix  # A loss is among the gaps.
        # An emulator that takes no heading ignores it.
        arguments = [*geo_fix(fix).values(), fix.bearing_deg or 0]
        await self._ask("geo fix " + " ".join(map(decimal, arguments)))

    async def set_sensor(self, sensor: str, values: list[float]) -> None:
        name = SENSOR_NAMES[sensor]
        with suppress(RefusedError):
            if sensor not in self._before:
                numbers = _NUMBER.findall(await self._ask(f"sensor get {name}"))
                self._before[sensor] = [float(number) for number in numbers[: len(values)]]
        await self._ask(f"sensor set {name} {':'.join(map(decimal, values))}")

    async def watch(self) -> NoReturn:
        await self._console.watch()

    async def _ask(self, command: str) -> str:
        await self._console.send(command)
        return await self._reply()

    async def _reply(self) -> str:
        lines = []
        while (line := await self._console.receive()) != "OK":
            if line.startswith("KO"):
                raise RefusedError(shorten(line, 200))
            lines.append(line)
        return "\n".join(lines)

    async def _log_in(self) -> None:
        banner = ""
        with trio.move_on_after(_BANNER_TIMEOUT_S), suppress(NetworkError, RefusedError):
            banner = await self._reply()
        if not banner.startswith("Android Console"):
            raise NetworkError(f"{self._address} does not answer as an emulator's console; {_HINT}")
        if "Authentication required" not in banner:
            return
        # Never the file that the banner names: whoever has the port could name any file.
        path = Path.home() / ".emulator_console_auth_token"
        way_out = "run scproxy as the user who started the emulator, or delete the file and restart the emulator"
        try:
            token = path.read_text(encoding="utf-8-sig", errors="replace").strip()
            if not _TOKEN.fullmatch(token):
                raise NetworkError(f"{path} does not hold a token on one line; {way_out}")
            await self._ask(f"auth {token}")
        except OSError as error:
            raise NetworkError(f"cannot read the emulator's token in {path} ({error.strerror}); {way_out}") from None
        except RefusedError:  # Its words are left out, in case they repeat the token.
            raise NetworkError(f"the emulator at {self._address} refused the token in {path}; {way_out}") from None

    async def _find_gaps(self) -> None:
        gaps = dict(GAPS)
        with suppress(RefusedError):
            if "heading" in await self._ask("help geo fix"):
                del gaps["bearing_deg"]
        for sensor, name in SENSOR_NAMES.items():
            try:
                await self._ask(f"sensor get {name}")
            except RefusedError as error:
                if "disabled" in str(error):
                    gaps[sensor] = "enable the missing sensors in the virtual device's config.ini"
        self.gaps = gaps
        # Of single sensors, `capabilities` can deny only this one. The emulator refuses the others itself.
        self.lacks = frozenset({"barometer"} & gaps.keys())

    async def _restore_sensors(self) -> None:
        with suppress(NetworkError):  # An emulator that has gone keeps nothing.
            with trio.move_on_after(_RESTORE_TIMEOUT_S, shield=True), suppress(RefusedError):
                for sensor, values in list(self._before.items()):
                    await self.set_sensor(sensor, values)
                    del self._before[sensor]
            for sensor in self._before:
                log.warning("the emulator's %s could not be put back; moving the virtual device resets it", sensor)


def geo_fix(fix: Fix) -> dict[str, float]:
    """The first five arguments of the console's `geo fix`. Each needs those before it."""
    satellites = _MOST_SATELLITES if fix.satellites is None else fix.satellites
    return {
        "longitude": fix.lng,
        "latitude": fix.lat,
        "altitude": fix.altitude_m or 0,
        "satellites": min(max(satellites, 1), _MOST_SATELLITES),
        "speed": (fix.speed_mps or 0) / MPS_PER_KNOT,
    }
