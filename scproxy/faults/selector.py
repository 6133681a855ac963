"""The targets of faults: which numbers each name selects, and how to change them while the command stays valid."""

import re
from collections.abc import Callable, Iterable, Sequence
from math import hypot
from operator import add
from typing import Annotated, Any

from pydantic import BeforeValidator

from scproxy.geo import displace
from scproxy.protocol.fields import (
    CHANNELS,
    COMMANDS,
    LARGEST,
    LOCATION,
    LOCATION_FIELDS,
    SENSORS,
    Field,
    Message,
    channel_fields,
)
from scproxy.text import count, unknown_choice
from scproxy.timeline.options import WIRE_KEYS

POSITION = "position"
_ATTRIBUTE = re.compile(r"#attr\((.*)\)")

# The channels behind each name. None stands for every line that is not an injection.
CHANNEL_GROUPS: dict[str, tuple[str | None, ...]] = {channel: (channel,) for channel in CHANNELS}
CHANNEL_GROUPS |= {POSITION: (LOCATION,), "sensors": tuple(SENSORS), "all": (*CHANNELS, None)}
# The targets that stand for several fields of a fix.
_KEY_GROUPS = {POSITION: ["lat", "lng"], LOCATION: list(LOCATION_FIELDS)}


def _one_of(names: Iterable[str]) -> BeforeValidator:
    choices = list(names)

    def check(given: Any) -> str:
        if not isinstance(given, str):
            raise ValueError(f'must be one of {", ".join(choices)}; in YAML, "#attr(...)" needs its quotes')
        name = given.strip().lower()
        if match := _ATTRIBUTE.fullmatch(name):
            name = match[1].strip()
        name = WIRE_KEYS.get(name, name)
        if name not in choices:
            raise ValueError(unknown_choice("target", given, choices))
        return name

    return BeforeValidator(check)


_MEASURES = [POSITION, *(key for key in LOCATION_FIELDS if key not in ("lat", "lng")), *SENSORS]
# Things that can be moved by an amount. A position moves in metres, so lat and lng are not among them.
MeasureName = Annotated[str, _one_of(_MEASURES)]
ValueName = Annotated[str, _one_of([*_MEASURES, "lat", "lng"])]
ValueOrFixName = Annotated[str, _one_of([LOCATION, *_MEASURES, "lat", "lng"])]
ChannelsName = Annotated[str, _one_of(CHANNEL_GROUPS)]
ChannelsOrCommandName = Annotated[str, _one_of(dict.fromkeys([*CHANNEL_GROUPS, *COMMANDS]))]


class Selector:
    """Some of the numbers in one channel's commands. Changes return a new message."""

    def __init__(self, name: str) -> None:
        # Adds an amount to each number; for a position, metres north and east.
        self.shift: Callable[[Message, Sequence[float]], Message]
        if name in SENSORS:
            self.channel = name
            self.fields = channel_fields(name)
            self.shift = self._shift_reading
        else:
            self.channel = LOCATION
            self._keys = _KEY_GROUPS.get(name, [name])
            self.fields = [LOCATION_FIELDS[key] for key in self._keys]
            self.shift = shift_position if name == POSITION else self._shift_in_range

    def get(self, message: Message) -> list[Any]:
        if self.channel == LOCATION:
            return [message.get(key) for key in self._keys]
        values: list[Any] = message["values"]
        return values

    def put(self, message: Message, values: Sequence[float | None]) -> Message:
        """None leaves an optional field out."""
        if self.get(message) == values:
            return message
        if self.channel != LOCATION:
            return {**message, "values": values}
        changed = dict(message)
        for key, field, value in zip(self._keys, self.fields, values, strict=True):
            if value is None and not field.required:
                changed.pop(key, None)
            elif value is not None and field.integer:
                changed[key] = int(value)
            else:
                changed[key] = value
        return changed

    def _shift_reading(self, message: Message, amounts: Sequence[float]) -> Message:
        values = list(map(add, message["values"], amounts))
        if hypot(*values) > LARGEST:
            return self._shift_in_range(message, amounts)
        return message if values == message["values"] else {**message, "values": values}

    def _shift_in_range(self, message: Message, amounts: Sequence[float]) -> Message:
        values = self.get(message)
        if None in values or not any(amounts):
            return message
        moved = zip(self.fields, values, amounts, strict=True)
        return self.put(message, [keep_in_range(field, value + amount) for field, value, amount in moved])


def shift_position(message: Message, amounts: Sequence[float]) -> Message:
    north, east = amounts
    if not (north or east):
        return message
    changed = message.copy()
    changed["lat"], changed["lng"] = displace(message["lat"], message["lng"], north, east)
    return changed


def keep_in_range(field: Field, value: float) -> float:
    if field.circular:
        return (value - field.low) % 360 + field.low
    if field.integer:
        value = round(value)
    return min(max(value, field.low), field.high)


def one_per_number(name: str, value: Any) -> list[Any]:
    """A list with an entry for each of the target's numbers. A single value serves every sensor axis."""
    size = len(Selector(name).fields)
    if isinstance(value, list):
        values = value
    elif name in SENSORS:
        values = [value] * size
    else:
        values = [value]
    if len(values) != size:
        raise ValueError(f"value needs {count(size, 'number')} for {name}, not {len(values)}")
    return values
