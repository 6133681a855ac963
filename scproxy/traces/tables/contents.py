"""Adds the fixes, readings and notes of one table to a trace."""

import numpy as np

from scproxy.protocol.fields import LOCATION
from scproxy.text import count
from scproxy.timeline.samples import Floats, Indices, Note
from scproxy.traces.cleaning import add_fixes, add_readings
from scproxy.traces.tables.column_fixes import read_fixes
from scproxy.traces.tables.column_times import read_times
from scproxy.traces.tables.column_values import ColumnValues
from scproxy.traces.tables.lines import timed_line_starts, untimed_lines
from scproxy.traces.tables.repeats import fresh_fixes
from scproxy.traces.tables.trips import trips_are_out_of_order
from scproxy.traces.tables.vocabulary import SENSOR_FIELDS
from scproxy.traces.trace import GLIDE, HOLD, NEW_LINE, NO_FIX, PUT_IN_ORDER, Fixes, Rows, Trace
from scproxy.traces.unit_check import convert_readings

# What a spreadsheet would take for the start of a formula. An apostrophe before it keeps it text.
FORMULA_STARTS = ("=", "+", "-", "@", "'")
# In our own `gap_after` column: the run begins or ends at this row.
START_MARK = "start"
END_MARK = "end"


def add_contents(trace: Trace, columns: ColumnValues) -> None:
    if columns.has("gap"):
        trace.exported = True
    if columns.app.apple_signs:
        trace.signs_known = True
    fixes = read_fixes(columns, trace)
    places = np.column_stack([fixes["lat"], fixes["lng"]]) if fixes else None
    t = read_times(columns, trace, places)
    if places is not None and np.isnan(t).all():
        order, starts = untimed_lines(trace, columns.table, columns.spare(), places)
        fixes[NEW_LINE] = starts.astype(float)
    else:
        order = _row_order(trace, columns, t, places)
        if places is not None:
            fixes[NEW_LINE] = timed_line_starts(columns.table, columns.spare(), t, places).astype(float)

    # Only our own exports have these marks.
    gaps = columns.text("gap") if columns.has("gap") else []
    if fixes:
        fixes["time"] = t
        _add_location(trace, fixes, order, gaps, beside_sensors=bool(columns.sensors))
    del fixes, places  # The sensors of a large table need the memory.
    _add_sensors(trace, columns, t, order, gaps)
    if columns.has("note"):
        _add_notes(trace, columns.text("note"), t)
    if gaps:
        trace.exact_start = float(t[0]) if START_MARK in gaps[0].split() else None
        trace.ends = float(t[-1]) if END_MARK in gaps[-1].split() else None


def _row_order(trace: Trace, columns: ColumnValues, t: Floats, places: Floats | None) -> Indices:
    if not trace.exported and trips_are_out_of_order(columns.table, columns.spare(), t, places):
        trace.notices.append(PUT_IN_ORDER)
        return np.argsort(t, kind="stable")
    return np.arange(len(t))


def _add_location(trace: Trace, fixes: Fixes, order: Indices, gaps: list[str], *, beside_sensors: bool) -> None:
    if beside_sensors or gaps:  # Then a row without coordinates is just another sensor's row.
        has_coordinates = ~np.isnan(fixes["lat"]) | ~np.isnan(fixes["lng"])
        about_location = has_coordinates | (fixes[NO_FIX] == 1)
        order = order[about_location[order]]
    if gaps:
        for mark in (HOLD, GLIDE):
            fixes[mark] = np.array([f"{mark}:{LOCATION}" in cell for cell in gaps], float)
    else:
        order = _without_repeats(trace, fixes, order, beside_sensors=beside_sensors)
    for key in fixes:
        fixes[key] = fixes[key][order]
    add_fixes(trace, fixes)


def _without_repeats(trace: Trace, fixes: Fixes, order: Indices, *, beside_sensors: bool) -> Indices:
    places = np.column_stack([fixes[key][order] for key in ("lat", "lng", NO_FIX)])
    fresh = order[fresh_fixes(fixes["time"][order], places, beside_sensors=beside_sensors)]
    if len(fresh) < len(order):
        real_fixes = count(len(fresh), "fix", "fixes")
        trace.notices.append(f"{len(order):,} rows repeat their positions, and give {real_fixes}")
    return fresh


def _add_sensors(trace: Trace, columns: ColumnValues, t: Floats, order: Indices, gaps: list[str]) -> None:
    for channel, fields in SENSOR_FIELDS.items():
        present = [field for field in fields if columns.has(field)]
        if present == fields:
            rows = Rows.unmarked(t, columns.readings(channel))
            if gaps:
                rows.holds[:] = [f"{HOLD}:{channel}" in cell for cell in gaps]
            add_readings(trace, channel, rows[order])
        elif len(present) > 1:
            trace.notices.append(f"the {channel} has only {len(present)} of its 3 columns, and was left out")
    convert_readings(trace, columns.sensors)


def _add_notes(trace: Trace, cells: list[str], t: Floats) -> None:
    for row, text in enumerate(cells):
        if not text.strip():
            continue
        is_guarded = text.startswith("'") and text[1:].startswith(FORMULA_STARTS)
        trace.notes.append(Note(float(t[row]), text[1:] if is_guarded else text))
