"""Finds the tables in JSON. Each list of objects or of pairs is one, in which a nested key is named `outer.inner`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from scproxy.errors import InputError
from scproxy.traces.json_values import as_text
from scproxy.traces.tables.pairs import pair_as_row, pair_columns
from scproxy.traces.tables.table import Table
from scproxy.traces.tables.trips import names_an_owner
from scproxy.traces.tables.vocabulary import AXES, fold, sensor_named
from scproxy.traces.text_columns import TextColumns
from scproxy.traces.trace import Trace

MAX_LISTS = 1000
_OUTER_LIST = "the outer list"
_DEEPEST = 8
# From GeoJSON, whose points turn up inside other documents.
_POINT_AXES = ("longitude", "latitude", "altitude")
# The cell for a list of many numbers or texts.
_LONG_LIST = "[...]"

_Row = dict[str, str]
_fold_once = lru_cache(maxsize=MAX_LISTS)(fold)


class _FoundRow(NamedTuple):
    table: str
    cells: _Row
    # The list that it is in.
    holder: list[Any]
    is_pair: bool = False


class _GatheredRows:
    """The rows of one table."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._text = TextColumns()
        self._list_starts: list[int] = []
        self._holder: list[Any] | None = None
        self._are_pairs = True

    def add(self, row: _FoundRow) -> None:
        if row.holder is not self._holder:
            self._holder = row.holder
            self._list_starts.append(len(self._text))
        self._are_pairs &= row.is_pair
        self._text.append(row.cells)

    def table(self) -> Table:
        pairs = pair_columns(self._name, self._text) if self._are_pairs else None
        return replace(_table(self._name, self._text), list_starts=self._list_starts, pairs=pairs)


def find_json_tables(values: list[Any], trace: Trace) -> list[Table]:
    """A table for each place in the documents that holds objects or pairs, and for each sensor that rows name."""
    if values and values[-1] is None:
        trace.leave_out(1, "row(s) cut short")
    by_folded_name: dict[str, _GatheredRows] = {}
    for row in _rows_of(values, path="", inherited={}, depth=0):
        key = _fold_once(row.table)
        if key not in by_folded_name:
            if len(by_folded_name) == MAX_LISTS:
                raise InputError(f"its JSON has more than the limit of {MAX_LISTS:,} different lists")
            by_folded_name[key] = _GatheredRows(row.table)
        by_folded_name[key].add(row)
    if len(values) == 1 and isinstance(values[0], dict):
        document = _FlatObject(values[0])
        if document.lists or _LONG_LIST in document.row.values():  # Then it is no row, and only wraps the lists.
            by_folded_name.pop(fold(_OUTER_LIST), None)
    return [rows.table() for rows in by_folded_name.values()]


def table_of(name: str, objects: Iterable[dict[str, Any]]) -> Table:
    text = TextColumns()
    for each in objects:
        text.append(_FlatObject(each).row)
    return _table(name, text)


class _FlatObject:
    """An object's values as one row, and the lists of objects that are in it."""

    def __init__(self, item: dict[str, Any]) -> None:
        self.row: _Row = {}
        self.lists: list[tuple[str, list[Any]]] = []
        # Its lists of numbers or texts, by their length. One with a value for each row of a table is a column of it.
        self.columns: dict[int, dict[str, list[Any]]] = {}
        self._add(item, prefix="", depth=0)

    def _add(self, item: dict[str, Any], prefix: str, depth: int) -> None:
        is_point = as_text(item.get("type")).lower() == "point" and item.get("coordinates") is not None
        for key, value in item.items():
            if isinstance(value, dict):
                if depth < _DEEPEST:
                    inner_prefix = prefix if key == "properties" else f"{prefix}{key}."
                    self._add(value, inner_prefix, depth + 1)
            elif not isinstance(value, list):
                if not (is_point and key == "type"):
                    self.row[prefix + key] = as_text(value)
            elif is_point and key == "coordinates":
                self.row.update(zip(_POINT_AXES, map(as_text, value), strict=False))
            elif value:
                self._add_list(prefix, key, value)

    def _add_list(self, prefix: str, key: str, items: list[Any]) -> None:
        first = items[0] if items[0] is not None else next(filter(None, items), None)
        if isinstance(first, dict | list):
            self.lists.append((prefix + key, items))
            return
        if len(items) > 2:  # Two are more likely one position.
            self.columns.setdefault(len(items), {})[prefix + key] = items
        if len(items) == 1:
            self.row[prefix + key] = as_text(items[0])
        elif len(items) <= len(AXES):
            stem = prefix if key == "values" else f"{prefix}{key}."
            for axis, number in zip(AXES, items, strict=False):
                self.row[stem + axis] = as_text(number)
        else:
            self.row[prefix + key] = _LONG_LIST


def _rows_of(
    items: list[Any], path: str, inherited: _Row, depth: int, beside: Mapping[str, list[Any]] = {}
) -> Iterator[_FoundRow]:
    """Each object or pair as a row. An object inherits what says whose it is, such as its trip's id."""
    if depth >= _DEEPEST:
        return
    prefix = f"{path}." if path else ""
    for index, item in enumerate(items):
        more = {key: as_text(values[index]) for key, values in beside.items()} if beside else {}
        if isinstance(item, list):
            if pair := pair_as_row(item, name=path.rpartition(".")[2] or "point"):
                yield _FoundRow(path or _OUTER_LIST, pair | more, holder=items, is_pair=True)
            else:
                yield from _rows_of(item, path, inherited, depth + 1)
        elif isinstance(item, dict):
            flat = _FlatObject(item)
            if flat.row:
                name = _take_sensor(flat.row) or path or _OUTER_LIST
                yield _FoundRow(name, inherited | more | flat.row, holder=items)
            for key, nested in flat.lists:
                handed_down = inherited | _handed_down(flat.row, prefix, nested)
                yield from _rows_of(nested, prefix + key, handed_down, depth + 1, flat.columns.pop(len(nested), {}))


def _handed_down(row: _Row, prefix: str, nested: list[Any]) -> _Row:
    """What the rows of a nested list need from the row that holds it."""
    cells = {prefix + key: cell for key, cell in row.items() if names_an_owner(key)}
    if "startTime" in row and _counts_from_start(nested[0]):
        cells["startTime"] = row["startTime"]
    return cells


def _counts_from_start(item: Any) -> bool:
    """As the points of Google's Timeline do, on an iPhone."""
    return isinstance(item, dict) and any(key.endswith("FromStartTime") for key in item)


def _take_sensor(row: _Row) -> str:
    """Bare axes mean what their row says, so each sensor needs a table of its own. Sensor Logger names every row."""
    if "x" in row:
        return row.pop("sensor", "") or row.pop("type", "")
    if "seconds_elapsed" in row or "platform" in row:
        return row.pop("sensor", "")
    return ""


def _table(name: str, text: TextColumns) -> Table:
    own_name = name.rpartition(".")[2]
    return Table(name, headers=text.names(), keys=text.names(), text=text, bare_sensor=sensor_named(own_name))
