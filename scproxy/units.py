"""Quantities as people type them. Each parser also takes a plain number."""

import math
import re
from collections.abc import Sequence

from scproxy.errors import InputError

# Seconds, or the text of a note.
TimeOrNote = float | str
# Its two ends, or the text A..B. A note may have dots too, so only the source can tell where that text parts.
Stretch = tuple[TimeOrNote, TimeOrNote] | str

METRES_PER_FOOT = 0.3048
METRES_PER_MILE = 1609.344
KMH_PER_MPS = 3.6
MPS_PER_KNOT = 1852 / 3600
MPS_PER_MPH = 0.44704
STANDARD_GRAVITY = 9.80665
DEGREES_PER_SEMICIRCLE = 180 / 2**31

# Without a sign, such as 5, 5.25, .5 or 1e-05.
NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
# A number, and then its unit.
_QUANTITY = re.compile(rf"({NUMBER})\s*(\D*)", re.ASCII)
# Hours if there are any, minutes and seconds.
_CLOCK = re.compile(r"(?:(\d{1,6}):(?=\d\d:))?(\d{1,6}):([0-5]\d(?:\.\d+)?)", re.ASCII)
# Before three digits, a comma may as well group thousands.
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d\d?(?!\d))")
_SECONDS = {"": 1.0, "s": 1.0, "ms": 0.001, "m": 60.0, "min": 60.0, "h": 3600.0}
_METRES_PER_SECOND = {
    "m/s": 1.0,
    **dict.fromkeys(["km/h", "kmh", "kph"], 1 / KMH_PER_MPS),
    "mph": MPS_PER_MPH,
    **dict.fromkeys(["kn", "kt", "knots"], MPS_PER_KNOT),
}
# No quantity is meant beyond these, and within them products and quotients stay finite.
_SMALLEST = 1e-9
_LARGEST = 1e9


def _quantity(value: str | float, units: dict[str, float], expected: str, *, may_be_zero: bool = False) -> float:
    number = _number_in(value, units) if isinstance(value, str) else value
    if _SMALLEST <= number <= _LARGEST or (may_be_zero and number == 0):
        return float(number)
    raise InputError(f"'{value}' is not {expected}")


def _number_in(text: str, units: dict[str, float]) -> float:
    """NaN unless the text is a number with one of these units."""
    match = _QUANTITY.fullmatch(text.strip().lower())
    if not match:
        return math.nan
    number, unit = match.groups()
    return float(number) * units.get(unit, math.nan)


def parse_time(value: str | float) -> float:
    """Seconds from `90`, `90s`, `1.5m`, `250ms` or `1:30`."""
    clock = _CLOCK.fullmatch(value.strip()) if isinstance(value, str) else None
    if clock:
        hours, minutes, seconds = clock.groups(default="0")
        return int(hours) * 3600 + int(minutes) * 60 + float(seconds)
    expected = "a time such as 90, 90s, 1.5m, 250ms or 1:30"
    return round(_quantity(value, _SECONDS, expected, may_be_zero=True), 9)


def parse_timeout(value: str | float) -> float:
    seconds = parse_time(value)
    if seconds == 0:
        raise InputError("--timeout must be longer than 0")
    return seconds


def parse_speed(value: str | float) -> float:
    """A playback factor from `10`, `10x` or `0.5`. `max` is infinity."""
    if value == math.inf or str(value).strip().lower() == "max":
        return math.inf
    return _quantity(value, {"": 1, "x": 1, "×": 1}, "a speed such as 10, 10x, 0.5 or max")


def shown_speed(speed: float) -> float | str:
    """As `parse_speed` takes it, and as JSON can hold it."""
    return speed if speed < math.inf else "max"


def parse_rate(value: str | float) -> float:
    """Hertz from `5` or `5Hz`."""
    return _quantity(value, {"": 1, "hz": 1}, "a rate such as 1 or 50Hz")


def parse_ground_speed(value: str | float) -> float:
    """Metres per second. Text needs its unit, because `50` could mean any of them."""
    if isinstance(value, str):
        value = _DECIMAL_COMMA.sub(".", value)
    return _quantity(value, _METRES_PER_SECOND, "a speed with its unit, such as 50km/h, 30mph or 1.4m/s")


def parse_length(value: str | float) -> float:
    """Metres from `25` or `25m`."""
    return _quantity(value, {"": 1, "m": 1, "km": 1000}, "a length in metres, above 0, such as 25")


def parse_moment(value: str | float) -> float:
    """A time that may be negative, as those before a recording's first injection are."""
    text = str(value).strip()
    return -parse_time(text[1:]) if text.startswith("-") else parse_time(value)


def time_or_note(value: str | float) -> TimeOrNote:
    """Seconds, or else the text of a note. Whatever can be read as a time is a time, and never a note."""
    if not isinstance(value, str):
        return parse_moment(value)
    try:
        return parse_moment(value)
    except InputError:
        return value.strip()


def parse_stretch(value: str | Sequence[str | float]) -> Stretch:
    """`27..1:07` or `break..back`, or a pair."""
    if isinstance(value, str):
        if possible_ends(value):
            return value
    elif isinstance(value, Sequence) and len(value) == 2 and all(map(_is_given, value)):
        return time_or_note(value[0]), time_or_note(value[1])
    raise InputError(f"'{value}' is not a stretch A..B of times or notes, such as 27..1:07")


def possible_ends(text: str) -> list[tuple[TimeOrNote, TimeOrNote]]:
    """What stands before and after each `..`. Two dots alone come first, and then the last two of a longer row."""
    pairs = [(text[:at], text[at + 2 :]) for at in reversed(range(len(text))) if text.startswith("..", at)]
    pairs.sort(key=lambda pair: pair[0].endswith(".") or pair[1].startswith("."))
    return [(time_or_note(first), time_or_note(last)) for first, last in pairs if first.strip() and last.strip()]


def _is_given(end: str | float | None) -> bool:
    return end is not None and bool(str(end).strip())
