"""Adds the tables of one export to a trace, and keeps account of all that it does not read."""

from dataclasses import replace

import numpy as np

from scproxy.errors import InputError
from scproxy.protocol.fields import LOCATION
from scproxy.text import count
from scproxy.timeline.samples import Floats, Indices, Note
from scproxy.traces.cleaning import add_fixes, add_readings
from scproxy.traces.line_choice import LINE
from scproxy.traces.phrases import listed, quoted, unread_notice
from scproxy.traces.tables.column_fixes import read_fixes
from scproxy.traces.tables.column_times import read_times
from scproxy.traces.tables.column_values import ColumnValues
from scproxy.traces.tables.from_csv import explain_unread, find_csv_table
from scproxy.traces.tables.headers import chosen_fields, holds_data, holds_positions, is_column_number
from scproxy.traces.tables.layout import choose_columns
from scproxy.traces.tables.repeats import fresh_fixes
from scproxy.traces.tables.table import Table
from scproxy.traces.tables.trips import line_starts, trips_are_out_of_order
from scproxy.traces.tables.vocabulary import SENSOR_FIELDS
from scproxy.traces.tables.where import TABLE, RowFilter
from scproxy.traces.trace import GLIDE, HOLD, NEW_LINE, NO_FIX, PUT_IN_ORDER, Fixes, Rows, Trace
from scproxy.traces.trace_file import TraceFile
from scproxy.traces.unit_check import convert_readings, include_gravity

# What a spreadsheet would take for the start of a formula. An apostrophe before it keeps it text.
FORMULA_STARTS = ("=", "+", "-", "@", "'")
# In our own `gap_after` column: the run begins or ends at this row.
START_MARK = "start"
END_MARK = "end"


class TableReader:
    def __init__(self, trace: Trace, *, several: bool = False) -> None:
        """`several` says that more than one table will be added."""
        # The files or lists that were passed over.
        self.unused: list[str] = []
        self._trace = trace
        self._options = trace.options
        self._several = several
        self._where = RowFilter(trace.options.where)
        self._unmatched_columns = chosen_fields(trace.options.columns)
        self._all_headers: list[str] = []
        self._unread_headers: list[str] = []
        # The name of the table that each channel came from.
        self._origins: dict[str, str] = {}
        if several and any(map(is_column_number, trace.options.columns.values())):
            raise InputError("--column: a number would mean another column in each of its tables; give the header")

    def add_file(self, file: TraceFile, bare_sensor: str | None) -> None:
        table = find_csv_table(file, self._trace, bare_sensor)
        if table is not None and self.add(table):
            return
        if not self._several:
            raise explain_unread(file)
        if file.head.strip():
            self.unused.append(file.name)

    def add(self, table: Table) -> bool:
        """False if the table has rows, but no columns of positions or readings."""
        self._all_headers += [header.strip() or str(number) for number, header in enumerate(table.headers, start=1)]
        table, looked_at = self._chosen_rows(table)
        is_track = len(table) > 0 and holds_positions(table.meanings.candidates(self._options.columns))
        if is_track:  # A second track is refused before any doubt about its columns.
            self._check_unclaimed(LOCATION, table)
            self._trace.has_line_column = bool(table.meanings.named(LINE))
        layout = choose_columns(table, self._options)
        for field, column in layout.items():
            if column.chosen:
                self._unmatched_columns.pop(field, None)
        if not self._several:
            self._check_options()
        if not len(table) or not holds_data(layout):
            if self._several and len(table.text):
                self.unused.append(table.name)
            return not len(table)

        before = dict(self._trace.channels)
        columns = ColumnValues(table, layout, self._trace)
        _add_contents(self._trace, columns)
        for channel, rows in self._trace.channels.items():
            if before.get(channel) is not rows:
                self._check_unclaimed(channel, table)
                self._origins[channel] = table.name
        self._note_unread(table, read=columns.read | looked_at)
        return True

    def finish(self) -> None:
        self._check_options()
        if self._where.has_line_column:
            self._trace.line_choice = None
        self._trace.notices += unread_notice(self._unread_headers)
        if self.unused:
            self._trace.notices.append(f"not used: {listed(self.unused)}")
        include_gravity(self._trace)

    def _chosen_rows(self, table: Table) -> tuple[Table, set[int]]:
        """The table with only the rows that --where and its app ask for, and the columns that these looked at."""
        rows, looked_at = self._where.apply(table)
        for header, value in table.meanings.app.only.items():
            positions = table.meanings.named(header)
            if positions:
                others = np.array([cell not in (value, "") for cell in table.cells(positions[0])], bool)
                self._trace.leave_out((rows & others).sum(), f"row(s) whose {header} is not {value}")
                rows &= ~others
                looked_at.add(positions[0])
        if not rows.all():
            table = replace(table, rows=rows)
        return table, looked_at

    def _check_options(self) -> None:
        """Refuse a --column or a --where that no table matched."""
        if not self._all_headers:
            return
        headers = f"the headers are {listed(self._all_headers, most=100)}"
        if self._unmatched_columns:
            raise InputError(f"--column: there is no header '{min(self._unmatched_columns.values())}'; {headers}")
        self._where.check(headers)

    def _check_unclaimed(self, channel: str, table: Table) -> None:
        first = self._origins.get(channel, table.name)
        if first != table.name:
            choice = quoted(f"{TABLE}={first}")
            raise InputError(
                f"both {first} and {table.name} hold {channel} data; name the one you want, as in --where {choice}"
            )

    def _note_unread(self, table: Table, read: set[int]) -> None:
        for position in table.positions:
            if position not in read and table.sample(position):
                self._unread_headers.append(table.headers[position].strip() or f"column {position + 1}")


def _add_contents(trace: Trace, columns: ColumnValues) -> None:
    """The fixes, readings and notes of one table."""
    if "gap" in columns.layout:
        trace.exported = True
    if columns.app.apple_signs:
        trace.signs_known = True
    fixes = read_fixes(columns, trace)
    places = np.column_stack([fixes["lat"], fixes["lng"]]) if fixes else None
    t = read_times(columns, trace, places)
    order = _row_order(trace, columns, t, places)

    # Only our own exports have these marks.
    gaps = columns.text("gap") if "gap" in columns.layout else []
    if fixes:
        fixes["time"] = t
        if places is not None and np.isnan(t).all():
            fixes[NEW_LINE] = line_starts(columns.table, columns.spare(), places).astype(float)
        _add_location(trace, fixes, order, gaps, beside_sensors=bool(columns.sensors))
    del fixes, places  # The sensors of a large table need the memory.
    _add_sensors(trace, columns, t, order, gaps)
    if "note" in columns.layout:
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
        present = [field for field in fields if field in columns.layout]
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
