"""The protocol's commands, fields, units and ranges. Everything else reads them from here."""

from typing import Any, NamedTuple

Message = dict[str, Any]

AGENT_PORT = 19847
PROXY_PORT = 19848
AGENT_VERSION = "0.1.0"

# Bounds the fields that the protocol leaves open, so that arithmetic on them stays finite.
LARGEST = 1e12
# For a fix that needs an accuracy and has none.
DEFAULT_ACCURACY_M = 5.0


class Field(NamedTuple):
    """A numeric field. A required location field may be null; an optional one may be left out."""

    unit: str
    low: float = -LARGEST
    high: float = LARGEST
    required: bool = False
    integer: bool = False
    circular: bool = False


class Sensor(NamedTuple):
    unit: str
    axes: int


LOCATION = "location"
LOCATION_FIELDS = {
    "lat": Field("°", low=-90, high=90, required=True),
    "lng": Field("°", low=-180, high=180, required=True, circular=True),
    "accuracy_m": Field("m", low=0, required=True),
    "satellites": Field("", low=0, integer=True),
    "altitude_m": Field("m"),
    "speed_mps": Field("m/s", low=0),
    "bearing_deg": Field("°", low=0, high=360, circular=True),
}
REQUIRED_IN_FIX = tuple(key for key, field in LOCATION_FIELDS.items() if field.required)
SENSORS = {
    "accelerometer": Sensor("m/s²", axes=3),
    "gyroscope": Sensor("rad/s", axes=3),
    "magnetometer": Sensor("µT", axes=3),
    "barometer": Sensor("hPa", axes=1),
}
SENSOR_ACCURACY = Field("", low=0, high=3, integer=True)
CHANNELS = (LOCATION, *SENSORS)

# The capability and the command of lockstep, which are scproxy's own.
CLOCK = "clock"
_LAST_MS_OF_9999 = 253_402_300_799_999
UNIX_MS = Field("ms", low=0, high=_LAST_MS_OF_9999)
# Animation frames in a second of the run.
FRAME_RATE = Field("Hz", low=0.001, high=1000)

# Each reserved command, with the field that holds its list.
RESERVED = {"wifi": "results", "cell": "towers"}
# Each command, with the keys it knows besides `cmd`.
COMMANDS: dict[str, tuple[str, ...]] = {
    "ping": (),
    "capabilities": (),
    "status": (),
    LOCATION: tuple(LOCATION_FIELDS),
    "sensor": ("type", "values", "accuracy"),
    CLOCK: ("unix_ms", "running", "frame_rate"),
    **{command: (key,) for command, key in RESERVED.items()},
}
KNOWN_KEYS = {command: {"cmd", *keys} for command, keys in COMMANDS.items()}

SIGNAL_LOSS: Message = {"cmd": LOCATION, **dict.fromkeys(REQUIRED_IN_FIX)}


class Quantity(NamedTuple):
    """What users name in --tolerance, --only and fault targets: some columns of one channel."""

    channel: str
    columns: tuple[int, ...]
    unit: str
    tolerance: float


def _reading_of(sensor: str, tolerance: float) -> Quantity:
    unit, axes = SENSORS[sensor]
    return Quantity(sensor, columns=tuple(range(axes)), unit=unit, tolerance=tolerance)


QUANTITIES = {
    "position": Quantity(LOCATION, columns=(0, 1), unit="m", tolerance=2),
    "accuracy": Quantity(LOCATION, columns=(2,), unit="m", tolerance=1),
    "satellites": Quantity(LOCATION, columns=(3,), unit="", tolerance=1),
    "altitude": Quantity(LOCATION, columns=(4,), unit="m", tolerance=2),
    "speed": Quantity(LOCATION, columns=(5,), unit="m/s", tolerance=0.5),
    "bearing": Quantity(LOCATION, columns=(6,), unit="°", tolerance=10),
    "accelerometer": _reading_of("accelerometer", tolerance=0.1),
    "gyroscope": _reading_of("gyroscope", tolerance=0.02),
    "magnetometer": _reading_of("magnetometer", tolerance=1),
    "barometer": _reading_of("barometer", tolerance=0.05),
}


def channel_fields(channel: str) -> list[Field]:
    """The field behind each column of a channel."""
    if channel == LOCATION:
        return list(LOCATION_FIELDS.values())
    return [Field(SENSORS[channel].unit)] * SENSORS[channel].axes


def is_loss(message: Message) -> bool:
    """Whether a valid injection is a signal loss. One null coordinate is enough."""
    return message["cmd"] == LOCATION and (message["lat"] is None or message["lng"] is None)


def missing_channels(reply: object) -> set[str]:
    """The channels that a reply to `capabilities` says the agent lacks."""
    offered = reply.get("capabilities") if isinstance(reply, dict) else None
    if not isinstance(offered, dict):
        return set()
    needs = dict.fromkeys(SENSORS, "sensor") | {LOCATION: LOCATION, "barometer": "barometer"}
    return {channel for channel, capability in needs.items() if not offered.get(capability)}
