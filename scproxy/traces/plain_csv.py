"""One CSV table with any mix of location and sensor columns. GPSLogger's and our own are such tables."""

from collections.abc import Mapping
from pathlib import PurePath

import numpy as np

from scproxy.errors import InputError
from scproxy.protocol.fields import LOCATION
from scproxy.timeline.samples import Floats, Note
from scproxy.traces.fixes import FIX_COLUMNS, add_fixes, read_column
from scproxy.traces.headers import AXES, VECTORS, fold
from scproxy.traces.raw import GLIDE, HOLD, Rows, Trace
from scproxy.traces.sensors import add_readings, include_gravity, infer_unit
from scproxy.traces.table import Table, describe_missing_header, read_table
from scproxy.traces.times import parse_times

# What a spreadsheet would take for the start of a formula. An apostrophe before it keeps it text.
FORMULA_STARTS = ("=", "+", "-", "@", "'")
END_MARK = "end"
_NO_FIX = frozenset({"0", "00", "none", "nofix", "no", "false", "v", "void", "invalid"})


def read(text: str, file_name: str, chosen: Mapping[str, str]) -> Trace:
    trace = Trace()
    if not add_table(trace, text, chosen, sensor_named(file_name)):
        raise InputError(describe_missing_header(text))
    include_gravity(trace)
    return trace


def sensor_named(file_name: str) -> str | None:
    """The sensor that a file is named after, which is what its bare X, Y and Z columns hold."""
    stem = fold(PurePath(file_name).stem).removesuffix("withg")
    if "withoutg" in stem:
        stem = "linearacceleration"
    names = [(name, vector) for vector, names in VECTORS.items() for name in names.split() if len(name) > 2]
    return max(((len(name), vector) for name, vector in names if name in stem), default=(0, None))[1]


def add_table(trace: Trace, text: str, chosen: Mapping[str, str], bare_sensor: str | None) -> Table | None:
    table = read_table(text, trace, chosen, bare_sensor)
    if table is None:
        return None
    if missing := [
        header for header in chosen.values() if not any(fold(header) in fold(name) for name in table.headers)
    ]:
        raise InputError(f"--column: there is no header '{missing[0]}'; the headers are {', '.join(table.headers)}")
    t = _times(trace, table)
    gaps = table.cells.get("gap")
    if "lat" in table.columns and "lng" in table.columns:
        _add_location(trace, table, t, gaps)
    groups = {vector: [f"{vector}_{axis}" for axis in AXES] for vector in VECTORS} | {"barometer": ["barometer"]}
    for channel, keys in groups.items():
        present = [key for key in keys if key in table.columns]
        if present == keys:
            rows = Rows.unmarked(t, np.column_stack([_values(trace, table, key) for key in keys]))
            if gaps:
                rows.holds = np.array([f"{HOLD}:{channel}" in cell for cell in gaps])
            add_readings(trace, channel, rows)
            if table.columns[keys[0]].factor is None:
                infer_unit(trace, channel)
        elif present:
            trace.notices.append(f"the {channel} has only {len(present)} of its 3 columns, and was left out")
    for time, note in zip(t.tolist(), table.cells.get("note", ()), strict=False):
        if note.strip():
            trace.notes.append(Note(time, note[1:] if note[0] == "'" and note[1:].startswith(FORMULA_STARTS) else note))
    if gaps and gaps[-1].endswith(END_MARK):
        trace.ends = float(t[-1])
    return table


def _times(trace: Trace, table: Table) -> Floats:
    length = len(next(iter(table.cells.values())))
    if "time" not in table.columns:
        return np.full(length, np.nan)
    cells, dates = table.cells["time"], table.cells.get("date")
    if dates and table.columns["date"] != table.columns["time"] and any(":" in cell[:3] for cell in cells[:20]):
        cells = [f"{date} {time}" if time else "" for date, time in zip(dates, cells, strict=True)]
    return parse_times(cells, trace.notices, unit=table.columns["time"].factor, mark=table.mark)


def _values(trace: Trace, table: Table, key: str) -> Floats:
    values, factor = read_column(trace, key, table.cells[key], table.mark), table.columns[key].factor
    return values if factor in (None, 1) else values * factor


def _add_location(trace: Trace, table: Table, t: Floats, gaps: list[str] | None) -> None:
    columns = {key: _values(trace, table, key) for key in FIX_COLUMNS if key in table.columns}
    no_fix = np.array([fold(cell) in _NO_FIX for cell in table.cells["fix"]] if "fix" in table.cells else False, bool)
    no_fix = np.broadcast_to(no_fix, len(t))
    # In a table that merges several sensors, a row without coordinates is just another sensor's row.
    merged = any(key.endswith("_x") or key in ("barometer", "gap") for key in table.columns)
    rows = ~(np.isnan(columns["lat"]) & np.isnan(columns["lng"])) | no_fix | (not merged)
    marks = [next((mark for mark in (HOLD, GLIDE) if f"{mark}:{LOCATION}" in cell), "") for cell in gaps or ()]
    marks = [mark for mark, kept in zip(marks, rows.tolist(), strict=False) if kept]
    add_fixes(trace, t[rows], {key: column[rows] for key, column in columns.items()}, no_fix=no_fix[rows], gaps=marks)
