"""The fixes in a table, without their times."""

import re

import numpy as np

from scproxy.text import shorten
from scproxy.timeline.samples import Bools
from scproxy.traces.cell_numbers import numbers
from scproxy.traces.cleaning import mark_invalid_positions, read_column
from scproxy.traces.tables.column_values import ColumnValues
from scproxy.traces.tables.headers import INVERTED, holds_positions
from scproxy.traces.tables.point_cells import is_point, split_position
from scproxy.traces.tables.units import factor_of
from scproxy.traces.tables.vocabulary import fold
from scproxy.traces.trace import ACCELEROMETER, ELLIPSOID, FIX_COLUMNS, GEOID, NO_FIX, VERTICAL_ACCURACY, Fixes, Trace

_WORDS_FOR_NO_FIX = ("0", "00", "none", "nofix", "no", "n", "false", "f", "v", "void", "invalid")
_APPLE_ACCURACY = re.compile("h(or|oriz|orizontal)?acc")
# Among a header's words, so that it is not found in `grav_acc` or in `vertical_acceleration`.
_VERTICAL_ACCURACY = re.compile(r"(\b(gps|gnss)?(v|vert|alt)|vertical|altitude) ?acc(uracy|\b)|accuracy ?vert|^vac$")
_LONGITUDE_FIRST = re.compile("(lng|lon|long|longitude)(and)?lat")
_FROM_EAST = re.compile(r"from.?east|(?<![\d.])0\W{0,4}(is |at )?east|(?<![a-z])enu(?![a-z])", re.IGNORECASE)
# The share of positions that must have the shape DDMM.MMMM, for all to be read so.
_PACKED_SHARE = 0.9
# Larger numbers are more likely degrees times a million or ten million than metres on a grid.
_LARGEST_GRID_M = 1e7
_LARGEST_E6 = 180e6


def read_fixes(columns: ColumnValues, trace: Trace) -> Fixes:
    """Empty if the table has no positions."""
    if not holds_positions(columns.layout):
        return {}
    fixes = {} if columns.has("lat", "lng") else _from_one_cell(columns, trace)
    heights = (ELLIPSOID, GEOID) if columns.has(ELLIPSOID) else ()
    for field in (*FIX_COLUMNS, *heights):
        if columns.has(field):
            fixes[field] = columns.numbers(field)
    fixes |= _vertical_accuracy(columns)
    _bring_to_degrees(fixes, columns, trace)
    _apply_side(fixes, columns, "lat", side_field="north_south", negative="s")
    _apply_side(fixes, columns, "lng", side_field="east_west", negative="w")
    if _counts_from_east(columns):
        fixes["bearing_deg"] = (90 - fixes["bearing_deg"]) % 360
    fixes[NO_FIX] = _stated_as_no_fix(columns).astype(float)
    if _APPLE_ACCURACY.search(fold(columns.header("accuracy_m"))):
        mark_invalid_positions(trace, fixes, app_is_known=bool(columns.app.name))
    return fixes


def _from_one_cell(columns: ColumnValues, trace: Trace) -> Fixes:
    column = columns.layout["lat_lng"]
    trace.columns["lat_lng"] = columns.table.option("lat_lng", column.position)
    cells = columns.text("lat_lng")
    parts = [split_position(cell) for cell in cells]
    if None in parts:
        example = shorten(cells[parts.index(None)].strip())
        trace.leave_out(parts.count(None), f"position(s) with several commas in one cell (such as '{example}')")
    positions = [each or ("", "", "") for each in parts]
    are_bare_numbers = not any(map(is_point, columns.table.sample(column.position)))
    is_exchanged = column.inverted or (are_bare_numbers and _LONGITUDE_FIRST.search(fold(columns.header("lat_lng"))))
    fields = ("lng", "lat", "altitude_m") if is_exchanged else ("lat", "lng", "altitude_m")
    return {field: read_column(trace, field, [each[index] for each in positions]) for index, field in enumerate(fields)}


def _vertical_accuracy(columns: ColumnValues) -> Fixes:
    """Only its sign counts, so its unit does not matter, and it stays among the columns that were not read."""
    for position, header in enumerate(columns.table.meanings.each):
        is_acceleration = factor_of(ACCELEROMETER, header.unit_for(ACCELEROMETER))
        if _VERTICAL_ACCURACY.search(" ".join(header.words)) and not is_acceleration:
            return {VERTICAL_ACCURACY: numbers(columns.table.cells(position), columns.decimal_mark).values}
    return {}


def _bring_to_degrees(fixes: Fixes, columns: ColumnValues, trace: Trace) -> None:
    """Where most positions are out of range. Only NMEA's packed degrees and minutes show what they are."""
    lat, lng = np.abs(fixes["lat"]), np.abs(fixes["lng"])
    positions = (lat > 0).sum()
    out_of_range = ((lat > 90) | (lng > 360)).sum()
    if out_of_range <= positions / 2:
        return
    # Smaller numbers are more likely exchanged than within a few degrees of 0, 0.
    is_large = lat + lng > 360
    has_degrees = (lat <= 9000) & (lng <= 18_000)
    has_minutes = (lat % 100 < 60) & (lng % 100 < 60)
    packed = is_large & has_degrees & has_minutes
    if packed.sum() < _PACKED_SHARE * positions:
        advice = _advice_on_positions(columns, size=float(np.nanmedian(np.fmax(lat, lng))))
        trace.notices.append(f"the positions are not in degrees, or lat and lng are exchanged; {advice}")
        return
    for field, size in (("lat", lat[packed]), ("lng", lng[packed])):
        degrees = size // 100 + size % 100 / 60
        fixes[field][packed] = np.copysign(degrees, fixes[field][packed]).round(9)
    trace.notices.append("the positions were read as degrees and minutes (DDMM.MMMM)")


def _advice_on_positions(columns: ColumnValues, size: float) -> str:
    option = columns.table.option
    in_one_cell = not columns.has("lat", "lng")
    if size > 180 and (in_one_cell or size <= _LARGEST_GRID_M):
        return "export them in WGS 84 degrees, or name the columns that hold degrees with --column"
    if in_one_cell:
        column = columns.layout["lat_lng"]
        return f"pass {option('lat_lng', column.position, '' if column.inverted else INVERTED)}"
    lat, lng = columns.layout["lat"].position, columns.layout["lng"].position
    if size <= 180:
        return f"pass {option('lng', lat)} {option('lat', lng)}"
    if size > _LARGEST_E6:
        return f"pass {option('lat', lat, 'E7')} {option('lng', lng, 'E7')}"
    return f"pass {option('lat', lat, 'UNIT')} {option('lng', lng, 'UNIT')}, where UNIT is E6 or E7"


def _apply_side(fixes: Fixes, columns: ColumnValues, field: str, *, side_field: str, negative: str) -> None:
    if columns.has(side_field):
        rows = np.array([cell.strip().lower().startswith(negative) for cell in columns.text(side_field)], bool)
        fixes[field][rows] = -np.abs(fixes[field][rows])


def _counts_from_east(columns: ColumnValues) -> bool:
    if not columns.has("bearing_deg"):
        return False
    return bool(_FROM_EAST.search(columns.header("bearing_deg") + columns.layout["bearing_deg"].unit))


def _stated_as_no_fix(columns: ColumnValues) -> Bools:
    if not columns.has("fix"):
        return np.zeros(len(columns.table), bool)
    cells = columns.text("fix")
    words = columns.app.no_fix or _WORDS_FOR_NO_FIX
    void = {cell for cell in set(cells) if fold(cell) in words}
    return np.array([cell in void for cell in cells], bool)
