"""The points of a planned route. A polyline does not say how it is encoded, so the reply's start and length do."""

import math
import re
from itertools import chain

import numpy as np
import polyline

from scproxy import geo
from scproxy.errors import InputError
from scproxy.motion.driving import check_place_count
from scproxy.routes.replies.planned import LineData, PlannedRoute, PolylineEncoding
from scproxy.text import length
from scproxy.timeline.samples import Floats, leg_distances
from scproxy.traces.line_choice import fits_stated_length

DAMAGED_LINE = "its encoded line is damaged; save the reply again, unchanged"
# In a polyline a number ends with a character from ? to ^, and has at most six others before it.
_DAMAGE = re.compile(r"[^?-~]|[_-~]{7}|[_-~]$")
_NOT_ENDING_A_NUMBER = bytes(range(ord("_"), ord("~") + 1))
_ZERO = "?"
_CENTIMETRES_PER_METRE = 100
# The most that a latitude, a longitude and an altitude can be.
_LARGEST = (90, 180, 100_000)
# A start that is this far off counts as much against an encoding as twice the length does.
_START_SLACK_M = 100


def point_count(line: LineData) -> int:
    """If each point has two numbers."""
    return _number_count(line) // 2 if isinstance(line, str) else len(line)


def decode(lines: list[LineData], route: PlannedRoute) -> list[Floats]:
    """For each line, rows of latitude, longitude and altitude. An altitude may be NaN."""
    check_place_count(sum(map(point_count, lines)))
    if all(isinstance(line, list) for line in lines):
        readings = [[_from_positions(line) for line in lines]]
    else:
        changes = [_changes(str(line)) for line in lines]
        readings = [
            [_from_changes(each, encoding) for each in changes]
            for encoding in route.encodings
            if all(len(each) % encoding.numbers_per_point == 0 for each in changes)
        ]
    readings = [reading for reading in readings if all(map(_is_on_the_earth, reading))]
    if not readings:
        raise InputError("its line is damaged, or not on the Earth; save the reply again, unchanged")
    best = min(readings, key=lambda reading: _misfit(reading, route))
    _check_length(_metres(best), stated=route.metres)
    return best


def _number_count(line: str) -> int:
    return len(line.encode().translate(None, _NOT_ENDING_A_NUMBER))


def _changes(line: str) -> Floats:
    """The numbers in a polyline. The library adds them up in pairs, and they may come in threes."""
    if _DAMAGE.search(line):
        raise InputError(DAMAGED_LINE)
    numbers = _number_count(line)
    if numbers % 2:
        line += _ZERO
    sums = np.fromiter(chain.from_iterable(polyline.decode(line, precision=0)), float)
    return np.diff(sums.reshape(-1, 2), axis=0, prepend=0).ravel()[:numbers]


def _from_changes(changes: Floats, encoding: PolylineEncoding) -> Floats:
    sums = changes.reshape(-1, encoding.numbers_per_point).cumsum(axis=0)
    return _with_altitudes(sums[:, :2] / encoding.units_per_degree, sums[:, 2:] / _CENTIMETRES_PER_METRE)


def _from_positions(line: LineData) -> Floats:
    positions = np.array(line, float)
    return _with_altitudes(positions[:, [1, 0]], positions[:, 2:])


def _with_altitudes(places: Floats, further_columns: Floats) -> Floats:
    altitudes = further_columns[:, 0] if further_columns.size else np.full(len(places), np.nan)
    return np.column_stack([places, altitudes])


def _is_on_the_earth(points: Floats) -> bool:
    return not (np.abs(points) > _LARGEST).any() and not np.isnan(points[:, :2]).any()


def _metres(lines: list[Floats]) -> float:
    return sum(float(leg_distances(points).sum()) for points in lines)


def _misfit(lines: list[Floats], route: PlannedRoute) -> float:
    misfit = 0.0
    if route.start:
        misfit += math.log1p(geo.distance(*route.start, *lines[0][0, :2]) / _START_SLACK_M)
    if route.metres:
        misfit += abs(math.log((_metres(lines) + 1) / (route.metres + 1)))
    elif _metres(lines):  # The 0 may only mean that no length is given, so any length is as far off as another.
        misfit += 1
    return misfit


def _check_length(metres: float, stated: float) -> None:
    if stated and not fits_stated_length(metres, stated):
        raise InputError(
            f"its line is {length(metres)} long, but the routing engine's reply says {length(stated)}; "
            "ask the engine for its full line, and save the reply unchanged"
        )
