"""Finds the table in a CSV file as people really save it: with any separator, titles above and gaps within."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice, pairwise, zip_longest
from typing import NamedTuple

from scproxy.errors import InputError
from scproxy.shell_words import quoted
from scproxy.text import shorten
from scproxy.traces.tables.headers import Headers, holds_data, is_column_number
from scproxy.traces.tables.point_cells import has_text_lines, is_point, is_position
from scproxy.traces.tables.table import NoTableError, Table
from scproxy.traces.tables.units import is_unit
from scproxy.traces.text_columns import MAX_COLUMNS, TextColumns, check_row_count
from scproxy.traces.trace import Trace
from scproxy.traces.trace_file import TraceFile

MAX_LINE_CHARACTERS = 256 * 1024
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 200
_MAX_HEADER_CHARACTERS = 20_000
_BLOCK_ROWS = 256
# As in SRID=4326;POINT(11.5 48.1), whose semicolon parts no cells.
_BEFORE_A_POINT = re.compile(r"SRID=\d+;", re.IGNORECASE)


class _TopLine(NamedTuple):
    """A line near the top of the file, split by the separator that it has most of."""

    number: int
    separator: str
    cells: list[str]
    # Whether it has several numbers, in its cells or in one of them.
    is_data: bool = False

    @property
    def shape(self) -> tuple[str, int]:
        return self.separator, len(self.cells)


class _HeaderFit(NamedTuple):
    """How well a line does as a header. The greater is the better."""

    holds_data: bool
    fields: int


# A header that lacks a position or a sensor is still worth having, so that an error can list its columns.
_LEAST_FIT = _HeaderFit(holds_data=False, fields=2)


def find_csv_table(file: TraceFile, trace: Trace, bare_sensor: str | None) -> Table | None:
    """None if no line is a header, and --column names no column by its number."""
    top = list(_top_lines(file))
    chosen = trace.options.columns
    by_names = _header_by_names(top, chosen, bare_sensor)
    if not by_names and not chosen and has_text_lines(file.head):
        raise InputError("it has a LINESTRING in one cell; export that line as GeoJSON, KML or GPX")
    header = _header_above_points(top) or by_names
    if header is None and any(map(is_column_number, chosen.values())):
        header = _header_by_shape(top, trace)
    if header is None:
        return None
    check_row_count(file.data.count(b"\n") - header.number - 1)
    rows = read_rows(islice(_lines(file), header.number, None), header.separator, lines_above=header.number)

    first_row = next(rows, None)
    if first_row and _holds_units(first_row):
        units = first_row
    else:
        units = _units_above(header, top)
        if first_row:
            rows = chain([first_row], rows)

    # A logger that is started again writes its header again.
    data = (row for row in rows if row != header.cells)
    ends_whole = file.data.rstrip(b"\0").endswith((b"\n", b"\r"))
    width = len(header.cells)
    return Table(
        file.name,
        headers=_with_units(header.cells, units),
        keys=[str(position) for position in range(width)],
        text=_gather(data, trace, width=width, ends_whole=ends_whole),
        bare_sensor=bare_sensor,
    )


def read_rows(lines: Iterable[str], separator: str, lines_above: int = 0) -> Iterator[list[str]]:
    """Every row that has something in it."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            content = "".join(row)
            if "\n" in content and any(_swallows_rows(cell, separator) for cell in row):
                line = lines_above + reader.line_num - content.rstrip().count("\n")
                raise InputError(f"a quote in line {line} is not closed, so the rows below it would be lost")
            if content.strip(" \t\n-"):
                yield row
    except csv.Error as error:
        raise InputError(f"line {lines_above + reader.line_num} is not valid CSV: {error}") from None


def explain_unread(file: TraceFile) -> InputError:
    """The error for a file in which no table of positions or readings was found."""
    first = next((line.strip() for line in file.head.splitlines() if line.strip()), "")
    if not first:
        return InputError("nothing to replay, as the file is empty")
    if "x (m/s" in first.lower():
        return InputError("only the file name tells whether gravity is included; name it Accelerometer.csv if it is")
    return NoTableError(
        f"no header names a latitude and longitude or a sensor (the file begins '{shorten(first)}'); if it is a table, "
        "name its columns by header or by number, as in --column time=1 --column lat=2 --column lng=3; "
        f"if one cell holds both, as in --column lat_lng=2, or --column {quoted('lat_lng=2 (inverted)')} "
        "for two bare numbers with the longitude first"
    )


def _swallows_rows(cell: str, separator: str) -> bool:
    """Whether the lines in a quoted cell have so many separators that they are rows, and not a text."""
    line_breaks = cell.count("\n")
    return line_breaks > 0 and cell.count(separator) >= 2 * line_breaks


def _lines(file: TraceFile) -> Iterator[str]:
    for block in file.blocks(whole_lines=True):
        lines = io.StringIO(block).readlines()
        if max(map(len, lines), default=0) > MAX_LINE_CHARACTERS:
            raise InputError(f"it has a line that is longer than the limit of {MAX_LINE_CHARACTERS:,} characters")
        yield from lines


def _gather(rows: Iterator[list[str]], trace: Trace, *, width: int, ends_whole: bool) -> TextColumns:
    text = TextColumns()
    too_wide = 0
    for block, following in pairwise(chain(_in_blocks(rows), [[]])):
        is_last = not following
        if is_last and not ends_whole and len(block[-1]) < width:
            block.pop()
            trace.leave_out(1, "row(s) cut short")
        # Extra cells mean that the columns have shifted, as unquoted decimal commas make them.
        fitting = [row[:width] for row in block if len(row) <= width or not any(row[width:])]
        text.extend_rows(fitting)
        too_wide += len(block) - len(fitting)
    if too_wide > len(text):
        raise InputError(
            f"most rows have more cells than the header's {width}; "
            "if numbers have decimal commas, separate the cells with semicolons"
        )
    trace.leave_out(too_wide, "row(s) with more cells than the header")
    return text


def _in_blocks(rows: Iterator[list[str]]) -> Iterator[list[list[str]]]:
    while block := list(islice(rows, _BLOCK_ROWS)):
        yield block


def _top_lines(file: TraceFile) -> Iterator[_TopLine]:
    for number, line in enumerate(file.head.split("\n")[:_HEADER_WITHIN_LINES], start=1):
        separator = _separator_of(line)
        if len(line) > _MAX_HEADER_CHARACTERS or line.count(separator) > MAX_COLUMNS:
            continue
        for cells in read_rows([line.strip(" ")], separator):
            is_data = sum(map(_is_number, cells)) > 1 or any(map(is_position, cells))
            yield _TopLine(number, separator, cells, is_data)


def _separator_of(line: str) -> str:
    if is_point(line):  # Its spaces part no cells.
        return "\t"
    line = _BEFORE_A_POINT.sub("", line)
    separator = max(_SEPARATORS, key=line.count)
    if separator not in line:
        return " "
    commas = line.count(",")
    if separator == "," and commas > 1 and '"' not in line:
        # Decimal commas can outnumber the separators between them, by one.
        for other in ";\t":
            if line.count(other) >= commas - 1:
                return other
    return separator


def _header_above_points(top: list[_TopLine]) -> _TopLine | None:
    """A database's points show where its rows begin, whatever their header is."""
    first = next((index for index, line in enumerate(top) if any(map(is_point, line.cells))), 0)
    if not first:
        return None
    if len(top[first].cells) == 1:  # Then all of the line above is its header.
        above = top[first - 1]
        return _TopLine(above.number, top[first].separator, cells=[above.separator.join(above.cells)])
    named = [line for line in top[:first] if line.shape == top[first].shape and not any(map(_is_number, line.cells))]
    return next((line for line in reversed(named) if not _holds_units(line.cells) or len(named) == 1), None)


def _header_by_names(top: list[_TopLine], chosen: Mapping[str, str], bare_sensor: str | None) -> _TopLine | None:
    """A title may mention latitude and longitude too, so of the lines above the data the best one wins."""
    by_name = {field: wanted for field, wanted in chosen.items() if not is_column_number(wanted)}
    best = None
    best_fit = _LEAST_FIT
    for line in top:
        if best_fit.holds_data and line.is_data:
            break
        fit = _fit_as_header(line, by_name, bare_sensor)
        looks_like_header = not line.is_data and line.separator != " "
        if fit >= best_fit and (fit.holds_data or looks_like_header):
            best = line
            best_fit = fit
    return best


def _fit_as_header(line: _TopLine, chosen: Mapping[str, str], bare_sensor: str | None) -> _HeaderFit:
    found = Headers(line.cells, bare_sensor).candidates(chosen)
    in_one_cell = "lat" in found and "lng" in found and found["lat"][0].position == found["lng"][0].position
    return _HeaderFit(holds_data=holds_data(found) and not in_one_cell, fields=len(found))


def _header_by_shape(top: list[_TopLine], trace: Trace) -> _TopLine | None:
    """For columns that are named by number: the line above the data if it fits as a header, or else an empty one."""
    shapes = Counter(line.shape for line in reversed(top) if line.is_data)
    if not shapes:
        return None
    usual_shape, _ = shapes.most_common(1)[0]
    separator, width = usual_shape
    start = next(index for index, line in enumerate(top) if line.is_data and line.shape == usual_shape)
    while start > 0 and top[start - 1].is_data:
        start -= 1
    if start > 0:
        above = top[start - 1]
        if above.separator == separator and len(above.cells) >= width:
            return above
    trace.leave_out(start, "line(s) above the table")
    widest = max(len(line.cells) for line in top[start:])
    return _TopLine(top[start].number - 1, separator, cells=[""] * widest)


def _units_above(header: _TopLine, top: list[_TopLine]) -> list[str]:
    """The line above the header, if it holds units and is nearly as wide."""
    above = [line.cells for line in top if line.number < header.number]
    if above and _holds_units(above[-1]) and len(above[-1]) > max(2, len(header.cells) - 2):
        return above[-1]
    return []


def _with_units(names: list[str], units: list[str]) -> list[str]:
    bare_units = [unit.strip("#()[] -") for unit in units[: len(names)]]
    return [f"{name} ({unit})" if unit else name for name, unit in zip_longest(names, bare_units)]


def _holds_units(row: list[str]) -> bool:
    return any(map(is_unit, row)) and not any(_is_number(cell) or is_point(cell) for cell in row)


def _is_number(cell: str) -> bool:
    return cell.strip().lstrip("+-")[:1].isdigit()
