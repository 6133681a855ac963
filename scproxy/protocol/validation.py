"""What makes a command valid. The simulated agent, lint, faults and conversion all ask here."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import orjson

from scproxy.protocol.fields import (
    COMMANDS,
    LARGEST,
    LOCATION,
    LOCATION_FIELDS,
    RESERVED,
    SENSOR_ACCURACY,
    SENSORS,
    Field,
    Message,
)
from scproxy.text import shorten

Rule = Literal[
    "not-an-object", "missing-field", "unknown-command", "unknown-sensor", "wrong-type", "out-of-range",
    "vector-length",
]  # fmt: skip


class Problem(NamedTuple):
    rule: Rule
    field: str
    message: str


_NONE: Sequence[Problem] = ()
_ABSENT: Any = object()


def find_problems(message: Any) -> Sequence[Problem]:
    """Every reason an agent has to refuse a parsed line. Unknown fields are not one."""
    if type(message) is not dict:
        return [Problem("not-an-object", "", f"a command must be a JSON object, not {_show(message)}")]
    command = message.get("cmd", _ABSENT)
    if command == "sensor":
        return _sensor_problems(message)
    if command == LOCATION:
        return _number_problems(message, _LOCATION_RULES)
    if type(command) is not str:
        return [_missing_or_mistyped("cmd", command, "a string")]
    if command not in COMMANDS:
        return [Problem("unknown-command", "cmd", f"unknown command: {shorten(command)}")]
    if command in RESERVED:
        items = message.get(RESERVED[command], _ABSENT)
        if items is not None and type(items) is not list:
            return [_missing_or_mistyped(RESERVED[command], items, "a list or null")]
    return _NONE


def channel_of(message: Any) -> str | None:
    """The channel that a valid injection writes to; None for any other line."""
    if find_problems(message):
        return None
    command = message["cmd"]
    return message["type"] if command == "sensor" else command if command == LOCATION else None


# Plain tuples, because unpacking them is what keeps the common, valid case cheap.
_NumberRules = list[tuple[str, float, float, bool, bool]]


def _rules(fields: dict[str, Field]) -> _NumberRules:
    return [(name, field.low, field.high, field.required, field.integer) for name, field in fields.items()]


_LOCATION_RULES = _rules(LOCATION_FIELDS)
_ACCURACY_RULES = _rules({"accuracy": SENSOR_ACCURACY})
_AXES = {name: sensor.axes for name, sensor in SENSORS.items()}
_SMALLEST = -LARGEST


def _number_problems(message: Message, rules: _NumberRules) -> Sequence[Problem]:
    problems = _NONE
    for name, low, high, required, integer in rules:
        value = message.get(name, _ABSENT)
        kind = type(value)
        if kind is int or (kind is float and (not integer or value.is_integer())):
            if not low <= value <= high:
                problems = [*problems, _out_of_range(name, value, low, high)]
        elif value is not (None if required else _ABSENT):
            expected = "an integer" if integer else "a number or null" if required else "a number"
            problems = [*problems, _missing_or_mistyped(name, value, expected)]
    return problems


def _sensor_problems(message: Message) -> Sequence[Problem]:
    problems = _number_problems(message, _ACCURACY_RULES) if "accuracy" in message else _NONE
    sensor, values = message.get("type", _ABSENT), message.get("values", _ABSENT)
    axes = None
    if type(sensor) is not str:
        problems = [*problems, _missing_or_mistyped("type", sensor, "a string")]
    elif (axes := _AXES.get(sensor)) is None:
        problems = [*problems, Problem("unknown-sensor", "type", f"unknown sensor type: {shorten(sensor)}")]
    if type(values) is not list:
        return [*problems, _missing_or_mistyped("values", values, "a list of numbers")]
    for value in values:
        if type(value) is not float and type(value) is not int:
            return [*problems, _missing_or_mistyped("values", values, "a list of numbers")]
        if not _SMALLEST <= value <= LARGEST:
            return [*problems, _out_of_range("values", value, _SMALLEST, LARGEST)]
    if axes and len(values) != axes:
        wrong_length = f"values must have length {axes} for {sensor}, not {len(values)}"
        return [*problems, Problem("vector-length", "values", wrong_length)]
    return problems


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
