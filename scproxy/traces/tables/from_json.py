"""Finds the tables in JSON. Each list of objects is one, in which a nested key is named `outer.inner`."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from scproxy.errors import InputError
from scproxy.traces.json_values import as_text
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

_Row = dict[str, str]
_fold_once = lru_cache(maxsize=MAX_LISTS)(fold)


def find_json_tables(values: list[Any], trace: Trace) -> list[Table]:
    """A table for each place in the documents that holds objects, and for each sensor where rows name theirs."""
    if values and values[-1] is None:
        trace.leave_out(1, "row(s) cut short")
    # By each list's folded name: that name as it was first spelled, and its rows.
    names: dict[str, str] = {}
    rows: dict[str, TextColumns] = {}
    for name, row in _rows_of(values, path="", inherited={}, depth=0):
        key = _fold_once(name)
        if key not in rows:
            if len(rows) == MAX_LISTS:
                raise InputError(f"its JSON has more than the limit of {MAX_LISTS:,} different lists")
            names[key] = name
            rows[key] = TextColumns()
        rows[key].append(row)
    if len(values) == 1 and isinstance(values[0], dict):  # It only wraps the lists, and is no row of one.
        rows.pop(fold(_OUTER_LIST), None)
    return [_table(names[key], text) for key, text in rows.items()]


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
        if isinstance(items[0], dict | list):
            self.lists.append((prefix + key, items))
        elif len(items) == 1:
            self.row[prefix + key] = as_text(items[0])
        elif len(items) <= len(AXES):
            stem = prefix if key == "values" else f"{prefix}{key}."
            for axis, number in zip(AXES, items, strict=False):
                self.row[stem + axis] = as_text(number)
        else:
            self.row[prefix + key] = "[...]"


def _rows_of(items: list[Any], path: str, inherited: _Row, depth: int) -> Iterator[tuple[str, _Row]]:
    """Each object as a row, with the name of its list. It inherits what says whose it is, such as its trip's id."""
    if depth >= _DEEPEST:
        return
    prefix = f"{path}." if path else ""
    for item in items:
        if isinstance(item, list):
            yield from _rows_of(item, path, inherited, depth + 1)
        elif isinstance(item, dict):
            flat = _FlatObject(item)
            if flat.row:
                name = _take_sensor(flat.row) or path or _OUTER_LIST
                yield name, inherited | flat.row
            for key, nested in flat.lists:
                handed_down = inherited | _handed_down(flat.row, prefix, nested)
                yield from _rows_of(nested, prefix + key, handed_down, depth + 1)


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
