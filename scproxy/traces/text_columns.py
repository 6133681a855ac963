"""Holds the cells of a large table as text, column by column, in little memory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from scproxy.errors import InputError
from scproxy.traces.cell_numbers import first_filled

MAX_ROWS = 4_000_000
MAX_COLUMNS = 1000
MAX_CELLS = 300_000_000
_BLOCK_ROWS = 2048


class _PackedCells(NamedTuple):
    """A stretch of one column."""

    first_row: int
    # With NULs between the cells.
    text: bytes

    def unpack(self) -> list[str]:
        return self.text.decode().split("\0")


class TextColumns:
    """Rows arrive one at a time or a block at a time, and need not have every column. No cell holds a NUL."""

    def __init__(self) -> None:
        # For each column, the blocks in which it has any text.
        self._blocks: dict[str, list[_PackedCells]] = defaultdict(list)
        self._packed_rows = 0
        self._loose_rows: list[dict[str, str]] = []
        # The first row of each of the file's tracks, routes or paths. One that stays empty may lie past the end.
        self.line_starts: list[int] = []

    def __len__(self) -> int:
        return self._packed_rows + len(self._loose_rows)

    def append(self, row: dict[str, str]) -> None:
        self._loose_rows.append(row)
        if len(self._loose_rows) == _BLOCK_ROWS:
            self._pack_loose_rows()

    def extend_rows(self, rows: list[list[str]]) -> None:
        """The key of each column is its position, from 0."""
        columns = zip_longest(*rows, fillvalue="")
        self._extend({str(position): cells for position, cells in enumerate(columns)}, len(rows))

    def begin_line(self) -> None:
        self.line_starts.append(len(self))

    def add_line(self, axes: Sequence[str], positions: Iterator[Iterable[str]], **others: Iterator[str]) -> None:
        """Add a row for each position, whose numbers go under `axes`. The other columns have a cell for each."""
        self.begin_line()
        while block := list(islice(positions, _BLOCK_ROWS)):
            columns: dict[str, Sequence[str]] = dict(zip(axes, zip_longest(*block, fillvalue=""), strict=False))
            for key, cells in others.items():
                columns[key] = list(islice(cells, len(block)))
            self._extend(columns, len(block))

    def names(self) -> list[str]:
        """The keys of the columns that have any text."""
        self._pack_loose_rows()
        return list(self._blocks)

    def column(self, key: str) -> list[str]:
        whole = [""] * len(self)
        for block in self._blocks_of(key):
            cells = block.unpack()
            whole[block.first_row : block.first_row + len(cells)] = cells
        return whole

    def sample(self, key: str) -> list[str]:
        """The first few cells of a column that hold something."""
        return first_filled(chain.from_iterable(block.unpack() for block in self._blocks_of(key)))

    def _blocks_of(self, key: str) -> list[_PackedCells]:
        self._pack_loose_rows()
        return self._blocks.get(key, [])

    def _extend(self, columns: Mapping[str, Sequence[str]], rows: int) -> None:
        self._pack_loose_rows()
        for key, cells in columns.items():
            if any(cells):
                self._blocks[key].append(_PackedCells(self._packed_rows, "\0".join(cells).encode()))
        self._packed_rows += rows
        check_row_count(self._packed_rows)
        _check_width(len(self._blocks), self._packed_rows)

    def _pack_loose_rows(self) -> None:
        rows = self._loose_rows
        if not rows:
            return
        self._loose_rows = []
        keys = dict.fromkeys(chain.from_iterable(rows))
        _check_width(len(keys), len(rows))
        self._extend({key: [row.get(key, "") for row in rows] for key in keys}, len(rows))


def check_row_count(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"it has more than the limit of {MAX_ROWS:,} rows or points; split it into several files")


def _check_width(columns: int, rows: int) -> None:
    if columns > MAX_COLUMNS or columns * rows > MAX_CELLS:
        raise InputError(f"it has more than the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells")
