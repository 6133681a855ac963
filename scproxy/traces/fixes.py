"""Columns of location data from any format, brought to the protocol's fields and ranges."""

from collections.abc import Mapping, Sequence

import numpy as np

from scproxy.errors import InputError
from scproxy.geo import distance
from scproxy.protocol.fields import LARGEST, LOCATION, LOCATION_FIELDS
from scproxy.timeline.samples import (
    ACCURACY,
    ALTITUDE,
    BEARING,
    DEFAULT_ACCURACY_M,
    LAT,
    LNG,
    SATELLITES,
    SPEED,
    Bools,
    Floats,
)
from scproxy.traces.cells import numbers
from scproxy.traces.raw import GLIDE, HOLD, Rows, Trace
from scproxy.traces.times import parse_one_time, parse_times

# The columns that a reader may supply.
FIX_COLUMNS = (*LOCATION_FIELDS, "hdop")
METRES_PER_HDOP = 5
_PLAUSIBLE_HDOP = 50
_LOWEST_ALTITUDE_M = -9000
_FAR_FROM_NULL_ISLAND_M = 200_000

# One point of a track as text, keyed by FIX_COLUMNS and by `time`, `gap` and `no_fix`.
Point = dict[str, str]


def add_fixes(
    trace: Trace,
    t: Floats,
    columns: Mapping[str, Floats],
    *,
    no_fix: Bools | None = None,
    gaps: Sequence[str] | None = None,
) -> None:
    """Set the trace's location channel. A row without a position is left out, unless it states `no_fix`."""
    absent = np.full(len(t), np.nan)
    values = np.column_stack([columns.get(key, absent) for key in LOCATION_FIELDS])
    values[np.abs(values) > LARGEST] = np.nan
    lat, lng = values[:, LAT], values[:, LNG]
    lng[(lng > 180) & (lng <= 360)] -= 360
    no_fix = (np.zeros(len(t), bool) if no_fix is None else no_fix) | _at_null_island(lat, lng, trace)
    placed = (np.abs(lat) <= 90) & (np.abs(lng) <= 180)
    missing = np.isnan(lat + lng)
    trace.left_out["point without a position"] += int((missing & ~no_fix).sum())
    trace.left_out["point with a position out of range"] += int((~placed & ~missing & ~no_fix).sum())

    _clear_sentinels(values)
    hdop = columns.get("hdop", absent)
    estimate = np.where((hdop > 0) & (hdop < _PLAUSIBLE_HDOP), (hdop * METRES_PER_HDOP).round(6), DEFAULT_ACCURACY_M)
    values[:, ACCURACY] = np.where(np.isnan(values[:, ACCURACY]), estimate, values[:, ACCURACY])
    values[no_fix] = np.nan
    rows = Rows.unmarked(t, values)
    if gaps:
        rows.holds, rows.glides = (np.array([gap == mark for gap in gaps]) for mark in (HOLD, GLIDE))
    if (placed & ~no_fix).any():
        trace.channels[LOCATION] = rows[placed | no_fix]
    else:
        trace.left_out["point that the file marks as no fix"] += int(no_fix.sum())


def add_points(trace: Trace, points: list[Point]) -> None:
    """The same, for formats that hold their points as text."""
    present = {key for point in points for key in point}
    cells = {key: [point.get(key, "") for point in points] for key in {"time", "gap", "no_fix", *present}}
    columns = {key: read_column(trace, key, cells[key]) for key in FIX_COLUMNS if key in present}
    no_fix = np.array([bool(cell) for cell in cells["no_fix"]], bool)
    add_fixes(trace, parse_times(cells["time"], trace.notices), columns, no_fix=no_fix, gaps=cells["gap"])


def apply_bounds(trace: Trace, points: list[Point], bounds: Mapping[str, str]) -> None:
    """Take what `export.bounds` wrote."""
    trace.exact_start, trace.ends = (
        parse_one_time(bounds[key]) if key in bounds else None for key in ("starts_at", "ends_at")
    )
    if "first_lost_at" in bounds:
        points.insert(0, {"time": bounds["first_lost_at"], "no_fix": "yes"})


def pick_track(lines: list[Point], markers: list[Point]) -> list[Point]:
    """A few timed points beside a line only mark its ends. Many, beside an untimed one, are the track."""
    timed = [point for point in markers if point.get("time")]
    if not lines:
        return timed if len(timed) > 1 else markers
    return timed if len(timed) > max(2, len(lines) / 2) and not any(point.get("time") for point in lines) else lines


def read_column(trace: Trace, key: str, cells: Sequence[str], mark: str = ".") -> Floats:
    values, unreadable = numbers(cells, mark, angles=key in ("lat", "lng"))
    if unreadable.any():
        first = cells[int(unreadable.argmax())].strip()[:30]
        if key in ("lat", "lng") and unreadable.sum() > np.isfinite(values).sum():
            raise InputError(f"most {key} values cannot be read, such as '{first}'; write them as signed degrees")
        trace.left_out[f"unreadable {key} value (such as '{first}')"] += int(unreadable.sum())
    return values


def _clear_sentinels(values: Floats) -> None:
    for column in (ACCURACY, SATELLITES, SPEED):
        values[values[:, column] < 0, column] = np.nan
    values[:, SATELLITES] = values[:, SATELLITES].round()
    values[values[:, ALTITUDE] < _LOWEST_ALTITUDE_M, ALTITUDE] = np.nan
    bearings = values[:, BEARING]
    negative = (bearings < 0) & (bearings >= -180)
    if (bearings[negative] != -1).any():  # Then this file counts from -180, and -1 is no sentinel.
        bearings[negative] += 360
    bearings[(bearings < 0) | (bearings > 360)] = np.nan


def _at_null_island(lat: Floats, lng: Floats, trace: Trace) -> Bools:
    """Loggers write 0, 0 for no fix. It is a real place only for a track that passes near it."""
    zero = np.asarray((lat == 0) & (lng == 0))
    if zero.sum() > 1 and zero.all():
        trace.notices.append("every point is at 0, 0, which loggers write when they have no fix")
    others = ~zero & (np.abs(lat) <= 90) & ~np.isnan(lng)
    if not (zero.any() and others.any()) or distance(0, 0, lat[others], lng[others]).min() < _FAR_FROM_NULL_ISLAND_M:
        return np.zeros_like(zero)
    trace.notices.append(f"{zero.sum():,} of the points are at 0, 0, which was read as no fix")
    return zero
