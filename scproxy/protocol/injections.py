"""Commands as typed values, built from the field table.

Every value has a `channel`, which is None unless it is a valid injection. A fix has the location fields, with NaN for
an absent one. A reading has `values` and `accuracy`. This module only says whether a command is valid, and says it
quickly; `validation` says why one is not.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Union

import msgspec

from scproxy.protocol.fields import (
    CLOCK,
    COMMANDS,
    FRAME_RATE,
    LOCATION,
    LOCATION_FIELDS,
    SENSOR_ACCURACY,
    SENSORS,
    UNIX_MS,
    Field,
)
from scproxy.protocol.lines import parse

DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_AXES = {name: sensor.axes for name, sensor in SENSORS.items()}


class Other(msgspec.Struct):
    """Stands for a line that is invalid, or a reserved command."""

    channel: ClassVar[None] = None


class Clock(msgspec.Struct, gc=False):
    """A valid `clock` command."""

    channel: ClassVar[None] = None


def _number_type(field: Field) -> Any:
    """The msgspec type of a field's values."""
    step = 1 if field.integer else None
    limits = msgspec.Meta(ge=field.low, le=field.high, multiple_of=step, description=field.unit or None)
    return Annotated[float, limits]


def _check_length(reading: Any) -> None:
    if len(reading.values) != _AXES[reading.channel]:
        raise ValueError("wrong length")


def _fix_fields() -> list[Any]:
    required = [(key, _number_type(field) | None) for key, field in LOCATION_FIELDS.items() if field.required]
    optional = [(key, _number_type(field), math.nan) for key, field in LOCATION_FIELDS.items() if not field.required]
    return [*required, *optional]


def _reading_fields() -> list[Any]:
    return [
        ("channel", Literal[tuple(SENSORS)], msgspec.field(name="type")),
        ("values", tuple[_number_type(Field("")), ...]),  # type: ignore[misc]
        ("accuracy", _number_type(SENSOR_ACCURACY), SENSOR_ACCURACY.high),
    ]


def _clock_fields() -> list[Any]:
    return [
        ("unix_ms", _number_type(UNIX_MS)),
        ("running", bool, False),
        ("frame_rate", _number_type(FRAME_RATE), math.nan),
    ]


def _commands(*, known_keys_only: bool) -> Any:
    """The union of a struct for each command, but the reserved ones."""

    def struct(command: str, fields: list[Any], **settings: Any) -> type:
        return msgspec.defstruct(
            command, fields, tag_field="cmd", tag=command, forbid_unknown_fields=known_keys_only, gc=False, **settings
        )

    fix = struct(LOCATION, _fix_fields(), namespace={"channel": LOCATION})
    reading = struct("sensor", _reading_fields(), namespace={"__post_init__": _check_length})
    clock = struct(CLOCK, _clock_fields(), bases=(Clock,))
    queries = [struct(command, [], namespace={"channel": None}) for command, keys in COMMANDS.items() if not keys]
    return Union[fix, reading, clock, *queries]


# A plain command has only the keys that the protocol knows.
PlainCommand: Any = _commands(known_keys_only=True)
ValidCommand: Any = _commands(known_keys_only=False)
OTHER = Other()
_decode_plain = msgspec.json.Decoder(PlainCommand).decode


class _Holder(msgspec.Struct):
    """msgspec keeps what it works out about a struct, but not about a bare union."""

    command: ValidCommand


def typed(message: Any) -> Any:
    """A parsed line as a typed value."""
    try:
        return msgspec.convert({"command": message}, _Holder).command
    except msgspec.ValidationError:
        return OTHER


def decode(lines: Sequence[bytes]) -> list[Any]:
    """Each line as a typed value."""
    try:
        return list(map(_decode_plain, lines))
    except DECODE_ERRORS:
        return [typed(parse(line)) for line in lines]
