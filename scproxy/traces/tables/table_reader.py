"""Adds the tables of one export to a trace, and keeps account of all that it does not read."""

from dataclasses import replace

import numpy as np

from scproxy.errors import InputError
from scproxy.protocol.fields import LOCATION
from scproxy.shell_words import quoted
from scproxy.traces.line_choice import LINE
from scproxy.traces.phrases import listed, unread_notice
from scproxy.traces.tables.column_values import ColumnValues
from scproxy.traces.tables.contents import add_contents
from scproxy.traces.tables.from_csv import explain_unread, find_csv_table
from scproxy.traces.tables.headers import chosen_fields, holds_data, holds_positions, is_column_number
from scproxy.traces.tables.layout import choose_columns
from scproxy.traces.tables.table import Table
from scproxy.traces.tables.where import TABLE, RowFilter
from scproxy.traces.trace import Trace
from scproxy.traces.trace_file import TraceFile
from scproxy.traces.unit_check import include_gravity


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
        add_contents(self._trace, columns)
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
