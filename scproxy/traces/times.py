"""A column of times in any common spelling, as seconds."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from scproxy.errors import InputError
from scproxy.text import shorten
from scproxy.timeline.samples import Floats, median_gap, same
from scproxy.traces.cells import BLANKS, numbers

DAY_S = 86_400
# From 1990 to 2100: what counts as a plausible Unix time.
UNIX_RANGE = (631e6, 4.1e9)
_SPREADSHEET_DAYS = (32_874, 73_000)
_SPREADSHEET_EPOCH_DAY = 25_569
_CLOCK = re.compile(r"(?<![\d:])(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,:](\d+))?)?")
_DOTTED_CLOCK = re.compile(r"(?<=\d[ T_])(\d{1,2})[.-](\d\d)[.-](\d\d)(?!\d)")
_CLOCK_ONLY = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):(\d\d(?:[.,]\d+)?)\s*([ap]m)?z?", re.IGNORECASE | re.ASCII)
_COMPACT = re.compile(r"(?:19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d[0-5]\d")
_DAY_AND_MONTH = re.compile(r"(?<![\d:.-])(\d{1,2})[./-](\d{1,2})[./-]\d{2,4}")


def parse_times(cells: Sequence[str], notices: list[str], *, unit: float | None = None, mark: str = ".") -> Floats:
    """Seconds, NaN where unreadable. `unit` is the seconds in one count, where a header says so."""
    cells = [cell.strip() for cell in cells]
    sample = [cell for cell in cells[:: max(1, len(cells) // 50)] if cell.lower() not in BLANKS]
    sample = sample or [cell for cell in cells if cell.lower() not in BLANKS][:50]
    if not sample:
        return np.full(len(cells), np.nan)
    most = len(sample) / 2
    if sum(bool(_CLOCK_ONLY.fullmatch(cell)) for cell in sample) > most:
        return _clock_times(cells)
    if np.isfinite(numbers(sample, mark)[0]).sum() > most and not _COMPACT.fullmatch(sample[0]):
        return _counted_times(numbers(cells, mark)[0], unit, notices)
    return _calendar_times(cells, notices)


def parse_one_time(cell: str) -> float:
    return float(parse_times([cell], [])[0])


def unwrap_days(times_of_day: Floats, period: float = DAY_S) -> Floats:
    """Count on past midnight."""
    known, result = ~np.isnan(times_of_day), times_of_day.copy()
    result[known] = np.unwrap(times_of_day[known], period=period)
    return result


def _counted_times(counts: Floats, unit: float | None, notices: list[str]) -> Floats:
    if unit is not None:
        return counts * unit
    known = counts[~np.isnan(counts)]
    typical = float(np.median(known))
    for per_second in (1, 1e3, 1e6, 1e9):
        if UNIX_RANGE[0] < typical / per_second < UNIX_RANGE[1]:
            return counts / per_second
    if _SPREADSHEET_DAYS[0] < typical < _SPREADSHEET_DAYS[1] and 0 < (median_gap(known) or 0) < 9e-4:
        notices.append("the times look like spreadsheet dates, and were read as days")
        return np.round((counts - _SPREADSHEET_EPOCH_DAY) * DAY_S, 3)
    if typical > UNIX_RANGE[1]:
        raise InputError(f"the unit of times such as {typical:.0f} is unclear; add it to the header, as in `time (ms)`")
    return counts


def _clock_times(cells: Sequence[str]) -> Floats:
    matches = [_CLOCK_ONLY.fullmatch(cell) for cell in cells]
    readable = [match for match in matches if match]
    has_hours = any(match[1] or match[4] for match in readable)
    if not has_hours and all(match[3].isdecimal() for match in readable):
        raise InputError(f"the time '{readable[0][0]}' could be hours or minutes; write times as HH:MM:SS or seconds")

    def seconds(match: re.Match[str]) -> float:
        parts = [float(part.replace(",", ".")) for part in match.groups()[:3] if part]
        hour, minute, second = parts if len(parts) == 3 else [*parts, 0] if match[4] else [0, *parts]
        hour = hour % 12 + 12 * (match[4].lower() == "pm") if match[4] else hour
        return hour * 3600 + minute * 60 + second

    times = np.array([seconds(match) if match else math.nan for match in matches])
    period = DAY_S if has_hours else 3600
    return unwrap_days(times, period) if np.nanmax(times) < period else times


def _calendar_times(cells: Sequence[str], notices: list[str]) -> Floats:
    times = np.array([_iso(cell) for cell in cells])
    others = [index for index in np.flatnonzero(np.isnan(times)).tolist() if cells[index].lower() not in BLANKS]
    if not others:
        return times
    pairs = {(int(match[1]), int(match[2])) for index in others if (match := _DAY_AND_MONTH.search(cells[index]))}
    day_first_fits, month_first_fits = all(b <= 12 for _, b in pairs), all(a <= 12 for a, _ in pairs)
    orders = [True, False] if day_first_fits and month_first_fits else [day_first_fits]
    readings = []
    for day_first in orders:
        times[others] = [_spelled(cells[index], day_first) for index in others]
        readings.append(times.copy())
    if len(readings) == 1 or np.isnan(times).all() or same(readings[0], readings[1]).all():
        return readings[0]
    # Days that follow each other under one order are a month apart under the other.
    spans = [float(np.nanmax(reading) - np.nanmin(reading)) for reading in readings]
    example = shorten(cells[others[0]])
    if spans[0] != spans[1] and min(spans) > 7 * DAY_S:
        raise InputError(f"'{example}' could have the day or the month first; write dates as YYYY-MM-DD")
    day_first = spans[0] <= spans[1]
    notices.append(f"dates such as '{example}' were read with the {'day' if day_first else 'month'} first")
    return readings[0 if day_first else 1]


def _iso(cell: str) -> float:
    try:
        return _seconds(datetime.fromisoformat(cell))
    except (ValueError, OverflowError):
        return math.nan


def _spelled(cell: str, day_first: bool) -> float:
    # The library is slow, so it sees each hour once; minutes and seconds are added here.
    cell = _DOTTED_CLOCK.sub(r"\1:\2:\3", cell[:100]).replace("_", " ")
    clock = _CLOCK.search(cell)
    if clock is None:
        return _parse_date(cell, day_first) if _COMPACT.fullmatch(cell) else math.nan
    hour = _parse_date(f"{cell[: clock.start()]}{clock[1]}:00:00{cell[clock.end() :]}", day_first)
    return hour + int(clock[2]) * 60 + float(f"{clock[3] or 0}.{clock[4] or 0}")


@lru_cache(maxsize=256)
def _parse_date(text: str, day_first: bool) -> float:
    from dateutil import parser

    # In `UTC+02:00` the sign is ISO's, which the library would turn round.
    text = re.sub(r"(?i)\s*(UTC|GMT)(?=[+-]\d)", " ", text)
    try:
        day_first = day_first and bool(_DAY_AND_MONTH.search(text))
        return _seconds(parser.parse(text, dayfirst=day_first, tzinfos=lambda _name, offset: offset or 0))
    except (ValueError, ArithmeticError):
        return math.nan


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
