"""Positions that JSON holds as bare numbers, as in `"path": [[48.1, 11.5], ...]`. Nothing names their latitude."""

from typing import Any, NamedTuple

import numpy as np

from scproxy.traces.cell_numbers import numbers
from scproxy.traces.json_values import as_text
from scproxy.traces.tables.vocabulary import fold
from scproxy.traces.text_columns import TextColumns
from scproxy.traces.times import unix_unit

# Beside the coordinates there may be an altitude and a time.
MOST_NUMBERS = 4
# Two rows are more likely the corners of a box.
_FEWEST_ROWS = 3
_LATITUDE_FIRST = ("latlng", "latlon")
_LONGITUDE_FIRST = ("lnglat", "lonlat", "longlat")
# What GeoJSON calls them, whose order is longitude first.
_GEOJSON_NAMES = ("coordinates", "linestring")


class PairColumns(NamedTuple):
    lat: int
    lng: int
    # Whether their values or their name settle the order. If not, it is GeoJSON's.
    is_certain: bool = True


def has_geojson_name(name: str) -> bool:
    return fold(name).endswith(_GEOJSON_NAMES)


def pair_as_row(item: list[Any], name: str) -> dict[str, str] | None:
    """A short list of numbers, with headers such as `path.1` and `path.2`. None for any other list."""
    if not 2 <= len(item) <= MOST_NUMBERS or isinstance(item[0], dict | list):
        return None
    return {f"{name}.{number}": as_text(value) for number, value in enumerate(item, start=1)}


def pair_columns(name: str, text: TextColumns) -> PairColumns | None:
    """The columns of such rows that hold the coordinates, if their values could be any."""
    if len(text) < _FEWEST_ROWS and not has_geojson_name(name):
        return None
    keys = text.names()
    if len(keys) < 2:
        return None
    starts_with_time = unix_unit(numbers(text.sample(keys[0])[:1]).values.sum())
    first = 1 if starts_with_time else 0
    second = first + 1
    if second >= len(keys):
        return None
    sizes = np.abs([numbers(text.column(keys[position])).values for position in (first, second)])
    has_fractions = (sizes % 1 > 0).any()
    first_size, second_size = np.fmax.reduce(sizes, axis=1)
    if not has_fractions or not (first_size <= 180 and second_size <= 180) or min(first_size, second_size) > 90:
        return None

    if first_size > 90:
        return PairColumns(lat=second, lng=first)
    if second_size > 90 or any(word in fold(name) for word in _LATITUDE_FIRST):
        return PairColumns(lat=first, lng=second)
    if any(word in fold(name) for word in _LONGITUDE_FIRST):
        return PairColumns(lat=second, lng=first)
    return PairColumns(lat=second, lng=first, is_certain=False)
