"""The times of a table's rows. Where they have to be guessed, its other columns of times have a say."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from scproxy.errors import InputError
from scproxy.timeline.samples import Bools, Floats, leg_distances
from scproxy.traces.cell_numbers import first_filled, numbers
from scproxy.traces.dates import DAY_S
from scproxy.traces.tables.column_values import ColumnValues
from scproxy.traces.tables.headers import BY_CELLS, Column
from scproxy.traces.tables.layout import time_columns
from scproxy.traces.tables.units import factor_of
from scproxy.traces.times import TimeHints, from_gps_time, parse_one_time, parse_times, unix_unit
from scproxy.traces.trace import Trace

_TIME_OF_DAY = re.compile(r"\s*\d{1,2}(:\d|\.\d\d\.\d\d)")
_CELLS_LOOKED_AT = 20
# Another column is better if it gives a time to about twice as many rows.
_MANY_MORE_ROWS = 1.9
# A count that is this far from the date beside it has another epoch than Unix time.
_YEARS_S = 2000 * DAY_S

# The longest usual gaps between rows that are not absurd. A count since boot gets less benefit of the doubt.
_SLOWEST_MOTION_S = 5
_SLOWEST_MOTION_SINCE_BOOT_S = 1.5
_SLOWEST_TRAVELLING_S = 99
_SLOWEST_AT_REST_S = 900
_SLOWEST_DATED_S = 7 * DAY_S
# The least speed of someone who travels.
_SLOWEST_MPS = 0.1
# A count that begins with more digits than this did not start with the log.
_DIGITS_FROM_START = 5
# A device travels if this share of its pairs of legs go onward: if they get this far for their length.
_ONWARD_SHARE = 0.6
_STRAIGHTNESS = 0.9
_FIXES_LOOKED_AT = 1000


class _ColumnTimes(NamedTuple):
    """One column, read as times."""

    column: Column
    t: Floats
    notices: list[str]
    # Whether they are numbers that name no unit.
    guessed: bool

    @property
    def is_dated(self) -> bool:
        return unix_unit(np.fmax.reduce(self.t, initial=0)) == "s"

    def usable(self, rows: Bools) -> int:
        """How many of these rows have a time of their own."""
        return len(np.unique(self.t[rows & ~np.isnan(self.t)]))

    def contradicts(self, clock: "_ColumnTimes") -> bool:
        """Whether they drift apart by more than a delay, or the clock's own coarseness, explains."""
        both = ~np.isnan(self.t + clock.t)
        ticks = np.unique(clock.t[both])
        if len(ticks) < 2:
            return False
        least, most = np.percentile((clock.t - self.t)[both], [5, 95])
        coarseness = 2 * np.median(np.diff(ticks))
        delay = np.ptp(ticks) / 4
        return bool(most - least > coarseness + delay)


def read_times(columns: ColumnValues, trace: Trace, places: Floats | None) -> Floats:
    """`places` has each row's latitude and longitude, if the table has any."""
    if not columns.has("time"):
        if not trace.options.ground_speed and len(columns.table) > 1:
            trace.notices.append("name a column of times with --column time=HEADER")
        return np.full(len(columns.table), np.nan)
    times = _parse(columns, columns.layout["time"], places)
    if not times.column.chosen:
        times = _best_times(columns, times, places)
    columns.read.add(times.column.position)
    if times.column.rank == BY_CELLS or times.column != columns.layout["time"]:
        trace.notices.append(f"the times were taken from {columns.table.label(times.column.position)}")
    trace.notices += times.notices

    if columns.has("start_time") and not times.is_dated:
        return times.t + parse_times(columns.text("start_time"), trace.notices)
    if times.guessed or not times.is_dated:
        trace.epoch = _epoch(columns, times) or trace.epoch
    return times.t


def _best_times(columns: ColumnValues, first: _ColumnTimes, places: Floats | None) -> _ColumnTimes:
    """Another column, if the first would lose most rows, or was read by a guess that the other contradicts."""
    wanted = np.ones(len(first.t), bool)
    if places is not None and not columns.sensors:  # A row that repeats a position is no loss.
        moved = np.diff(places, axis=0, prepend=np.nan).any(axis=1)
        wanted = moved & ~np.isnan(places[:, 0])
    usable = first.usable(wanted)
    in_doubt = first.guessed and not first.is_dated
    if usable > wanted.sum() / 2 and not in_doubt:
        return first

    for other in _other_times(columns, first.column, places):
        if in_doubt and other.is_dated and first.contradicts(other):
            if other.usable(wanted) > usable / 2:
                return other
            raise _disagreement(columns, first.column, other.column)
        if other.usable(wanted) > _MANY_MORE_ROWS * usable:
            return other
    return first


def _other_times(columns: ColumnValues, first: Column, places: Floats | None) -> list[_ColumnTimes]:
    others = []
    for column in time_columns(columns.table, chosen={}):
        if column.position != first.position:
            with suppress(InputError):
                others.append(_parse(columns, column, places))
    return others


def _disagreement(columns: ColumnValues, first: Column, other: Column) -> InputError:
    table = columns.table
    names = f"{table.label(first.position)} and {table.label(other.position)}"
    option = table.option("time", first.position, unit="UNIT")
    return InputError(f"the times in {names} disagree; name the unit, s, ms, us or ns, with {option}")


def _parse(columns: ColumnValues, column: Column, places: Floats | None) -> _ColumnTimes:
    name = columns.table.meanings.each[column.position].name
    cells, unit = columns.cells_and_unit("time", column)
    if name.startswith("sec") and columns.has("hour", "minute"):
        cells = _joined(":", columns.text("hour"), columns.text("minute"), cells)
    has_dates = columns.has("date") and columns.layout["date"].position != column.position
    if has_dates and any(map(_TIME_OF_DAY.match, cells[:_CELLS_LOOKED_AT])):
        cells = [f"{date} {time}" if time else "" for date, time in zip(_dates(columns), cells, strict=True)]

    factor = factor_of("time", unit)
    slowest, slowest_dated = _slowest_gaps(columns, column, places)
    hints = TimeHints(
        unit=factor,
        unknown_unit="" if factor else unit,
        option=columns.table.option("time", column.position, unit="UNIT"),
        decimal_mark=columns.decimal_mark,
        has_dates=has_dates,
        has_sensors=bool(columns.sensors),
        slowest=slowest,
        slowest_dated=slowest_dated,
    )
    notices: list[str] = []
    t = parse_times(cells, notices, hints)
    if "gpsepoch" in name:
        t = from_gps_time(t)
    are_numbers = bool(np.isfinite(numbers(first_filled(cells)[:1], columns.decimal_mark).values).any())
    return _ColumnTimes(column, t, notices, guessed=are_numbers and not factor)


def _dates(columns: ColumnValues) -> list[str]:
    dates = columns.text("date")
    are_days_of_the_month = columns.has("year", "month") and dates[0].strip().isdecimal()
    if are_days_of_the_month:
        return _joined("-", columns.text("year"), columns.text("month"), dates)
    return dates


def _joined(separator: str, *columns: list[str]) -> list[str]:
    return [separator.join(map(str.strip, row)) for row in zip(*columns, strict=True)]


def _epoch(columns: ColumnValues, times: _ColumnTimes) -> float | None:
    """What the times count from, if a date stands beside them."""
    for other in columns.table.meanings.candidates(chosen={}).get("time", []):
        if other.position in columns.read:
            continue
        date = parse_one_time(columns.table.cells(other.position)[0])
        epoch = date - float(times.t[0])
        if unix_unit(date) == "s" and epoch > _YEARS_S:
            columns.read.add(other.position)
            return epoch
    return None


def _slowest_gaps(columns: ColumnValues, column: Column, places: Floats | None) -> tuple[float, float]:
    """The longest usual gaps that are not absurd for this table: for a counter, and for Unix time."""
    track = np.empty((0, 2))
    if places is not None:
        track = places[np.isfinite(places).all(axis=1)][:_FIXES_LOOKED_AT]
    legs = leg_distances(track)
    # How long a usual leg takes at a crawl.
    crawl = float(np.median(legs)) / _SLOWEST_MPS if len(legs) else 0
    travels = _travels(track, legs)
    whole_digits = columns.table.first_cell(column.position).partition(".")[0]
    since_boot = len(whole_digits) > _DIGITS_FROM_START

    has_motion_sensor = any(sensor != "barometer" for sensor in columns.sensors)
    if has_motion_sensor:
        counted = _SLOWEST_MOTION_SINCE_BOOT_S if since_boot else _SLOWEST_MOTION_S
        dated = _SLOWEST_MOTION_S if travels or not crawl else _SLOWEST_DATED_S
    else:
        counted = _SLOWEST_TRAVELLING_S if travels or since_boot else _SLOWEST_AT_REST_S
        dated = _SLOWEST_AT_REST_S if travels else _SLOWEST_DATED_S
    return max(crawl, counted), max(crawl, dated)


def _travels(track: Floats, legs: Floats) -> bool:
    """A device at rest wanders to and fro, and one that travels goes on the way it came."""
    pair_lengths = legs[:-1:2] + legs[1::2]
    onward = leg_distances(track[::2]) > _STRAIGHTNESS * pair_lengths
    return len(onward) > 2 and bool(onward.mean() > _ONWARD_SHARE)
