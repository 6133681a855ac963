"""Adds a reader's values to a trace, without what loggers write in place of a value that they lack."""

from collections.abc import Sequence

import numpy as np

from scproxy.errors import InputError
from scproxy.geo import distance
from scproxy.protocol.fields import DEFAULT_ACCURACY_M, LARGEST, LOCATION, LOCATION_FIELDS
from scproxy.text import count
from scproxy.timeline.samples import ACCURACY, ALTITUDE, BEARING, LAT, LNG, SATELLITES, SPEED, Bools, Floats
from scproxy.traces.cell_numbers import numbers
from scproxy.traces.trace import (
    ACCELEROMETER,
    ELLIPSOID,
    GEOID,
    GLIDE,
    GRAVITY,
    HOLD,
    NEW_LINE,
    NO_FIX,
    SEGMENT,
    VERTICAL_ACCURACY,
    Fixes,
    Rows,
    Trace,
    filled,
)

_METRES_PER_HDOP = 5
# Receivers write 99.99 for an unknown HDOP, and loggers -9999 for an unknown altitude.
_PLAUSIBLE_HDOP = 50
_LOWEST_ALTITUDE_M = -9000
_FAR_FROM_NULL_ISLAND_M = 200_000
# It leaves room for adding gravity, and for converting a unit.
_LARGEST_READING = LARGEST / 10
_EXAMPLE_CHARACTERS = 30


def read_column(trace: Trace, key: str, cells: Sequence[str], mark: str = ".") -> Floats:
    """The cells as numbers. Those that cannot be read are counted."""
    is_coordinate = key in ("lat", "lng")
    values, unreadable = numbers(cells, mark, angles=is_coordinate)
    if unreadable.any():
        example = cells[int(unreadable.argmax())].strip()[:_EXAMPLE_CHARACTERS]
        if is_coordinate and unreadable.sum() > np.isfinite(values).sum():
            raise InputError(f"most {key} values cannot be read, such as '{example}'; write them as signed degrees")
        trace.leave_out(unreadable.sum(), f"unreadable {key} value(s) (such as '{example}')")
    return values


def mark_invalid_positions(trace: Trace, fixes: Fixes, *, app_is_known: bool = False) -> None:
    """For an accuracy under Core Location's name, where a negative one means no fix. Elsewhere it means unknown."""
    accuracy = fixes["accuracy_m"]
    invalid = (accuracy < 0) & np.isfinite(fixes.get("lat", np.nan))
    accuracy_is_in_use = app_is_known or (accuracy >= 0).any()
    if invalid.any() and accuracy_is_in_use:
        trace.notices.append(f"{count(int(invalid.sum()), 'point')} with a negative accuracy: read as no fix")
        fixes[NO_FIX] = np.where(invalid, 1, fixes.get(NO_FIX, 0)).astype(float)


def add_fixes(trace: Trace, fixes: Fixes) -> None:
    """Set the trace's location channel. A row without a position is left out, unless it is marked NO_FIX."""
    values = _location_values(trace, fixes)
    lat, lng = values[:, LAT], values[:, LNG]
    no_fix = _marked(fixes, NO_FIX)
    if not trace.exported:
        no_fix |= _at_null_island(trace, lat, lng)
    placed = (np.abs(lat) <= 90) & (np.abs(lng) <= 180)
    missing = np.isnan(lat + lng)
    trace.leave_out((missing & ~no_fix).sum(), "point(s) without a position")
    trace.leave_out((~placed & ~missing & ~no_fix).sum(), "point(s) with a position out of range")
    if not (placed & ~no_fix).any():
        trace.leave_out(no_fix.sum(), "point(s) that the file marks as no fix")
        return

    _clear_unknown_values(trace, values)
    if not trace.exported:
        _estimate_accuracy(values[:, ACCURACY], hdop=_column(fixes, "hdop"))
    values[no_fix] = np.nan
    rows = Rows(
        fixes["time"],
        values,
        holds=_marked(fixes, HOLD),
        glides=_marked(fixes, GLIDE),
        segments=np.cumsum(_marked(fixes, SEGMENT), dtype=np.int32),
        lines=np.cumsum(_marked(fixes, NEW_LINE), dtype=np.int32),
    )
    trace.channels[LOCATION] = rows[placed | no_fix]


def add_readings(trace: Trace, channel: str, rows: Rows) -> None:
    """A row with no value at all is simply not a reading, as in a table that merges several sensors."""
    if not trace.exported:
        _clear_early_readings(trace, channel, rows.values)
    whole = np.asarray((np.abs(rows.values) <= _LARGEST_READING).all(axis=1))
    empty = np.isnan(rows.values).all(axis=1)
    trace.leave_out((~whole & ~empty).sum(), f"incomplete {channel} reading(s)")
    if whole.any():
        trace.channels[channel] = rows[whole]


def _column(fixes: Fixes, key: str) -> Floats:
    return fixes[key] if key in fixes else np.full(len(fixes["time"]), np.nan)


def _marked(fixes: Fixes, mark: str) -> Bools:
    return np.asarray(_column(fixes, mark) == 1)


def _location_values(trace: Trace, fixes: Fixes) -> Floats:
    values = np.column_stack([_column(fixes, key) for key in LOCATION_FIELDS])
    if ELLIPSOID in fixes:
        values[:, ALTITUDE] = _above_sea_level(trace, values[:, ALTITUDE], fixes[ELLIPSOID], _column(fixes, GEOID))
    if VERTICAL_ACCURACY in fixes:
        _clear_invalid_altitudes(trace, values[:, ALTITUDE], fixes[VERTICAL_ACCURACY])
    values[np.abs(values) > LARGEST] = np.nan
    lng = values[:, LNG]
    lng[(lng > 180) & (lng <= 360)] -= 360
    return values


def _above_sea_level(trace: Trace, altitude: Floats, ellipsoid: Floats, geoid: Floats) -> Floats:
    """The altitudes, with those that are missing worked out from the height above the ellipsoid."""
    ellipsoid = np.where(ellipsoid < _LOWEST_ALTITUDE_M, np.nan, ellipsoid)
    geoid = filled(np.where(np.isnan(geoid), ellipsoid - altitude, geoid))
    missing = np.isnan(altitude)
    if np.isnan(geoid).all() and (missing & ~np.isnan(ellipsoid)).any():
        trace.notices.append(
            "the altitudes are above the ellipsoid, and the file gives no geoid height; "
            "they are unchanged, and may be up to about 100 m from the height above sea level"
        )
    worked_out = np.where(np.isnan(geoid), ellipsoid, (ellipsoid - geoid).round(6))
    return np.where(missing, worked_out, altitude)


def _clear_invalid_altitudes(trace: Trace, altitude: Floats, accuracy: Floats) -> None:
    """iOS marks one with a negative accuracy."""
    invalid = (accuracy < 0) & ~np.isnan(altitude)
    if (accuracy[invalid] % 1).any():  # A mark is a whole number. These are measured, as a `vert_acc` may be.
        return
    # Other loggers write that beside every altitude that they measure, for an accuracy that they do not know.
    only_means_unknown = not (accuracy > 0).any() and len(np.unique(altitude[invalid])) > 1
    if only_means_unknown:
        invalid &= altitude == 0
        trace.notices.append("no vertical accuracy is positive, but the altitudes vary, and so are taken as measured")
    trace.leave_out(invalid.sum(), "altitude(s) with a negative vertical accuracy")
    altitude[invalid] = np.nan


def _at_null_island(trace: Trace, lat: Floats, lng: Floats) -> Bools:
    """Loggers write 0, 0 for no fix. It is a real place only for a track that passes near it."""
    at_zero = np.asarray((lat == 0) & (lng == 0))
    if at_zero.sum() > 1 and at_zero.all():
        trace.notices.append("every point is at 0, 0, which loggers write when they have no fix")
    elsewhere = ~at_zero & (np.abs(lat) <= 90) & ~np.isnan(lng)
    if not at_zero.any() or not elsewhere.any():
        return np.zeros_like(at_zero)
    if distance(0, 0, lat[elsewhere], lng[elsewhere]).min() < _FAR_FROM_NULL_ISLAND_M:
        return np.zeros_like(at_zero)
    trace.notices.append(f"{at_zero.sum():,} of the points are at 0, 0, which was read as no fix")
    return at_zero


def _clear_unknown_values(trace: Trace, values: Floats) -> None:
    for column in (ACCURACY, SATELLITES, SPEED):
        values[values[:, column] < 0, column] = np.nan
    values[:, SATELLITES] = values[:, SATELLITES].round()
    if not trace.exported:
        values[values[:, ALTITUDE] < _LOWEST_ALTITUDE_M, ALTITUDE] = np.nan

    bearings = values[:, BEARING]
    negative = (bearings < 0) & (bearings >= -180)
    if (bearings[negative] != -1).any():  # Then this file counts from -180, and -1 does not mean unknown.
        bearings[negative] += 360
    trace.leave_out((bearings > 360).sum(), "bearing(s) of over 360°")
    bearings[(bearings < 0) | (bearings > 360)] = np.nan


def _estimate_accuracy(accuracy: Floats, hdop: Floats) -> None:
    """Fill in the accuracies that are missing or 0."""
    is_plausible = (hdop > 0) & (hdop < _PLAUSIBLE_HDOP)
    estimate = np.where(is_plausible, (hdop * _METRES_PER_HDOP).round(6), DEFAULT_ACCURACY_M)
    np.copyto(accuracy, estimate, where=~(accuracy > 0))


def _clear_early_readings(trace: Trace, channel: str, values: Floats) -> None:
    """Apps write zeros until the first reading comes, or until the sensor is calibrated."""
    if channel == "barometer":
        values[values <= 0] = np.nan
    elif channel in (ACCELEROMETER, GRAVITY, "magnetometer"):
        zeros = ~values.any(axis=1)
        trace.leave_out(zeros.sum(), f"{channel} reading(s) of 0, 0, 0")
        values[zeros] = np.nan
