"""Decides which column of a table holds which field, by its header or else by its cells."""

from collections.abc import Mapping

import numpy as np

from scproxy.errors import InputError
from scproxy.timeline.options import ReadOptions
from scproxy.timeline.samples import same
from scproxy.traces.cell_numbers import decimal_mark, numbers
from scproxy.traces.tables.headers import BY_CELLS, Column
from scproxy.traces.tables.table import Table
from scproxy.traces.tables.units import factor_of
from scproxy.traces.times import shows_a_clock, unix_unit

# The column of each field that a table has.
ColumnLayout = dict[str, Column]

# What else has numbers as large as Unix time.
_NUMBERING_WORDS = {"id", "index", "no", "nr", "number", "serial", "tag", "imei", "mmsi", "phone", "cell", "odometer"}
_TIME_WORDS = {"time", "timestamp", "stamp", "elapsed", "offset", "clock", "uptime", "ms", "millis", "micros", "nanos"}
# These count even where all their cells are empty.
_TELLING_WHEN_EMPTY = ("lat", "lng", "gap")
_CELLS_TRIED_AS_TIMES = 5
_MOST_RIVALS_NAMED = 10


def choose_columns(table: Table, options: ReadOptions) -> ColumnLayout:
    """One error lists every field that has rivals."""
    rivals = {}
    for field, candidates in table.meanings.candidates(options.columns).items():
        if best := _best(table, field, candidates):
            rivals[field] = best
    if "time" not in rivals and not options.ground_speed:
        times = _timed_by_cells(table, rivals)
        if times:
            rivals["time"] = times
    doubts = [_describe_doubt(table, field, columns) for field, columns in rivals.items() if len(columns) > 1]
    if len(doubts) > 1:
        raise InputError("\n  ".join(["several columns fit:", *doubts]))
    if doubts:
        raise InputError(doubts[0])
    return {field: columns[0] for field, columns in rivals.items()}


def time_columns(table: Table, chosen: Mapping[str, str]) -> list[Column]:
    """All that could hold the times, by their headers or by their cells."""
    found = table.meanings.candidates(chosen)
    return [*found.get("time", []), *_timed_by_cells(table, found)]


def _timed_by_cells(table: Table, found: dict[str, list[Column]]) -> list[Column]:
    """Where no header is known to mean the time: the columns whose cells are times, or else the dates."""
    dates = found.get("date", [])[:1]
    if dates and _holds_times(table, dates[0].position):
        return dates
    taken = {column.position for columns in found.values() for column in columns}
    free = [position for position in table.positions if position not in taken]
    timed = [position for position in free if _holds_times(table, position)]
    if not timed:
        timed = [position for position in free if _counts_time(table, position)]
    # A time that is the same in every row is that of the trip or of the export.
    running = [position for position in timed if len(set(table.cells(position))) > 1]
    columns = [
        Column(rank=BY_CELLS, position=position, unit=table.meanings.each[position].unit_for("time"))
        for position in running or timed[:1]
    ]
    return _distinct(table, columns) or dates


def _counts_time(table: Table, position: int) -> bool:
    """Whether a column such as `sensor_time_ns` speaks of time, and its numbers rise."""
    words = table.meanings.each[position].words
    if len(words) > 1 and words[-1] == "ms":  # After another word, it may as well be metres per second.
        words = words[:-1]
    if _TIME_WORDS.isdisjoint(words):
        return False
    sample = table.sample(position)
    steps = np.diff(numbers(sample, decimal_mark(sample)).values)
    return bool((steps >= 0).all() and steps.any())


def _holds_times(table: Table, position: int) -> bool:
    sample = table.sample(position)[:_CELLS_TRIED_AS_TIMES]
    if sample and all(map(unix_unit, numbers(sample).values.tolist())):
        return _NUMBERING_WORDS.isdisjoint(table.meanings.each[position].words)
    return sum(map(shows_a_clock, sample)) > len(sample) / 2


def _best(table: Table, field: str, candidates: list[Column]) -> list[Column]:
    """Those of the best rank that has any cells. More than one is a doubt that the user must settle."""
    filled = [column for column in candidates if column.chosen or table.sample(column.position)]
    if field.startswith("magnetometer"):  # iOS gives zeros for a field that it has not calibrated.
        filled = [column for column in filled if numbers(table.sample(column.position)).values.any()] or filled
    if not filled:
        return candidates[:1] if field in _TELLING_WHEN_EMPTY else []
    by_position: dict[int, Column] = {}
    for column in filled:
        if column.rank == filled[0].rank:
            by_position.setdefault(column.position, column)
    return _distinct(table, _in_one_spelling(table, field, sorted(by_position.values())))


def _in_one_spelling(table: Table, field: str, columns: list[Column]) -> list[Column]:
    """The same speed or time is often given in several units or spellings, and then any one will do."""
    if field == "time":
        header = table.headers[columns[0].position]
        return [column for column in columns if table.headers[column.position] == header]
    if field in ("lat", "lng") or columns[0].chosen:
        return columns
    columns = [column for column in columns if factor_of(field, column.unit)] or columns
    factor = factor_of(field, columns[0].unit)
    return [column for column in columns if factor_of(field, column.unit) == factor]


def _distinct(table: Table, columns: list[Column]) -> list[Column]:
    """Without the columns that only repeat the first."""
    if len(columns) < 2:
        return columns
    first, *others = columns
    cells = table.cells(first.position)
    return [first, *(other for other in others if not _agree(cells, table.cells(other.position)))]


def _agree(cells: list[str], others: list[str]) -> bool:
    if cells == others:
        return True
    values, unreadable = numbers(cells)
    return not unreadable.any() and bool(same(values, numbers(others).values).all())


def _describe_doubt(table: Table, field: str, columns: list[Column]) -> str:
    positions = [column.position for column in columns[:_MOST_RIVALS_NAMED]]
    labels = " or ".join(map(table.label, positions))
    how = "HEADER" if all(map(table.has_own_header, positions)) else "NUMBER"
    return f"{field} could be {labels}; choose with --column {field}={how}"
