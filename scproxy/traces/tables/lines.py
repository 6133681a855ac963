"""Finds the lines in a table, and the order of their points where no times give it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scproxy.timeline.samples import Bools, Floats, Indices, leg_distances
from scproxy.traces.cell_numbers import numbers
from scproxy.traces.tables.table import Table
from scproxy.traces.tables.trips import is_owner
from scproxy.traces.trace import Trace, filled

_LINE = re.compile("(line|route|track|shape|path|alternative|option|variant)(f?id|name|no|nr|number|index)?")
_SEQUENCE = re.compile("(seq|sequence|^(point|path|stop|vertex|sort)?order)(no|nr|num|number)?$")
# A column describes points, and not lines, if over this share of its values last for a single row.
_SINGLE_ROW_SHARE = 0.1
# A leg is a jump if it is this many times as long as the usual one.
_JUMP = 5

_Cells = NDArray[np.object_]


class TableLines(NamedTuple):
    """Both count the rows as the file has them."""

    order: Indices
    # Which rows begin a line.
    starts: Bools


def untimed_lines(trace: Trace, table: Table, spare: Sequence[int], places: Floats) -> TableLines:
    """A line begins with each list of JSON, and wherever one of the `spare` columns shows it."""
    lists = np.searchsorted(table.list_starts, np.arange(len(table.text)), side="right")
    if table.rows is not None:
        lists = lists[table.rows]
    order = _order_of_points(trace, table, spare, lists)
    places = np.column_stack([filled(axis) for axis in places[order].T])
    legs = leg_distances(places)
    leads_to_start = (places[1:] == places[0]).all(axis=1)

    # For each leg, whether it leads to another line.
    breaks = np.diff(lists[order]) != 0
    for position in spare:
        header = table.meanings.each[position]
        cells = np.array(table.cells(position), object)[order]
        changes = _changes(cells)
        lasts = _values_last(changes)
        if is_owner(header) or (lasts and _LINE.fullmatch(header.name)):
            breaks |= changes
        else:  # It may as well name streets along one line, so the track must show the break too.
            marked = (changes & lasts) | _count_begins_again(cells)
            breaks |= marked & (leads_to_start | _jumps(legs, marked))
    starts = np.zeros(len(order), bool)
    starts[order[1:]] = breaks
    return TableLines(order, starts)


def timed_line_starts(table: Table, spare: Sequence[int], t: Floats, places: Floats) -> Bools:
    """Here a jump is a loss of signal. A column of any name counts only where both time and place start over."""
    starts_over = (t[1:] == t[0]) & (places[1:] == places[0]).all(axis=1) & (t[:-1] > t[0])
    starts = np.zeros(len(t), bool)
    for position in spare:
        names_lines = bool(_LINE.fullmatch(table.meanings.each[position].name))
        if names_lines or starts_over.any():
            changes = _changes(np.array(table.cells(position), object))
            if _values_last(changes):
                starts[1:] |= changes & (names_lines | starts_over)
    return starts


def _order_of_points(trace: Trace, table: Table, spare: Sequence[int], lists: Indices) -> Indices:
    """That of the file, unless a column gives each point its own number within its line, as GTFS does."""
    as_written = np.arange(len(table))
    headers = table.meanings.each
    position = next((position for position in spare if _SEQUENCE.search(headers[position].name)), None)
    if position is None:
        return as_written
    sequence = numbers(table.cells(position)).values
    if (np.diff(sequence) > 0).all():
        return as_written
    names = [table.cells(each) for each in spare if is_owner(headers[each]) or _LINE.fullmatch(headers[each].name)]
    keys = zip(lists.tolist(), *names, strict=True)
    line_numbers: dict[tuple[object, ...], int] = {}
    line = np.array([line_numbers.setdefault(key, len(line_numbers)) for key in keys])
    order = np.lexsort((sequence, line))
    is_numbered = (np.diff(line[order]) > 0) | (np.diff(sequence[order]) > 0)
    if not is_numbered.all() or (order == as_written).all():
        return as_written
    trace.notices.append(f"the rows were not in the order of {table.label(position)}, and were put in that order")
    return order


def _changes(cells: _Cells) -> Bools:
    """For each leg. An empty cell changes nothing, as a name may stand only on its line's first row."""
    values = cells[np.maximum.accumulate(np.where(cells != "", np.arange(len(cells)), 0))]
    return np.asarray(values[1:] != values[:-1])


def _values_last(changes: Bools) -> bool:
    return bool((changes[1:] & changes[:-1]).sum() <= _SINGLE_ROW_SHARE * changes.sum())


def _count_begins_again(cells: _Cells) -> Bools:
    """Where its first two cells come again: those of a count of points, or of a flag on each line's first point."""
    if len(cells) < 2 or cells[0] == cells[1] or numbers([cells[0]]).values[0] not in (0, 1):
        return np.zeros(len(cells) - 1, bool)
    return np.append((cells[1:-1] == cells[0]) & (cells[2:] == cells[1]), False)


def _jumps(legs: Floats, marked: Bools) -> Bools:
    """None unless most marked legs jump or repeat a point. A street's name also changes at one long leg, a ferry."""
    others = legs[~marked & (legs > 0)]
    jumps = legs > _JUMP * (np.median(others) if len(others) else np.inf)
    like_breaks = marked & (jumps | (legs == 0))
    return np.asarray(jumps & (like_breaks.sum() >= marked.sum() / 2))
