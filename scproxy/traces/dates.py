"""A column of calendar dates with their times of day, as Unix time."""

import math
import re
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from scproxy.errors import InputError
from scproxy.text import shorten
from scproxy.timeline.samples import Floats, same
from scproxy.traces.cell_numbers import BLANKS

DAY_S = 86_400
CLOCK = re.compile(r"(?<![\d:])(?P<hour>\d{1,2}):(?P<minute>\d\d?)(?::(?P<second>\d\d?)(?:[.,:](?P<fraction>\d+))?)?")
# As in 20270102100000.
COMPACT_DATE = re.compile(r"(?:19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d[0-5]\d")
_DOTTED_CLOCK = re.compile(r"(?<=\d[ T_])(\d{1,2})[.-](\d\d)[.-](\d\d)(?!\d)")
# As EXIF writes a date, and as it is written in China, Japan and Korea.
_MARKED_DATE = re.compile(r"^(\d{4})[:年년]\s?(\d\d?)[:月월]\s?(\d\d?)[日일]?")
# A date whose figures do not show which of day, month and year comes first.
_UNCLEAR_DATE = re.compile(r"(?<![\d:.-])(\d{1,2})[./-](\d{1,2})[./-](\d{2,4})")
_NAME_BEFORE_OFFSET = re.compile(r"\s*(UTC|GMT)(?=[+-]\d)", re.IGNORECASE)
_LONGEST_DATE = 100
# A trace that is longer under every order of its dates does not show which order is meant.
_LONGEST_TELLING_SPAN_S = 7 * DAY_S
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = datetime(1970, 1, 1)
# It fills in what a date lacks: a leap year that is too early to pass for a real date.
_UNDATED = datetime(1972, 1, 1)
# Hours east of UTC. IST is left out, as it is India's, Ireland's and Israel's.
_ZONES = {
    "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3, "SAST": 2,
    "HKT": 8, "SGT": 8, "JST": 9, "KST": 9,
    "AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
    "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
    "AKST": -9, "AKDT": -8, "HST": -10,
}  # fmt: skip


class _Date(NamedTuple):
    unix_time: float = math.nan
    # A name that is not among those zones, and has no offset beside it. The date was read as UTC.
    unknown_zone: str = ""


def parse_dates(cells: Sequence[str], notices: list[str]) -> Floats:
    """NaN where a cell cannot be read."""
    times = np.array([_iso(cell) for cell in cells])
    others = [row for row in np.flatnonzero(np.isnan(times)).tolist() if cells[row].lower() not in BLANKS]
    if not others:
        return times
    readings = {}
    for order in _possible_orders([cells[row] for row in others]):
        dates = [_spelled(cells[row], order) for row in others]
        times[others] = [date.unix_time for date in dates]
        readings[order] = times.copy()
    _check_zones(dates, readable=int(np.isfinite(times).sum()), notices=notices)
    return _likeliest(readings, shorten(cells[others[0]]), notices)


def _check_zones(dates: list[_Date], *, readable: int, notices: list[str]) -> None:
    """An unknown zone shifts all times alike, unless only some of them have it."""
    zones = [date.unknown_zone for date in dates if date.unknown_zone]
    if not zones:
        return
    problem = f"the offset of the time zone '{zones[0]}' is not known"
    advice = "write it in place of the name, as in +05:30"
    if zones.count(zones[0]) < readable:
        raise InputError(f"{problem}, and other times have another zone; {advice}")
    notices.append(f"{problem}, so the times were read as UTC; for the true date in an export, {advice}")


def _possible_orders(cells: Collection[str]) -> list[str]:
    """Which of the day, the month and the year could come first in all of these dates."""
    dates = {match.groups() for match in map(_UNCLEAR_DATE.search, cells) if match}
    if not dates:
        return ["day"]
    month_in_the_middle = all(int(middle) <= 12 for _, middle, _ in dates)
    orders = []
    if month_in_the_middle:
        orders.append("day")
    if all(int(first) <= 12 for first, _, _ in dates):
        orders.append("month")
    if month_in_the_middle and all(len(last) == 2 and int(last) <= 31 for _, _, last in dates):
        orders.append("year")
    return orders or ["day"]


def _likeliest(readings: dict[str, Floats], example: str, notices: list[str]) -> Floats:
    """The shortest. Days that follow each other under one order are a month or a year apart under another."""
    first = next(iter(readings.values()))
    all_agree = all(same(first, reading).all() for reading in readings.values())
    if all_agree or np.isnan(first).all():
        return first
    spans = {order: np.fmax.reduce(times) - np.fmin.reduce(times) for order, times in readings.items()}
    order = min(spans, key=lambda each: spans[each])
    if len(set(spans.values())) > 1 and spans[order] > _LONGEST_TELLING_SPAN_S:
        raise InputError(f"'{example}' could have the {' or the '.join(spans)} first; write dates as YYYY-MM-DD")
    notices.append(f"dates such as '{example}' were read with the {order} first")
    return readings[order]


def _iso(cell: str) -> float:
    try:
        return _unix_time(datetime.fromisoformat(cell.replace("/", "-")))
    except (ValueError, OverflowError):
        return math.nan


def _spelled(cell: str, order: str) -> _Date:
    """A date in any other spelling than ISO's."""
    text = _DOTTED_CLOCK.sub(r"\1:\2:\3", cell[:_LONGEST_DATE])
    text = _MARKED_DATE.sub(r"\1-\2-\3 ", text)
    text = text.replace("_", " ")
    clock = CLOCK.search(text)
    if clock is None:
        return _parse_date(text, order) if COMPACT_DATE.fullmatch(text) else _Date()
    # The library is slow, so it sees each hour once, and the minutes and seconds are added here.
    on_the_hour = f"{text[: clock.start()]}{clock['hour']}:00:00{text[clock.end() :]}"
    seconds = float(f"{clock['second'] or 0}.{clock['fraction'] or 0}")
    hour, unknown_zone = _parse_date(on_the_hour, order)
    return _Date(hour + int(clock["minute"]) * 60 + seconds, unknown_zone)


@lru_cache(maxsize=256)
def _parse_date(text: str, order: str) -> _Date:
    from dateutil import parser

    # In `UTC+02:00` the sign is ISO's, which the library would turn round.
    text = _NAME_BEFORE_OFFSET.sub(" ", text)
    day_first = order == "day" and bool(_UNCLEAR_DATE.search(text))
    try:
        date = parser.parse(text, default=_UNDATED, dayfirst=day_first, yearfirst=order == "year", tzinfos=_zone)
        return _Date(_unix_time(date), unknown_zone=date.tzname() or "")
    except (ValueError, ArithmeticError):
        return _Date()


def _zone(name: str | None, offset_s: int | None) -> timezone:
    """Only an unknown zone keeps its name."""
    if offset_s is not None:
        return timezone(timedelta(seconds=offset_s), "")
    if name in _ZONES:
        return timezone(timedelta(hours=_ZONES[name]), "")
    return timezone(timedelta(0), name or "")


def _unix_time(date: datetime) -> float:
    epoch = _EPOCH if date.tzinfo else _NAIVE_EPOCH
    return (date - epoch).total_seconds()
