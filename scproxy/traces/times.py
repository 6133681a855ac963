"""A column of times in any common spelling, as seconds: counts, times of day, or dates."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scproxy.errors import InputError
from scproxy.text import quantity, shorten
from scproxy.timeline.samples import Floats
from scproxy.traces.cell_numbers import BLANKS, SAMPLE_CELLS, first_filled, numbers
from scproxy.traces.dates import CLOCK, COMPACT_DATE, DAY_S, parse_dates

# What counts as a plausible Unix time: from 1990 to 2100.
_EARLIEST_UNIX_S = 631e6
_LATEST_UNIX_S = 4.1e9
_COUNTS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
# No phone's sensor is quicker.
_QUICKEST_GAP_S = 1e-4
# Seconds in larger steps than this might as well be milliseconds, so the user is told.
_LONGEST_PLAIN_GAP_S = 10

# GPS time began at this Unix time. By 1999 it was 13 s ahead, and it has gained one at each leap second since.
_GPS_EPOCH = 315_964_800
_EARLY_LEAP_SECONDS = 13
_LEAP_SECONDS = (1_136_073_600, 1_230_768_000, 1_341_100_800, 1_435_708_800, 1_483_228_800)

# A spreadsheet's numbers for the days of 1970, 1990 and about 2100.
_SPREADSHEET_EPOCH_DAY = 25_569
_EARLIEST_SPREADSHEET_DAY = 32_874
_LATEST_SPREADSHEET_DAY = 73_000
# Steps that are too small to be seconds. Sensors can be as quick as a day number is slow, and fixes cannot.
_DAY_STEP_OF_FIXES = 0.03
_DAY_STEP_OF_SENSORS = 9e-4

# As a minute turns, HHMMSS leaps by more than 40, although only a short step has passed.
_MINUTE_LEAP = 40
_SHORT_STEP_S = 20

_CLOCK_ONLY = re.compile(
    r"(?:(?P<first>\d{1,4}):)?(?P<middle>\d{1,4}):(?P<last>\d\d?(?:[.,:]\d+)?)\s*(?P<half>[ap]m)?z?",
    re.IGNORECASE | re.ASCII,
)


class TimeHints(NamedTuple):
    """What the rest of a table says about its time column."""

    # The seconds in one count, or else a unit in the header that is not known.
    unit: float | None = None
    unknown_unit: str = ""
    # The option that would name the UNIT. Only a table has one.
    option: str = ""
    decimal_mark: str = "."
    has_dates: bool = False
    has_sensors: bool = False
    # The longest usual gap between rows that is not absurd, in seconds: for a counter, and for Unix time.
    slowest: float = math.inf
    slowest_dated: float = math.inf

    @property
    def advice(self) -> str:
        """What to do where the unit is in doubt."""
        return f"name the unit with {self.option}" if self.option else "write them as dates, or as Unix time"


_NO_HINTS = TimeHints()


def parse_times(cells: Sequence[str], notices: list[str], hints: TimeHints = _NO_HINTS) -> Floats:
    """Seconds, NaN where unreadable."""
    cells = [cell.strip() for cell in cells]
    sample = _spread_sample(cells)
    if not sample:
        return np.full(len(cells), np.nan)
    half = len(sample) / 2
    clocks = sum(1 for cell in sample if _CLOCK_ONLY.fullmatch(cell))
    if clocks > half:
        return _clock_times(cells)
    counts = np.isfinite(numbers(sample, hints.decimal_mark).values).sum()
    if counts > half and not COMPACT_DATE.fullmatch(sample[0]):
        return _counted_times(numbers(cells, hints.decimal_mark).values, sample[0], hints, notices)
    times = parse_dates(cells, notices)
    if np.isnan(times).all():
        notices.append(f"times such as '{shorten(sample[0])}' cannot be read; write them as in 2027-01-02T10:00:00Z")
    return times


def parse_one_time(cell: str) -> float:
    """NaN where it is unreadable or unclear."""
    try:
        return float(parse_times([cell], notices=[])[0])
    except InputError:
        return math.nan


def unix_unit(count: float) -> str | None:
    """The unit in which a number is a plausible Unix time."""
    for unit, rate in _COUNTS_PER_SECOND.items():
        if _EARLIEST_UNIX_S < count / rate < _LATEST_UNIX_S:
            return unit
    return None


def shows_a_clock(cell: str) -> bool:
    """Whether a cell is a time of day, alone or with a date."""
    if _CLOCK_ONLY.fullmatch(cell):
        return cell.count(":") > 1
    return bool(CLOCK.search(cell)) and not math.isnan(parse_one_time(cell))


def from_gps_time(seconds: Floats) -> Floats:
    """Unix time, with the leap seconds that held at the first of them."""
    times = seconds + _GPS_EPOCH
    later_leap_seconds = np.searchsorted(_LEAP_SECONDS, np.fmin.reduce(times))
    return times - _EARLY_LEAP_SECONDS - later_leap_seconds


def unwrap_days(times_of_day: Floats, period: float = DAY_S) -> Floats:
    """Count on past midnight. A small step back is a glitch, and any other goes forward, however long the pause."""
    known = ~np.isnan(times_of_day)
    largest_glitch = period / 24
    turns_back = (np.diff(times_of_day[known]) + largest_glitch) // period
    days = -np.append(0, np.cumsum(turns_back))[: known.sum()]
    unwrapped = times_of_day.copy()
    unwrapped[known] += period * days
    return unwrapped


def _spread_sample(cells: list[str]) -> list[str]:
    """A few cells that hold something, from all over the column."""
    stride = max(1, len(cells) // SAMPLE_CELLS)
    return [cell for cell in cells[::stride] if cell.lower() not in BLANKS] or first_filled(cells)


def _counted_times(counts: Floats, first_cell: str, hints: TimeHints, notices: list[str]) -> Floats:
    """Plain numbers: Unix time, a spreadsheet's days, HHMMSS, or a counter."""
    if hints.unit is not None:
        return counts * hints.unit
    known = counts[~np.isnan(counts)]
    typical = float(np.median(known))
    steps = np.abs(np.diff(known))
    gap = float(np.median(steps[steps > 0])) if steps.any() else 0

    unit = unix_unit(typical)
    if unit and gap / _COUNTS_PER_SECOND[unit] <= hints.slowest_dated:
        return counts / _COUNTS_PER_SECOND[unit]

    day_step = _DAY_STEP_OF_SENSORS if hints.has_sensors else _DAY_STEP_OF_FIXES
    if _EARLIEST_SPREADSHEET_DAY < typical < _LATEST_SPREADSHEET_DAY and 0 < gap < day_step:
        notices.append("the times look like spreadsheet dates, and were read as days")
        return np.round((counts - _SPREADSHEET_EPOCH_DAY) * DAY_S, 3)

    for decimals in (0, 2, 3):
        # It may have five digits before its decimals, since a spreadsheet drops the leading zero.
        fits = re.fullmatch(rf"\d{{5,6}}\d{{{decimals}}}([.,]\d+)?", first_cell)
        if fits and _is_packed_clock(known / 10**decimals, hints, has_decimals=decimals > 0):
            return unwrap_days(_unpacked(counts / 10**decimals))

    unit = _unit_of_counter(typical, gap, hints)
    # Small numbers in small steps are seconds from the start, as everybody writes them.
    if unit != "s" or gap > _LONGEST_PLAIN_GAP_S or abs(known[0]) > DAY_S:
        apart = quantity(gap / _COUNTS_PER_SECOND[unit], "s")
        notices.append(
            f"the times name no unit, and were read as {unit}, which puts the rows {apart} apart; "
            f"if that is wrong, {hints.advice}"
        )
    return counts / _COUNTS_PER_SECOND[unit]


def _unit_of_counter(typical: float, gap: float, hints: TimeHints) -> str:
    """The first unit that gives a believable rate."""
    for unit, rate in _COUNTS_PER_SECOND.items():
        if gap / rate <= hints.slowest and typical / rate < _LATEST_UNIX_S:
            too_quick = unit != "s" and gap / rate < _QUICKEST_GAP_S
            if too_quick or hints.unknown_unit:
                break
            return unit
    raise InputError(f"the unit of times such as {typical:g} is unclear; {hints.advice}")


def _is_packed_clock(counts: Floats, hints: TimeHints, *, has_decimals: bool) -> bool:
    """Whether they are HHMMSS. Seconds counted in small steps soon end in 60 to 99, and until then both agree."""
    hours, minutes, seconds = _clock_parts(counts)
    if not ((counts >= 0) & (hours < 24) & (minutes < 60) & (seconds < 60)).all():
        return False
    if hints.has_dates or "hhmm" in hints.unknown_unit.lower():
        return True
    steps = np.abs(np.diff(counts))
    if has_decimals:  # With the decimals written on, it could be any counter until a minute turns.
        is_short = np.abs(np.diff(_unpacked(counts))) < _SHORT_STEP_S
        return bool((is_short & (steps > _MINUTE_LEAP)).any())
    return bool((steps < _SHORT_STEP_S).sum() >= len(steps) / 2)


def _clock_parts(packed: Floats) -> tuple[Floats, Floats, Floats]:
    return packed // 10_000, packed % 10_000 // 100, packed % 100


def _unpacked(packed: Floats) -> Floats:
    hours, minutes, seconds = _clock_parts(packed)
    return np.round(hours * 3600 + minutes * 60 + seconds, 6)


def _clock_times(cells: Sequence[str]) -> Floats:
    """Times of day, or minutes and seconds."""
    matches = [_CLOCK_ONLY.fullmatch(cell) for cell in cells]
    readable = [match for match in matches if match]
    has_hours = any(match["first"] or match["half"] for match in readable)
    if not has_hours and all(match["last"].isdecimal() for match in readable):
        raise InputError(f"the time '{readable[0][0]}' could be hours or minutes; write times as HH:MM:SS or seconds")
    times = np.array([_clock_seconds(match) if match else math.nan for match in matches])
    period = DAY_S if has_hours else 3600
    return unwrap_days(times, period) if np.nanmax(times) < period else times


def _clock_seconds(clock: re.Match[str]) -> float:
    middle = float(clock["middle"])
    last = float(clock["last"].replace(",", ".").replace(":", "."))
    if clock["first"]:
        parts = float(clock["first"]), middle, last
    elif clock["half"]:
        parts = middle, last, 0
    else:
        parts = 0, middle, last
    hour, minute, second = parts
    if clock["half"]:
        hour %= 12
        if clock["half"].lower() == "pm":
            hour += 12
    return hour * 3600 + minute * 60 + second
