"""The reply of a routing engine that we do not know, where it comes to be read as any other JSON.

Most of its lists hold the places of turns and stops. The way between those is not straight, so they are never played.
"""

import re
from collections.abc import Iterable

import numpy as np

from scproxy.errors import InputError
from scproxy.timeline.samples import Floats, leg_distances
from scproxy.traces.cell_numbers import numbers
from scproxy.traces.line_choice import fits_stated_length
from scproxy.traces.tables.table import Table
from scproxy.traces.tables.vocabulary import fold
from scproxy.traces.times import unix_unit
from scproxy.units import METRES_PER_FOOT, METRES_PER_MILE

# The lists that a route is made of, and the keys in them that a log of fixes does not have.
_PART_OF_A_ROUTE = re.compile("(legs?|steps|man(oe|e)uvers?|instructions|sections|itinerar(y|ies)(items)?|edges)$")
_KEY_OF_A_PART = re.compile("dist|length|duration|shape|geometry|polyline")
_LENGTH_KEY = re.compile("dist|length")
# The names that engines give to the line itself.
_LINE_OF_A_ROUTE = re.compile("(?<!way)(?<!matched)(points|paths?|shape|coordinates|geometry|line|linestring)$")
# The units that a length may be in.
_METRES_PER_UNIT = (1, 1000, METRES_PER_MILE, METRES_PER_FOOT)
_WAY_OUT = (
    "it looks like a routing engine's reply that scproxy cannot follow; save its line as GPX or as a "
    "GeoJSON LineString, and give that a pace, such as --ground-speed 50km/h"
)


def is_a_reply(tables: list[Table]) -> bool:
    parts = [table for table in tables if _PART_OF_A_ROUTE.search(fold(table.name))]
    return any(_KEY_OF_A_PART.search(fold(header)) for table in parts for header in table.headers)


def times_are_durations(table: Table, position: int) -> bool:
    """Whether it lists the parts of a route, and that column says how long each takes."""
    if not _PART_OF_A_ROUTE.search(fold(table.name)):
        return False
    seconds = numbers(table.cells(position)).values
    are_moments = np.isnan(seconds).all() or unix_unit(float(seconds[0])) or (np.diff(seconds) > 0).all()
    return not are_moments


def is_named_as_a_line(table: Table) -> bool:
    return bool(_LINE_OF_A_ROUTE.search(fold(table.name)))


def lines_among(tables: Iterable[Table]) -> list[Table]:
    lines = [table for table in tables if is_named_as_a_line(table)]
    if not lines:
        raise InputError(_WAY_OUT)
    return lines


def check_length(fixes: Floats, tables: list[Table]) -> None:
    """Refuse a line that fits none of the lengths in the reply, in any unit."""
    stated = []
    for table in tables:
        for position, header in enumerate(table.headers):
            if _LENGTH_KEY.search(fold(header)):
                stated.append(np.nansum(numbers(table.cells(position)).values))
    metres = float(np.nansum(leg_distances(fixes)))
    candidates = [length * unit for length in stated if length for unit in _METRES_PER_UNIT]
    if candidates and not any(fits_stated_length(metres, candidate) for candidate in candidates):
        raise InputError(_WAY_OUT)
