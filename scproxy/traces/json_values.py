"""JSON as loggers write it: one document, or one value a line, perhaps after a prefix such as a time and a topic."""

import json
import re
from typing import Any

from scproxy.errors import InputError

# JSON is held whole, and its memory follows the number of keys and values more closely than its size.
MAX_JSON_ITEMS = 16_000_000
_LINES_LOOKED_AT = 20
# JSON can spell one half of a surrogate pair alone, which no file or terminal could then hold.
_HALF_A_CHARACTER = re.compile(
    r"""\\u[dD](?:
        [89abAB]\w\w (?!\\u[dD][c-fC-F])            # a first half without a second
      | (?<!\\u[dD][89abAB]..\\u.) [c-fC-F]\w\w     # a second half without a first
    )""",
    re.VERBOSE,
)
# A prefix with at most one comma, which tells it from a row of CSV, and then an object.
_PREFIXED_OBJECT = re.compile(r'\[?[^\s{\["][^{",;]{0,200},?[^{",;]{0,200}\{\s*".*\}\s*$')
_PREFIX = re.compile(
    r'^\[?(?P<time>[-\d/]{5,10}[ T][\d:.,]+(?:Z|[-+][\d:]+)?)?[^{\n]*(?:(?P<brace>\{)(?=[ \t]*")|.*)', re.MULTILINE
)
_BETWEEN_VALUES = re.compile(r"[\s,\0]*")
_DECODER = json.JSONDecoder()


def check_size(data: bytes) -> None:
    items = sum(data.count(mark) for mark in b",:[{")
    if items > MAX_JSON_ITEMS:
        raise InputError(f"it has more than the limit of {MAX_JSON_ITEMS:,} JSON keys and values; split it")


def has_prefixed_lines(head: str) -> bool:
    """Whether the lines of a text that begins so are JSON objects after a prefix."""
    lines = [line for line in head.splitlines() if line.strip() and not line.startswith(("#", "-"))]
    prefixed = [bool(_PREFIXED_OBJECT.match(line)) for line in lines[:_LINES_LOOKED_AT]]
    return sum(prefixed) > len(prefixed) / 2 and prefixed[0]


def parse(text: str, *, prefixed: bool) -> list[Any]:
    """The values in a text. None stands for a last line that was cut short."""
    text = _HALF_A_CHARACTER.sub(r"\\ufffd", text)
    if prefixed:
        text = _PREFIX.sub(_in_place_of_prefix, text)
    values: list[Any] = []
    start = _next_value(text, 0)
    while start < len(text):
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            in_last_line = text.find("\n", start) < 0
            if values and in_last_line:
                return [*values, None]
            raise InputError(f"line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}") from None
        except (RecursionError, ValueError):
            raise InputError("its JSON is nested too deep, or has a number that is too long") from None
        values.append(value)
        start = _next_value(text, end)
    return values


def as_text(value: Any) -> str:
    """A value as a table's cell. It is empty for anything but a number, a string or a truth value."""
    if isinstance(value, str):
        return value.replace("\0", "")
    if value is None or isinstance(value, (dict, list)):  # A union would be built anew for each cell.
        return ""
    return str(value)


def _next_value(text: str, position: int) -> int:
    between = _BETWEEN_VALUES.match(text, position)
    return between.end() if between else position


def _in_place_of_prefix(prefix: re.Match[str]) -> str:
    """The time before an object becomes a key of it. A line without an object becomes empty."""
    if not prefix["brace"]:
        return ""
    if prefix["time"]:
        return f'{{"logged": "{prefix["time"]}",'
    return "{"
