"""Turns the browser's reports of console calls and uncaught errors into entries of the app's log."""

import re

from scproxy.bridges.chrome.devtools import Json
from scproxy.recording.app_log import LONGEST_TEXT, Level, LogEntry
from scproxy.text import shorten, unicode_text

# By the console's method, as the browser names it. Any other is a plain "log".
_LEVELS: dict[str, Level] = {
    "debug": "debug",
    "info": "info",
    "warning": "warning",
    "error": "error",
    "assert": "error",
}
_PRINT_NOTHING = ("endGroup", "clear")
_PLACEHOLDER = re.compile("%[sdifoOc]")
_STYLE_PLACEHOLDER = "%c"
_LONGEST_ORIGIN = 200


def console_entry(call: Json) -> LogEntry | None:
    if call["type"] in _PRINT_NOTHING:
        return None
    return LogEntry(
        level=_LEVELS.get(call["type"], "log"),
        text=_storable(_formatted(call["args"]), LONGEST_TEXT),
        origin=_origin(call),
    )


def uncaught_entry(thrown: Json) -> LogEntry:
    details = thrown["exceptionDetails"]
    text = _text(details["exception"]) if "exception" in details else details["text"]
    return LogEntry(level="uncaught", text=_storable(text, LONGEST_TEXT), origin=_origin(details))


def _storable(text: str, longest: int) -> str:
    return unicode_text(shorten(text, longest))


def _formatted(arguments: list[Json]) -> str:
    """As a console shows them: the first may have placeholders for the next."""
    texts = [_text(argument) for argument in arguments]
    if not arguments or arguments[0]["type"] != "string":
        return " ".join(texts)
    template, *rest = texts

    def fill(placeholder: re.Match[str]) -> str:
        if not rest:
            return placeholder[0]
        value = rest.pop(0)
        return "" if placeholder[0] == _STYLE_PLACEHOLDER else value

    filled = _PLACEHOLDER.sub(fill, template)
    return " ".join([filled, *rest])


def _text(value: Json) -> str:
    """The browser gives an object's first few properties, and an error's stack, of which the first line is kept."""
    if value["type"] == "string":
        return str(value["value"])
    if value.get("subtype") == "error":
        return str(value["description"]).partition("\n    at ")[0]
    if value.get("subtype") in (None, "array") and "preview" in value:
        return _preview_text(value["preview"])
    if "description" in value:
        return str(value["description"])
    return str(value.get("subtype") or value.get("value", value["type"])).lower()  # Such as null, true or undefined.


def _preview_text(preview: Json) -> str:
    is_array = preview.get("subtype") == "array"
    parts = []
    for part in preview["properties"]:
        value = part.get("value", part["type"])
        parts.append(value if is_array else f"{part['name']}: {value}")
    if preview["overflow"]:
        parts.append("...")
    inside = ", ".join(parts)
    return f"[{inside}]" if is_array else f"{{{inside}}}"


def _origin(details: Json) -> str:
    """The innermost script that has an address, which ours has not. A query may hold a secret."""
    frames = [*details.get("stackTrace", {}).get("callFrames", ()), details]
    for frame in frames:
        if frame.get("url"):
            address = re.split("[?#]", frame["url"])[0]
            return f"{_storable(address, _LONGEST_ORIGIN)}:{frame['lineNumber'] + 1}"
    return ""
