"""--where, which keeps only the rows that have a given value under a header."""

import re
from collections.abc import Mapping

import numpy as np

from scproxy.errors import InputError
from scproxy.timeline.samples import Bools
from scproxy.traces.line_choice import LINE
from scproxy.traces.phrases import listed
from scproxy.traces.tables.table import Table

# What --where calls the name of a table, for choosing among several.
TABLE = "table"


class RowFilter:
    """Applies --where to each table of a trace, and remembers which of its conditions no row has met."""

    def __init__(self, where: Mapping[str, str]) -> None:
        self._where = where
        # Without a column of that name, `line` chooses among the lines of the file.
        self.has_line_column = False
        # For each header whose value no row has had, the values that were under it.
        self._unmatched: dict[str, list[str]] = {header: [] for header in where if header != LINE}

    def apply(self, table: Table) -> tuple[Bools, set[int]]:
        """The rows that are wanted, and the columns that were looked at."""
        rows = np.ones(len(table), bool)
        looked_at = set()
        for header in self._where:
            positions = table.meanings.named(header)
            if positions:
                if header == LINE and not self.has_line_column:
                    self.has_line_column = True
                    self._unmatched[LINE] = []
                rows &= self._matching(header, table.cells(positions[0]))
                looked_at.add(positions[0])
            elif header.lower() == TABLE:
                rows &= self._matching(header, [table.name] * len(table))
        return rows, looked_at

    def check(self, list_of_headers: str) -> None:
        """Refuse a condition that no row has met."""
        if not self._unmatched:
            return
        header = min(self._unmatched)
        if others := self._unmatched[header]:
            raise InputError(f"--where: no row has '{self._where[header]}' under '{header}', only {listed(others)}")
        raise InputError(f"--where: there is no header '{header}', or nothing under it; {list_of_headers}")

    def _matching(self, header: str, cells: list[str]) -> Bools:
        value = self._where[header]
        present = dict.fromkeys(cells)
        wanted = {value} if value in present else {cell for cell in present if _loosely(cell) == _loosely(str(value))}
        if wanted:
            self._unmatched.pop(header, None)
        elif header in self._unmatched:
            self._unmatched[header] += [cell.strip() for cell in present if cell.strip()]
        return np.array([cell in wanted for cell in cells], bool)


def _loosely(cell: str) -> str:
    """Without its case and spaces, or the `.0` that a spreadsheet adds to a number."""
    return re.sub(r"\.0+$", "", cell.strip().lower())
