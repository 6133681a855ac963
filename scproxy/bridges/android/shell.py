"""What the two bridges through adb share: finding the device, and a shell on it that puts things back."""

import logging
import math
import os
import re
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NoReturn

import trio

from scproxy.bridges.android.line_connection import LineConnection
from scproxy.bridges.device_choice import choose_device
from scproxy.bridges.driver import Driver
from scproxy.bridges.subprocesses import Completed, run, running
from scproxy.errors import NetworkError
from scproxy.protocol.fields import SENSORS

log = logging.getLogger(__name__)

# Ends the output of each command. Output without a last newline comes before it, on the same line.
_EXIT_CODE = re.compile("(?P<output>.*)exit=(?P<code>[0-9]+)")
# Where Android Studio puts its kit on macOS, Linux and Windows, under the home folder.
_USUAL_KITS = ("Library/Android/sdk", "Android/Sdk", "AppData/Local/Android/Sdk")
_MODE = re.compile("(?:MOCK_LOCATION|Default mode): ([a-z]+)")
# What the shell says when it has undone everything.
_PUT_BACK = "put back"
_STATE_REMEDIES = {
    "unauthorized": "allow USB debugging on its screen",
    "no permissions": "let your user open the USB device: on Linux, install Android's udev rules and join plugdev",
}


class AdbDriver(Driver):
    """Finds the device, and keeps a shell on it that puts things back when it ends."""

    # As `--to` names the bridge.
    kind: str
    lacks = frozenset(SENSORS)

    def __init__(self, serial: str | None) -> None:
        self.serial = serial or os.environ.get("ANDROID_SERIAL")
        # The commands that put the device back as it was, for as long as we have changed it.
        self._undo: list[str] = []

    async def set_up(self, api_level: float) -> None:
        raise NotImplementedError

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        adb = _find_adb()
        await self._find_device(adb)
        # One shell serves a whole run, since starting adb takes longer than a fix does.
        async with running([adb, "-s", str(self.serial), "shell"]) as shell:
            assert shell.stdio
            self._shell = LineConnection(shell.stdio, f"the device {self.serial}")
            try:
                is_enabled = await self.run("cmd location is-location-enabled")
                if "false" in is_enabled.lines:
                    raise NetworkError(f"location is switched off on {self.serial}; switch it on in its settings")
                await self.set_up(await self._api_level())
                yield
            finally:
                await self._take_down()

    async def watch(self) -> NoReturn:
        await self._shell.watch()

    async def run(self, command: str) -> Completed:
        await self._shell.send(f"{command}; echo exit=$?")
        lines: list[str] = []
        while True:
            line = await self._shell.receive()
            if end := _EXIT_CODE.fullmatch(line):
                return Completed(code=int(end["code"]), lines=[*lines, end["output"]])
            lines.append(line)

    async def output_of(self, command: str) -> str:
        done = await self.run(command)
        return "\n".join(done.lines).strip()

    async def allow_mocking(self, who: str, undo: list[str]) -> None:
        """The device's own shell runs `undo` when it ends: at our `exit`, or when we die or the cable is pulled."""
        permission = f"{who} android:mock_location"
        if not self._undo:  # Or the mode may be our own, from before a lost connection.
            modes = _MODE.findall(await self.output_of(f"appops get {permission}"))
            earlier_mode = modes[-1] if modes else "deny"
            # The permission goes last, because removing a provider needs it.
            self._undo = [*undo, f"appops set {permission} {earlier_mode}"]
        script = "".join(f"{command} || failed=1; " for command in self._undo)
        trap = f"trap 'failed=; {{ {script}}} >/dev/null 2>&1; echo {_PUT_BACK} $failed' EXIT"
        # A lost connection brings a SIGHUP and then the end of input. The signal must not cut the clean-up short.
        done = await self.run(f"trap '' HUP PIPE; appops set {permission} allow && {trap}")
        if done.code:
            self._undo = []
            raise self.not_allowed(done)

    def not_allowed(self, done: Completed) -> NetworkError:
        return NetworkError(
            f"{self.serial} does not let adb mock its location ({done.summary}); "
            "some phones need a further USB debugging switch in the developer options"
        )

    async def _api_level(self) -> float:
        """A device that does not tell is taken for a new one."""
        level = await self.output_of("getprop ro.build.version.sdk")
        return int(level) if level.isdecimal() else math.inf

    async def _find_device(self, adb: str) -> None:
        listing = await run([adb, "devices"])
        if listing.code:
            raise NetworkError(f"`adb devices` failed ({listing.summary}); try `adb kill-server`")
        states = {}
        for line in listing.lines:
            name, tab, state = line.partition("\t")
            if tab:
                states[name] = state.strip()

        # Kept, so that a lost connection never comes back on another device.
        self.serial = choose_device(
            states,
            self.serial,
            bridge=self.kind,
            how_to_get_one="connect one with USB debugging on, or start an emulator",
        )
        state = states[self.serial]
        if state != "device":
            bare_state, *_ = re.split(" [(]|;", state)  # adb may add advice of its own.
            way_out = _STATE_REMEDIES.get(bare_state, "connect or start it again")
            raise NetworkError(f"adb lists {self.serial} as {state}; {way_out}")

    async def _take_down(self) -> None:
        with trio.CancelScope(shield=True), suppress(NetworkError):
            await self._shell.send("exit")
            while self._undo:
                if await self._shell.receive() == _PUT_BACK:
                    self._undo = []
        if self._undo:
            remedy = f'adb -s {self.serial} shell "{"; ".join(self._undo)}"'
            log.warning("%s may still hide its real location; if so, run: %s", self.serial, remedy)


def _find_adb() -> str:
    kits = [os.environ[name] for name in ("ANDROID_HOME", "ANDROID_SDK_ROOT") if os.environ.get(name)]
    kits += [str(Path.home() / place) for place in _USUAL_KITS]
    if found := shutil.which("adb"):
        return found
    for kit in kits:
        if found := shutil.which("adb", path=Path(kit, "platform-tools")):
            return found
    raise NetworkError("adb was not found; install Android's platform tools, and put them on the PATH")
