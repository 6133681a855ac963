"""Finds the table in a CSV file as people really save it: any separator, titles above, gaps within."""

import csv
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter

from scproxy.errors import InputError
from scproxy.text import shorten
from scproxy.traces.cells import decimal_mark
from scproxy.traces.headers import AmbiguousHeaderError, Column, map_columns
from scproxy.traces.raw import Trace
from scproxy.traces.vocabulary import is_unit

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 200
_MAX_HEADER_CHARACTERS = 20_000
_MAX_COLUMNS = 1000
_CHUNK_ROWS = 512
_LINE = re.compile(r".*\n|.+")
_TEXT_FIELDS = ("time", "date", "fix", "gap", "note", "north_south", "east_west")


@dataclass
class Table:
    headers: list[str]
    columns: dict[str, Column]
    cells: dict[str, list[str]]
    # The decimal mark of its numbers.
    mark: str


def read_rows(text: str, separator: str, offset: int = 0) -> Iterator[list[str]]:
    """Every row that has something in it."""
    lines = map(itemgetter(0), _LINE.finditer(text, offset))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            content = "".join(row)
            if "\n" in content and any(cell.count(separator) >= 2 * cell.count("\n") > 0 for cell in row):
                line = text.count("\n", 0, offset) + reader.line_num - content.rstrip().count("\n")
                raise InputError(f"a quote in line {line} is not closed, so the rows below it would be lost")
            if content.strip(" \t\n-"):
                yield row
    except csv.Error as error:
        raise InputError(f"row {reader.line_num} is not valid CSV: {error}") from None


def read_table(text: str, trace: Trace, chosen: Mapping[str, str], bare_sensor: str | None) -> Table | None:
    """None if no line looks like a header."""
    found = _find_header(text, chosen, bare_sensor)
    if found is None:
        return None
    offset, separator, headers, columns = found
    rows = read_rows(text, separator, offset)
    if (first := list(islice(rows, 1))) and _holds_units(first[0]):
        units = [unit.strip("()[] ") for unit in first.pop()] + [""] * len(headers)
        headers = [f"{name} ({unit})" if unit else name for name, unit in zip(headers, units, strict=False)]
        columns = map_columns(headers, chosen, bare_sensor)
    cells = _gather(chain(first, rows), columns, len(headers), text.endswith("\n"), trace)
    sample = (
        cell
        for field, column in cells.items()
        if field not in _TEXT_FIELDS
        for cell in islice(filter(None, column), 50)
    )
    return Table(headers, columns, cells, decimal_mark(sample))


def _gather(
    rows: Iterator[list[str]], columns: dict[str, Column], width: int, ends_whole: bool, trace: Trace
) -> dict[str, list[str]]:
    cells: dict[str, list[str]] = {field: [] for field in columns}
    total = shifted = 0
    chunk = list(islice(rows, _CHUNK_ROWS))
    while chunk:
        following = list(islice(rows, _CHUNK_ROWS))
        if not following and not ends_whole and len(chunk[-1]) < width:
            trace.left_out["row that is cut short"] += bool(chunk.pop())
        # Extra cells mean that the columns have shifted, as unquoted decimal commas make them.
        fitting = [row if len(row) >= width else row + [""] * width for row in chunk if not any(row[width:])]
        for field, column in columns.items():
            cells[field] += map(itemgetter(column.position), fitting)
        total, shifted, chunk = total + len(chunk), shifted + len(chunk) - len(fitting), following
    if shifted > total / 2:
        raise InputError(
            f"most rows have more cells than the header's {width}; "
            "if numbers have decimal commas, separate the cells with semicolons"
        )
    trace.left_out["row with more cells than the header"] += shifted
    return cells


def describe_missing_header(text: str) -> str:
    first = next((line.strip() for line in text[:_MAX_HEADER_CHARACTERS].splitlines() if line.strip()), "")
    if not first:
        return "nothing to replay, as the file is empty"
    return (
        f"no header names a latitude and longitude or a sensor (the file begins '{shorten(first)}'); if it is CSV, "
        "name the columns with --column lat=HEADER --column lng=HEADER, and otherwise name its --format"
    )


def _find_header(
    text: str, chosen: Mapping[str, str], bare_sensor: str | None
) -> tuple[int, str, list[str], dict[str, Column]] | None:
    """A title may mention latitude and longitude too, so of the lines above the data the best one wins."""
    offset, best, ambiguity = 0, None, None
    for line in islice(map(itemgetter(0), _LINE.finditer(text[: _MAX_HEADER_CHARACTERS * 10])), _HEADER_WITHIN_LINES):
        offset += len(line)
        separator = max(_SEPARATORS, key=line.count)
        separator = separator if separator in line else " "
        if len(line) > _MAX_HEADER_CHARACTERS or line.count(separator) > _MAX_COLUMNS:
            continue
        headers = next(read_rows(line.strip(" \n"), separator), [])
        if (best or ambiguity) and sum(map(_is_number, headers)) > 1:
            break
        try:
            columns = map_columns(headers, chosen, bare_sensor)
        except AmbiguousHeaderError as error:
            best, ambiguity = None, error
            continue
        if _holds_data(columns) and (best is None or len(columns) >= len(best[3])):
            best = offset, separator, headers, columns
    if ambiguity and not best:
        raise ambiguity
    return best


def _holds_data(columns: dict[str, Column]) -> bool:
    located = "lat" in columns and "lng" in columns and columns["lat"].position != columns["lng"].position
    return located or ("time" in columns and any(key.endswith("_x") or key in ("barometer", "note") for key in columns))


def _holds_units(row: list[str]) -> bool:
    return any(map(is_unit, row)) and not any(map(_is_number, row))


def _is_number(cell: str) -> bool:
    return cell.strip().lstrip("+-")[:1].isdigit()
