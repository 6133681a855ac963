"""What makes a command valid. The simulated agent, lint, faults and conversion all ask here."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import orjson

from scproxy.protocol.fields import (
    CLOCK,
    COMMANDS,
    FRAME_RATE,
    LARGEST,
    LOCATION,
    LOCATION_FIELDS,
    RESERVED,
    SENSOR_ACCURACY,
    SENSORS,
    UNIX_MS,
    Field,
    Message,
)
from scproxy.text import shorten

Rule = Literal[
    "not-an-object",
    "missing-field",
    "unknown-command",
    "unknown-sensor",
    "wrong-type",
    "out-of-range",
    "vector-length",
]


class Problem(NamedTuple):
    rule: Rule
    field: str
    message: str


_ABSENT: Any = object()


def find_problems(message: Any) -> list[Problem]:
    """Every reason an agent has to refuse a parsed line. Unknown fields are not one."""
    if type(message) is not dict:
        return [Problem("not-an-object", "", f"a command must be a JSON object, not {_show(message)}")]
    command = message.get("cmd", _ABSENT)
    if command == "sensor":
        return [*_number_problems(message, {"accuracy": SENSOR_ACCURACY}), *_sensor_problems(message)]
    if command == LOCATION:
        return list(_number_problems(message, LOCATION_FIELDS))
    if type(command) is not str:
        return [_missing_or_mistyped("cmd", command, "a string")]
    if command not in COMMANDS:
        return [unknown_command(command)]
    if command == CLOCK:
        return list(_clock_problems(message))
    if command in RESERVED:
        items = message.get(RESERVED[command], _ABSENT)
        if items is not None and type(items) is not list:
            return [_missing_or_mistyped(RESERVED[command], items, "a list or null")]
    return []


def unknown_command(name: str) -> Problem:
    return Problem("unknown-command", "cmd", f"unknown command: {shorten(name)}")


def _number_problems(message: Message, fields: dict[str, Field]) -> Iterator[Problem]:
    for name, field in fields.items():
        value = message.get(name, _ABSENT)
        no_value = None if field.required else _ABSENT
        if value is no_value:
            continue
        if not _is_number(value, whole=field.integer):
            yield _missing_or_mistyped(name, value, _type_of(field))
        elif not field.low <= value <= field.high:
            yield _out_of_range(name, value, field.low, field.high)


def _is_number(value: Any, *, whole: bool = False) -> bool:
    if type(value) is float:
        return value.is_integer() or not whole
    return type(value) is int


def _type_of(field: Field) -> str:
    if field.integer:
        return "an integer"
    return "a number or null" if field.required else "a number"


def _sensor_problems(message: Message) -> Iterator[Problem]:
    sensor = message.get("type", _ABSENT)
    axes = None
    if type(sensor) is not str:
        yield _missing_or_mistyped("type", sensor, "a string")
    elif sensor not in SENSORS:
        yield Problem("unknown-sensor", "type", f"unknown sensor type: {shorten(sensor)}")
    else:
        axes = SENSORS[sensor].axes

    values = message.get("values", _ABSENT)
    if type(values) is not list or not {int, float}.issuperset(map(type, values)):
        yield _missing_or_mistyped("values", values, "a list of numbers")
    elif too_large := [value for value in values if not -LARGEST <= value <= LARGEST]:
        yield _out_of_range("values", too_large[0], -LARGEST, LARGEST)
    elif axes is not None and len(values) != axes:
        yield Problem("vector-length", "values", f"values must have length {axes} for {sensor}, not {len(values)}")


def _clock_problems(message: Message) -> Iterator[Problem]:
    unix_ms = message.get("unix_ms", _ABSENT)
    if not _is_number(unix_ms):
        yield _missing_or_mistyped("unix_ms", unix_ms, "a number")
    elif not UNIX_MS.low <= unix_ms <= UNIX_MS.high:
        yield Problem("out-of-range", "unix_ms", f"unix_ms must be from 1970 to 9999, not {unix_ms}")
    running = message.get("running", False)
    if type(running) is not bool:
        yield _missing_or_mistyped("running", running, "a boolean")
    yield from _number_problems(message, {"frame_rate": FRAME_RATE})


def _missing_or_mistyped(name: str, value: Any, expected: str) -> Problem:
    if value is _ABSENT:
        return Problem("missing-field", name, f"missing field: {name}")
    return Problem("wrong-type", name, f"{name} must be {expected}, not {_show(value)}")


def _out_of_range(name: str, value: float, low: float, high: float) -> Problem:
    allowed = f"at least {low:g}" if high == LARGEST and value < low else f"from {low:g} to {high:g}"
    return Problem("out-of-range", name, f"{name} must be {allowed}, not {value}")


def _show(value: Any) -> str:
    try:
        return shorten(orjson.dumps(value).decode(), 40)
    except orjson.JSONEncodeError:
        return f"a {type(value).__name__}"
