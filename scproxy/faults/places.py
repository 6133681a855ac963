"""Takes the places out of a plan, for an output that must not tell where its source really was."""

from typing import Any

LEFT_OUT = "left out"
_COORDINATES = ("position", "lat", "lng")


def without_places(stated: Any) -> Any:
    """A copy of the faults as a header states them, with each area and each forced coordinate left out."""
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
    if key == "value":
        return mapping.get("target") in _COORDINATES
    return key in _COORDINATES and not isinstance(value, dict)
