"""A table of text with its headers, and how its columns are named to the user."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

from scproxy.errors import InputError
from scproxy.shell_words import quoted
from scproxy.text import shorten
from scproxy.timeline.samples import Bools
from scproxy.traces.cell_numbers import first_filled
from scproxy.traces.tables.headers import Headers
from scproxy.traces.tables.pairs import PairColumns
from scproxy.traces.tables.point_cells import is_point
from scproxy.traces.text_columns import TextColumns


class NoTableError(InputError):
    """The file is not in any format that can be recognised, and is no table of positions or readings either."""


@dataclass(eq=False)
class Table:
    # Of its file, or of its list in a JSON document.
    name: str
    headers: list[str]
    # The key of each header's column in `text`.
    keys: list[str]
    text: TextColumns
    # What plain X, Y and Z mean in it.
    bare_sensor: str | None = None
    # The rows that count, if not all do.
    rows: Bools | None = None
    # For JSON: the first row of each list that went into it, and where rows of bare numbers have their coordinates.
    list_starts: Sequence[int] = ()
    pairs: PairColumns | None = None

    def __len__(self) -> int:
        return len(self.text) if self.rows is None else int(self.rows.sum())

    @cached_property
    def meanings(self) -> Headers:
        return Headers(self.headers, self.bare_sensor, by_cells=self._positions_by_cells())

    @property
    def positions(self) -> range:
        return range(len(self.headers))

    def cells(self, position: int) -> list[str]:
        column = self.text.column(self.keys[position])
        if self.rows is None:
            return column
        return list(compress(column, self.rows.tolist()))

    def sample(self, position: int) -> list[str]:
        """The first few cells that hold something."""
        if self.rows is None:
            return self.text.sample(self.keys[position])
        return first_filled(self.cells(position))

    def first_cell(self, position: int) -> str:
        """The first that holds something, if any does."""
        sample = self.sample(position)
        return sample[0] if sample else ""

    def has_own_header(self, position: int) -> bool:
        """Whether a column's header tells it from all the others."""
        headers = [header.strip() for header in self.headers]
        return bool(headers[position]) and headers.count(headers[position]) == 1

    def label(self, position: int) -> str:
        """How to name a column in a message."""
        header = shorten(self.headers[position].strip())
        if self.has_own_header(position):
            return f"'{header}'"
        if header:
            return f"column {position + 1} ('{header}')"
        return f"column {position + 1}"

    def key(self, position: int) -> str:
        """How the user can name a column in an option."""
        return self.headers[position].strip() if self.has_own_header(position) else str(position + 1)

    def option(self, field: str, position: int, unit: str = "") -> str:
        """The option that reads a column as this field, ready to paste."""
        choice = f"{field}={self.key(position)}"
        if unit:
            choice += f" ({unit})"
        return f"--column {quoted(choice)}"

    def _positions_by_cells(self) -> dict[str, list[int]]:
        if self.pairs:
            return {"lat": [self.pairs.lat], "lng": [self.pairs.lng]}
        points = [position for position, key in enumerate(self.keys) if any(map(is_point, self.text.sample(key)))]
        return {"lat_lng": points} if points else {}
