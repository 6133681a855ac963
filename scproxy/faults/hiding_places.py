"""Takes the places out of a plan, for an output that must not tell where its source really was."""

import re
from typing import Any

LEFT_OUT = "left out"
# In any spelling of a target, such as "LAT" or "#attr(lat)".
_COORDINATE = re.compile(r"\b(position|lat|lng)\b", re.IGNORECASE)


def without_places(stated: Any) -> Any:
    """A copy of the faults as a header states them, without their areas, forced coordinates and descriptions."""
    if isinstance(stated, list):
        return [without_places(item) for item in stated]
    if not isinstance(stated, dict):
        return stated
    copy = {key: without_places(value) for key, value in stated.items()}
    for key in copy:
        if _holds_a_place(stated, key):
            copy[key] = LEFT_OUT
    return copy


def _holds_a_place(mapping: dict[str, Any], key: str) -> bool:
    value = mapping[key]
    if key == "within":  # An entry may have that name too.
        return isinstance(value, dict) and ("lat" in value or "polygon" in value)
    if key == "description":
        return isinstance(value, str)
    if key == "value":
        return bool(_COORDINATE.search(str(mapping.get("target"))))
    return bool(_COORDINATE.search(key)) and not isinstance(value, dict)
