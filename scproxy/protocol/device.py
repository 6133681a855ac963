"""The simulated agent's behaviour: one reply for each line, from state that all connections share."""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

import orjson

from scproxy.protocol.fields import AGENT_VERSION, CLOCK, LOCATION, LOCATION_FIELDS, RESERVED, SENSORS, is_loss
from scproxy.protocol.injections import decode
from scproxy.protocol.lines import OK, UNREADABLE, parse, refusal
from scproxy.protocol.validation import find_problems, unknown_command

# "any" has every channel and every field; it is what `--to sim` runs.
Platform = Literal["android", "ios", "any"]
# A bridge's reply to a reading that it left out, because a newer one was waiting.
SUPERSEDED = b'{"ok":true,"superseded":true}'


class ClockTime(NamedTuple):
    # None gives the target its own time back.
    unix_ms: float | None
    # More is coming at once. Otherwise the run is paused there.
    running: bool = False
    # Animation frames in a second, on the way there. None leaves it to the target.
    frame_rate: float | None = None


def clock_line(unix_ms: float, running: bool, frame_rate: float | None = None) -> bytes:
    command = {"cmd": CLOCK, "unix_ms": unix_ms, "running": running}
    if frame_rate is not None:
        command["frame_rate"] = frame_rate
    return orjson.dumps(command)


def clock_of(message: Any) -> ClockTime | None:
    """What a valid `clock` command asks for; None for any other line."""
    if not _is_clock(message) or find_problems(message):
        return None
    return ClockTime(message["unix_ms"], message.get("running", False), message.get("frame_rate"))


def _is_clock(message: Any) -> bool:
    return type(message) is dict and message.get("cmd") == CLOCK


class Device:
    def __init__(
        self,
        platform: Platform = "android",
        *,
        lacks: Collection[str] = (),
        version: str = AGENT_VERSION,
        draws_frames: bool = False,
    ) -> None:
        """`lacks` names the sensors, or the clock, that `capabilities` leaves out although the platform has them."""
        self._version = version
        self._draws_frames = draws_frames
        # The time that `capabilities` gives as the present, where a target has one of its own.
        self.unix_ms: float | None = None
        self._has_clock = platform == "any" and CLOCK not in lacks
        self._has_barometer = platform != "android" and "barometer" not in lacks
        self._has_sensors = any(sensor not in lacks for sensor in SENSORS)
        self._reported = [name for name in LOCATION_FIELDS if name != "satellites" or platform != "ios"]
        # The last injection of each channel.
        self._latest: dict[str, bytes] = {}

    def answer(self, line: bytes) -> bytes:
        [command] = decode([line])
        if command.channel is None:
            return self._answer_other(parse(line))
        if command.channel == "barometer" and not self._has_barometer:
            return refusal("barometer is not supported on Android")
        self.remember(command.channel, line)
        return OK

    def remember(self, channel: str, injection: bytes) -> None:
        self._latest[channel] = injection

    def status(self) -> dict[str, Any]:
        """What the `status` command reports."""
        latest = {channel: parse(line) for channel, line in list(self._latest.items())}
        location = latest.pop(LOCATION, None)
        fix = None
        if location and not is_loss(location):
            fix = {name: location[name] for name in self._reported if name in location}
        sensors = {sensor: reading["values"] for sensor, reading in latest.items()}
        return {"injecting": bool(self._latest), "location": fix, "sensors": sensors}

    def _answer_other(self, message: Any) -> bytes:
        """For any line but a valid injection."""
        if message is UNREADABLE:
            return refusal("invalid JSON")
        if not self._has_clock and _is_clock(message):
            return refusal(unknown_command(CLOCK).message)
        if problems := find_problems(message):
            return refusal(problems[0].message)
        if message["cmd"] == CLOCK:
            return OK
        return orjson.dumps({"ok": True, **self._query(message["cmd"])})

    def _query(self, command: str) -> dict[str, Any]:
        if command in RESERVED:
            return {"ignored": True}
        if command == "ping":
            return {"agent": "SensorChaos", "version": self._version}
        if command == "status":
            return {"status": self.status()}
        return {"capabilities": self._capabilities()}

    def _capabilities(self) -> dict[str, bool | float]:
        offered: dict[str, bool | float] = {LOCATION: True, "sensor": self._has_sensors}
        if self._has_barometer:
            offered["barometer"] = True
        offered |= dict.fromkeys(RESERVED, False)
        if self._has_clock:
            offered[CLOCK] = True
        if self._draws_frames:
            offered["frame_rate"] = True
        if self.unix_ms is not None:
            offered["unix_ms"] = self.unix_ms
        return offered
