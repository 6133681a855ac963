"""Words for what is wrong in a scenario or a plan, and where."""

from collections.abc import Iterable

from pydantic_core import ErrorDetails

from scproxy.text import shorten

_EXPECTED = {
    "dict_type": "must be a mapping of keys to values",
    "model_type": "must be a mapping of keys to values",
    "list_type": "must be a list",
    "float_type": "must be a number",
    "int_type": "must be a whole number",
    "multiple_of": "must be a whole number",
    "string_type": "must be text",
    "bool_type": "must be true or false",
    "finite_number": "must be a finite number",
}


def place(path: Iterable[str | int]) -> str:
    """Where a value is in its document, such as `timeline[3].location.lat`."""
    parts = (f"[{part}]" if isinstance(part, int) else f".{shorten(part)}" for part in path)
    return "".join(parts).removeprefix(".") or "the top level"


def explain(error: ErrorDetails) -> str:
    """One of pydantic's findings, in our words."""
    kind = error["type"]
    context = error.get("ctx", {})
    given = error["input"]
    if kind == "missing":
        return "is required"
    if kind == "value_error":
        return str(context["error"])
    if kind in ("too_short", "too_long"):
        wanted = context.get("min_length", context.get("max_length"))
        return f"must have length {wanted}, not {len(given)}"
    expected = _EXPECTED.get(kind) or error["msg"].replace("Input should", "must")
    return f"{expected}, not {describe(given)}"


def describe(value: object) -> str:
    """A value as its author wrote it, or its kind where it may be long."""
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list):
        return "a list"
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    return shorten(repr(value), width=40)
