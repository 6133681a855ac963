"""The columns of one table as numbers, in the protocol's units and Android's signs."""

import math
import re

import numpy as np

from scproxy.timeline.samples import Floats
from scproxy.traces.cell_numbers import decimal_mark
from scproxy.traces.cleaning import read_column
from scproxy.traces.tables.headers import Column
from scproxy.traces.tables.layout import ColumnLayout
from scproxy.traces.tables.table import Table
from scproxy.traces.tables.units import factor_of
from scproxy.traces.tables.vocabulary import SENSOR_FIELDS, fold, without_axis
from scproxy.traces.trace import ACCELERATIONS, Trace

_TEXT_FIELDS = ("time", "start_time", "date", "fix", "gap", "note", "north_south", "east_west", "lat_lng")
# Brackets after these often hold a datum or a reference, such as (WGS84) or (true), and not a unit.
_ANGLES_AND_COUNTS = ("lat", "lng", "bearing_deg", "satellites", "hdop")
_NUMBER_WITH_UNIT = re.compile(r"[-+\d][\d.,]*\s*(?P<unit>[^\d\s.,][^\d]*)")
# As in `7 / 12` and `7 (12)`, for the satellites that are used.
_OF_THOSE_IN_VIEW = re.compile(r"[/(]\s*\d+\)?")


class ColumnValues:
    def __init__(self, table: Table, layout: ColumnLayout, trace: Trace) -> None:
        self.table = table
        self.layout = layout
        self.app = table.meanings.app
        # The sensors that have all their columns.
        self.sensors = [name for name, fields in SENSOR_FIELDS.items() if self.has(*fields)]
        # The positions of the columns that were read.
        self.read: set[int] = set()
        numeric = [column.position for field, column in layout.items() if field not in _TEXT_FIELDS]
        self.decimal_mark = decimal_mark(cell for position in numeric for cell in table.sample(position))
        self._trace = trace

    def has(self, *fields: str) -> bool:
        return all(field in self.layout for field in fields)

    def spare(self) -> list[int]:
        """The columns that hold something, and that no field took."""
        taken = {column.position for column in self.layout.values()}
        return [position for position in self.table.positions if position not in taken and self.table.sample(position)]

    def header(self, field: str) -> str:
        return self.table.headers[self.layout[field].position] if field in self.layout else ""

    def text(self, field: str) -> list[str]:
        position = self.layout[field].position
        self.read.add(position)
        return self.table.cells(position)

    def readings(self, channel: str) -> Floats:
        values = np.column_stack([self.numbers(field) for field in SENSOR_FIELDS[channel]])
        if self.app.apple_signs and channel in ACCELERATIONS:
            return negated(values)
        return values

    def numbers(self, field: str) -> Floats:
        """A column in an unknown unit is left out, since any guess could be far off."""
        column = self.layout[field]
        self.read.add(column.position)
        option = self.table.option(field, column.position, unit="UNIT")
        self._trace.columns[field] = option
        cells, unit = self.cells_and_unit(field, column)
        if field == "satellites" and _OF_THOSE_IN_VIEW.search("".join(cells)):
            cells = [_OF_THOSE_IN_VIEW.sub("", cell) for cell in cells]

        factor = factor_of(field, unit)
        if fold(unit):
            if factor is None and field not in _ANGLES_AND_COUNTS:
                label = self.table.label(column.position)
                self._trace.notices.append(f"the column {label} was left out, as its unit is unknown; pass {option}")
                return np.full(len(cells), math.nan)
            self._trace.named_units.add(field)
        values = read_column(self._trace, field, cells, self.decimal_mark)
        if column.inverted:
            values = negated(values)
        return values if factor is None else _scaled(values, factor)

    def cells_and_unit(self, field: str, column: Column) -> tuple[list[str], str]:
        """The cells, and their unit: as they spell it themselves, or as the header or the app has it."""
        cells = self.table.cells(column.position)
        written = _NUMBER_WITH_UNIT.fullmatch(self.table.first_cell(column.position))
        if written and field not in ("lat", "lng"):
            unit = written["unit"].strip()
            if factor_of(field, unit):
                return [cell.strip().removesuffix(unit) for cell in cells], unit
        of_the_app = self.app.units.get(without_axis(field), "")
        return cells, column.unit or of_the_app


def negated(values: Floats) -> Floats:
    return 0 - values  # Unlike a plain minus, this makes no -0.


def _scaled(values: Floats, factor: float) -> Floats:
    if factor >= 1:
        return values * factor
    # Dividing by 10,000,000 gives the nearest number to the decimal, which multiplying by 0.0000001 does not.
    return values / round(1 / factor, 9)
