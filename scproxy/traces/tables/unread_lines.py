"""Finds the lines that JSON holds in a form that is no table, so that its markers are not played in their place."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from scproxy.traces.tables.pairs import MOST_NUMBERS
from scproxy.traces.tables.point_cells import is_point
from scproxy.traces.tables.vocabulary import fold

# The first items of a list stand for all of them.
_ITEMS_LOOKED_AT = 50
_DEEPEST = 16
# The points of a line are closer together than this.
_NEAR_DEGREES = 0.1

# The keys under which a plain run of numbers is a line, or one axis of it.
_KEY_OF_A_LINE = re.compile(
    "(line|path|route|track|shape|geom|geometry|point|coordinate|coord|latlng|lat|latitude|lng|lon|longitude)s?$"
)
_DECIMAL = re.compile(r"\d\.\d")
# WKT, or text in which one mark parts the numbers of a place and another the places, as in `1.5,2.5;1.6,2.6`.
_PLACES_AS_TEXT = re.compile(
    r"""LINESTRING
      | \.\d++ (,\ ?-?[\d.]++){1,3}+ ([])],)? [\s;|(\[]++ -?\d++\.\d++,    # commas within a place
      | \.\d++ (\ -?[\d.]++){1,3}+ [,;|]\ ? -?\d++\.\d++\ -?\d            # spaces within a place
    """,
    re.VERBOSE,
)
# A number in a polyline ends with a character from ? to ^. Its first is large, and signs tell it from a word.
_POLYLINE = re.compile(r"(?=.*[?@\[-^`{-~])[_-~]{2,6}[?-^](?:;?[_-~]{0,6}[?-^]){3,}+")
_END_OF_A_NUMBER = re.compile("[?-^]")
# Other encodings, such as HERE's and a database's, show only by their key.
_KEY_OF_AN_ENCODED_LINE = re.compile(r"(polyline\d?|geom|geometry)s?$")
_ENCODED = re.compile(r"[\w;\\-]{20,}")
_CHARACTERS_PER_POINT = 6


def find_unread_lines(values: list[Any]) -> Counter[str]:
    """The key of each, as in `tours.polyline`, and about how many points it has."""
    lines: Counter[str] = Counter()
    for key, points in _lines_in(values, key="", depth=0):
        lines[key] += round(points)
    return +lines


def _lines_in(value: Any, key: str, depth: int) -> Iterator[tuple[str, float]]:
    if isinstance(value, str):
        yield key, _points_in_text(value, key)
    elif isinstance(value, dict) and depth < _DEEPEST:
        for inner_key, inner in value.items():
            yield from _lines_in(inner, f"{key}.{inner_key}" if key else inner_key, depth + 1)
    elif isinstance(value, list) and value and depth < _DEEPEST:
        items = value[:_ITEMS_LOOKED_AT]
        numbers = [item for item in items if isinstance(item, int | float)]
        if _is_a_run_of_coordinates(len(numbers), key) or _axes_take_turns(numbers):
            yield key, len(value) / 2
        parts = [";".join(items)] if all(isinstance(item, str) for item in items) else items
        for part in parts:
            for inner_key, points in _lines_in(part, key, depth + 1):
                yield inner_key, points * len(value) / len(items)


def _points_in_text(text: str, key: str) -> float:
    decimals = len(_DECIMAL.findall(text))
    if _PLACES_AS_TEXT.search(text) or _is_a_run_of_coordinates(decimals, key):
        return decimals / 2
    if _POLYLINE.fullmatch(text):
        return len(_END_OF_A_NUMBER.findall(text)) / 2
    if _ENCODED.fullmatch(text) and _KEY_OF_AN_ENCODED_LINE.search(fold(key)) and not is_point(text):
        return len(text) / _CHARACTERS_PER_POINT
    return 0


def _is_a_run_of_coordinates(numbers: int, key: str) -> bool:
    return numbers > MOST_NUMBERS and bool(_KEY_OF_A_LINE.search(fold(key)))


def _axes_take_turns(numbers: list[float]) -> bool:
    """As in `[48.1, 11.5, 48.101, 11.5, ...]`, under any key."""
    if len(numbers) <= MOST_NUMBERS or not all(0 < abs(number) <= 180 for number in numbers):
        return False
    steps = [abs(after - before) for before, after in zip(numbers, numbers[2:], strict=False)]
    return 0 < max(steps) < _NEAR_DEGREES < abs(numbers[0] - numbers[1])
