"""The shape of a scenario file, and the check of it. Its fields and ranges come from the protocol's table.

The schemas are given to pydantic's core directly, which loads in a fraction of the time that its models take.
"""

import math
from collections.abc import Mapping
from typing import Any

from pydantic_core import SchemaValidator, ValidationError
from pydantic_core import core_schema as core

from scproxy.checking import explain, place
from scproxy.protocol.fields import LOCATION, LOCATION_FIELDS, SENSORS, Field, channel_fields
from scproxy.text import likely_meant
from scproxy.timeline.samples import DEFAULT_TICKS_MS, MAX_DURATION_S

VERSION = "1.0"
MOST_PROBLEMS = 100
# Stands for a number that a keyframe leaves out. No file can hold it, as every range is finite.
OMITTED = math.inf


def _number(field: Field) -> core.CoreSchema:
    whole = 1 if field.integer else None
    return core.float_schema(ge=field.low, le=field.high, multiple_of=whole, strict=True, allow_inf_nan=False)


def _object(fields: Mapping[str, core.CoreSchema], *, required: tuple[str, ...] = ()) -> core.CoreSchema:
    marked = {key: core.typed_dict_field(schema, required=key in required) for key, schema in fields.items()}
    return core.typed_dict_schema(marked, extra_behavior="forbid")


def _vector(axes: list[Field]) -> core.CoreSchema:
    return core.list_schema(_number(axes[0]), min_length=len(axes), max_length=len(axes))


_TEXT = core.str_schema(strict=True)
_SECONDS = _number(Field("s", 0, MAX_DURATION_S))
_LOCATION = {key: core.nullable_schema(_number(field)) for key, field in LOCATION_FIELDS.items()}
_SENSORS = {sensor: _vector(channel_fields(sensor)) for sensor in SENSORS}
_STATE = {LOCATION: core.nullable_schema(_object(_LOCATION))} | _SENSORS
_TICKS = dict.fromkeys(DEFAULT_TICKS_MS, _number(Field("ms", 1, MAX_DURATION_S * 1000)))
_BASELINE = _STATE | {"update_intervals_ms": _object(_TICKS)}
_KEYFRAME = {"at_s": _SECONDS, **_STATE, "note": core.nullable_schema(_TEXT)}
_SCENARIO = {
    **dict.fromkeys(("$schema", "name", "description"), _TEXT),
    "version": core.any_schema(),
    "duration_s": _SECONDS,
    "tags": core.list_schema(_TEXT),
    "baseline": _object(_BASELINE),
    "timeline": core.list_schema(_object(_KEYFRAME, required=("at_s",))),
    "expect": core.any_schema(),
}
_DOCUMENT = _object(_SCENARIO, required=("duration_s", "baseline"))
_DOCUMENT_VALIDATOR = SchemaValidator(_DOCUMENT)
_KEYFRAMES_VALIDATOR = SchemaValidator(_SCENARIO["timeline"])
# By the key that holds them.
_KNOWN_KEYS: dict[str, Mapping[str, Any]] = {
    "": _SCENARIO,
    "baseline": _BASELINE,
    "timeline": _KEYFRAME,
    LOCATION: _LOCATION,
}


def scenario_schema() -> dict[str, Any]:
    """The same shape as a JSON Schema."""
    from pydantic.json_schema import GenerateJsonSchema

    return {"title": "Scenario", **GenerateJsonSchema().generate(_DOCUMENT)}


class ShapeCheck:
    """Collects what is wrong with the parts of one scenario."""

    def __init__(self) -> None:
        self.errors: list[str] = []
        # One for each unknown key, however often it appears.
        self.warnings: dict[tuple[str, ...], str] = {}

    def fit(self, value: Any, *, first_keyframe: int | None = None) -> Any:
        """The document, or a batch of its keyframes, with only the known keys. None once there are errors."""
        validator = _DOCUMENT_VALIDATOR if first_keyframe is None else _KEYFRAMES_VALIDATOR
        try:
            return validator.validate_python(value)
        except ValidationError as found:
            for error in found.errors(include_url=False):
                path = error["loc"]
                if first_keyframe is not None:
                    path = ("timeline", first_keyframe + int(path[0]), *path[1:])
                if error["type"] in ("extra_forbidden", "invalid_key"):
                    self._unknown_key((*path[:-1], str(path[-1])))
                else:
                    self.errors.append(f"{place(path)}: {explain(error)}")
        return None if self.errors else validator.validate_python(value, extra="ignore")

    def _unknown_key(self, path: tuple[str | int, ...]) -> None:
        """It is an error only when it looks like a slip, since we know only a part of the format."""
        keys = ("", *(part for part in path if isinstance(part, str)))
        holder, key = keys[-2:]
        if keys in self.warnings:
            return
        if guess := likely_meant(key, _KNOWN_KEYS.get(holder, _TICKS)):
            self.errors.append(f"{place(path)}: unknown key; did you mean '{guess}'?")
        elif key in _LOCATION:
            self.errors.append(f"{place(path)}: belongs inside 'location'")
        elif key in _BASELINE:
            self.errors.append(f"{place(path)}: belongs directly inside 'baseline', or a keyframe if it is a value")
        elif len(self.warnings) < MOST_PROBLEMS:
            self.warnings[keys] = f"{place(path)}: unknown key, ignored"
