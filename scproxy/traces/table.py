"""Finds the table in a CSV file as people really save it: any separator, titles above, gaps within."""

import csv
import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from scproxy.errors import InputError
from scproxy.text import shorten
from scproxy.traces.cells import decimal_mark
from scproxy.traces.headers import AmbiguousHeaderError, Column, is_unit, map_columns
from scproxy.traces.raw import Trace

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 200
_MAX_HEADER_CHARACTERS = 20_000
_MAX_COLUMNS = 1000
_TEXT_FIELDS = ("time", "date", "fix", "gap", "note")


@dataclass
class Table:
    headers: list[str]
    columns: dict[str, Column]
    cells: dict[str, list[str]]
    # The decimal mark of its numbers.
    mark: str


def read_rows(text: str, separator: str) -> Iterator[list[str]]:
    """Every row that has something in it."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        yield from (row for row in reader if "".join(row).strip(" \t\n-"))
    except csv.Error as error:
        raise InputError(f"row {reader.line_num} is not valid CSV: {error}") from None


def read_table(text: str, trace: Trace, chosen: Mapping[str, str], bare_sensor: str | None) -> Table | None:
    """None if no line looks like a header."""
    found = _find_header(text, chosen, bare_sensor)
    if found is None:
        return None
    offset, separator, headers, columns = found
    rows = list(read_rows(text[offset:], separator))
    if rows and _holds_units(rows[0]):
        headers = [
            f"{name} ({unit.strip('()[] ')})"
            for name, unit in zip(headers, rows.pop(0) + [""] * len(headers), strict=False)
        ]
        columns = map_columns(headers, chosen, bare_sensor)

    width = len(headers)
    if rows and len(rows[-1]) < width and not text.endswith("\n"):
        trace.left_out["row that is cut short"] += bool(rows.pop())
    # Extra cells mean that the columns have shifted, as unquoted decimal commas make them.
    fitting = [row if len(row) >= width else row + [""] * (width - len(row)) for row in rows if not any(row[width:])]
    if len(fitting) < len(rows) / 2:
        raise InputError(
            f"most rows have more cells than the header's {width}; "
            "if numbers have decimal commas, separate the cells with semicolons"
        )
    trace.left_out["row with more cells than the header"] += len(rows) - len(fitting)
    cells = {field: [row[column.position] for row in fitting] for field, column in columns.items()}
    sample = (
        cell
        for field, column in cells.items()
        if field not in _TEXT_FIELDS
        for cell in islice(filter(None, column), 50)
    )
    return Table(headers, columns, cells, decimal_mark(sample))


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
    for line in islice(io.StringIO(text[: _MAX_HEADER_CHARACTERS * 10]), _HEADER_WITHIN_LINES):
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
