"""CSV tables with any mix of location and sensor columns. GPSLogger's and our own are such tables."""

import re
from collections.abc import Mapping
from pathlib import PurePath

import numpy as np

from scproxy.errors import InputError
from scproxy.protocol.fields import LOCATION
from scproxy.timeline.samples import Floats, Note
from scproxy.traces.fixes import FIX_COLUMNS, add_fixes, read_column
from scproxy.traces.headers import chosen_fields
from scproxy.traces.raw import GLIDE, HOLD, Rows, Trace
from scproxy.traces.sensors import LINEAR, add_readings, include_gravity, infer_unit
from scproxy.traces.table import Table, describe_missing_header, read_table
from scproxy.traces.times import Hints, parse_times
from scproxy.traces.vocabulary import AXES, VECTORS, factor_of, fold

# What a spreadsheet would take for the start of a formula. An apostrophe before it keeps it text.
FORMULA_STARTS = ("=", "+", "-", "@", "'")
# In our own `gap_after` column: the run begins or ends at this row.
START_MARK, END_MARK = "start", "end"
_NO_FIX = frozenset({"0", "00", "none", "nofix", "no", "false", "v", "void", "invalid"})
_TIME_OF_DAY = re.compile(r"\s*\d{1,2}(:\d\d|\.\d\d\.\d\d)")
_UNIT_IN_CELL = re.compile(r"\s*[-+\d][\d.,]*\s*([^\d\s.,][^\d]*)")
# Brackets after these often hold a datum or a reference, such as (WGS84) or (true), and not a unit.
_ANGLES_AND_COUNTS = ("lat", "lng", "bearing_deg", "satellites", "hdop")


def read(text: str, file_name: str, chosen: Mapping[str, str]) -> Trace:
    tables = Tables(Trace(), chosen)
    if not tables.add(text, sensor_named(file_name)):
        raise InputError(describe_missing_header(text))
    return tables.finish()


def sensor_named(file_name: str) -> str | None:
    """The sensor that a file is named after, which is what its bare X, Y and Z columns hold."""
    stem = fold(PurePath(file_name).stem)
    if "withoutg" in stem or "linear" in stem:
        return LINEAR
    names = [(name, vector) for vector, names in VECTORS.items() for name in names.split() if len(name) > 2]
    return max(((len(name), vector) for name, vector in names if name in stem), default=(0, None))[1]


class Tables:
    """Adds the tables of one export to a trace."""

    def __init__(self, trace: Trace, chosen: Mapping[str, str]) -> None:
        self._trace, self._chosen = trace, chosen
        self._unmatched = chosen_fields(chosen)
        self._headers: list[str] = []

    def add(self, text: str, bare_sensor: str | None, also_chosen: Mapping[str, str] | None = None) -> bool:
        """False if the text holds no table that we know."""
        table = read_table(text, self._trace, {**self._chosen, **(also_chosen or {})}, bare_sensor)
        if table is None:
            return False
        self._headers += table.headers
        for field in (field for field, column in table.columns.items() if column.chosen):
            self._unmatched.pop(field, None)
        t = self._times(table)
        if "lat" in table.columns and "lng" in table.columns:
            self._add_location(table, t)
        self._add_sensors(table, t)
        for time, note in zip(t.tolist(), table.cells.get("note", ()), strict=False):
            if note.strip():
                guarded = note[0] == "'" and note[1:].startswith(FORMULA_STARTS)
                self._trace.notes.append(Note(time, note[1:] if guarded else note))
        if gaps := table.cells.get("gap"):
            self._trace.exact_start = float(t[0]) if START_MARK in gaps[0].split() else None
            self._trace.ends = float(t[-1]) if END_MARK in gaps[-1].split() else None
        return True

    def finish(self) -> Trace:
        for header in self._unmatched.values():
            raise InputError(f"--column: there is no header '{header}'; the headers are {', '.join(self._headers)}")
        include_gravity(self._trace)
        return self._trace

    def _times(self, table: Table) -> Floats:
        if "time" not in table.columns:
            self._trace.time_advice = "name its column with --column time=HEADER, or "
            return np.full(len(next(iter(table.cells.values()))), np.nan)
        column, cells, dates = table.columns["time"], table.cells["time"], table.cells.get("date")
        dates = dates if table.columns.get("date") != column else None
        if dates and any(map(_TIME_OF_DAY.match, cells[:20])):
            cells = [f"{date} {time}" if time else "" for date, time in zip(dates, cells, strict=True)]
        factor = factor_of("time", column.unit)
        hints = Hints(factor, "" if factor else column.unit, table.mark, bool(dates), _has_sensors(table))
        return parse_times(cells, self._trace.notices, hints)

    def _values(self, table: Table, key: str) -> Floats:
        """In the protocol's unit. A column in an unknown unit is left out, since any guess could be far off."""
        cells, unit = table.cells[key], table.columns[key].unit
        written = _UNIT_IN_CELL.fullmatch(next(filter(None, cells), ""))
        if written and key not in _ANGLES_AND_COUNTS and factor_of(key, written[1]):
            unit = written[1].strip()
            cells = [cell.strip().removesuffix(unit) for cell in cells]
        factor = factor_of(key, unit)
        if factor is None and fold(unit) and key not in _ANGLES_AND_COUNTS:
            header = table.headers[table.columns[key].position].strip()
            self._trace.notices.append(f"the column '{header}' was left out, because its unit is unknown for {key}")
            return np.full(len(cells), np.nan)
        values = read_column(self._trace, key, cells, table.mark)
        return values if factor is None or factor == 1 else values * factor

    def _add_location(self, table: Table, t: Floats) -> None:
        columns = {key: self._values(table, key) for key in FIX_COLUMNS if key in table.columns}
        for key, side, negative in (("lat", "north_south", "s"), ("lng", "east_west", "w")):
            if side in table.cells:
                flipped = np.array([cell.strip().lower().startswith(negative) for cell in table.cells[side]], bool)
                columns[key][flipped] = -np.abs(columns[key][flipped])
        no_fix = np.zeros(len(t), bool)
        if "fix" in table.cells:
            void = {cell for cell in set(table.cells["fix"]) if fold(cell) in _NO_FIX}
            no_fix[:] = [cell in void for cell in table.cells["fix"]]
        # In a table that merges several sensors, a row without coordinates is just another sensor's row.
        merged = _has_sensors(table) or "gap" in table.columns
        rows = ~(np.isnan(columns["lat"]) & np.isnan(columns["lng"])) | no_fix | (not merged)
        gaps = (cell for cell, kept in zip(table.cells.get("gap", ()), rows.tolist(), strict=False) if kept)
        marks = [next((mark for mark in (HOLD, GLIDE) if f"{mark}:{LOCATION}" in cell), "") for cell in gaps]
        kept = {key: column[rows] for key, column in columns.items()}
        add_fixes(self._trace, t[rows], kept, no_fix=no_fix[rows], gaps=marks)

    def _add_sensors(self, table: Table, t: Floats) -> None:
        groups = {vector: [f"{vector}_{axis}" for axis in AXES] for vector in VECTORS} | {"barometer": ["barometer"]}
        for channel, keys in groups.items():
            present = [key for key in keys if key in table.columns]
            if present == keys:
                rows = Rows.unmarked(t, np.column_stack([self._values(table, key) for key in keys]))
                if "gap" in table.cells:
                    rows.holds[:] = [f"{HOLD}:{channel}" in cell for cell in table.cells["gap"]]
                add_readings(self._trace, channel, rows)
                if not fold(table.columns[keys[0]].unit):
                    infer_unit(self._trace, channel)
            elif present:
                self._trace.notices.append(f"the {channel} has only {len(present)} of its 3 columns, and was left out")


def _has_sensors(table: Table) -> bool:
    return any(key.endswith("_x") or key == "barometer" for key in table.columns)
