"""Wording for messages, and the one guard that keeps foreign text inert."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import lru_cache

# Control characters, line separators, direction overrides, surrogates and what XML forbids.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]")

# Slips that spelling alone does not reveal.
_SYNONYMS = {
    "latitude": "lat", "lon": "lng", "long": "lng", "longitude": "lng", "acc": "accuracy_m",
    "sat": "satellites", "sats": "satellites", "alt": "altitude_m", "ele": "altitude_m",
    "elevation": "altitude_m", "heading": "bearing_deg", "course": "bearing_deg", "velocity": "speed_mps",
    "command": "cmd", "gps": "location", "position": "location", "accel": "accelerometer",
    "gyro": "gyroscope", "mag": "magnetometer", "compass": "magnetometer", "baro": "barometer",
    "pressure": "barometer", "t": "at_s", "time": "at_s", "time_s": "at_s", "keyframes": "timeline",
    "sigma": "std", "stddev": "std", "p": "probability", "prob": "probability",
}  # fmt: skip
# No choice is this long, and comparing takes time by the square of the length.
_LONGEST_SLIP = 80
# How alike two spellings must be, from 0 to 1. Below this, guesses mislead more often than they help.
_ALIKE = 0.8


def printable(text: str) -> str:
    """One line that is safe in a terminal or in XML: anything that could act is spelled out."""
    if text.isascii() and text.isprintable():
        return text
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shorten(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def unicode_text(text: str) -> str:
    """JSON and a shell can both give half a character, which no output can hold."""
    return text.encode(errors="replace").decode()


def count(number: int, noun: str, plural: str = "") -> str:
    """`1 note`, `2,048 notes`. Give the `plural` where an s at the end is wrong."""
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number:,} {noun}"


def first_few(items: Sequence[str], most: int) -> str:
    """`a, b, c and 4 more`."""
    shown = ", ".join(items[:most])
    if len(items) > most:
        return f"{shown} and {len(items) - most:,} more"
    return shown


def quantity(value: float, unit: str, digits: int = 4) -> str:
    """`1.987 m`, `10°`."""
    number = f"{value:,.0f}" if abs(value) >= 10**digits else f"{value:.{digits}g}"
    return f"{number}{unit}" if unit in ("", "°") else f"{number} {unit}"


def without_trailing_zeros(number: str) -> str:
    """Such as 2.5 for 2.500, and 20 for 20.000."""
    return number.rstrip("0").rstrip(".") if "." in number else number


def moment(seconds: float) -> str:
    """Seconds, to the millisecond."""
    return without_trailing_zeros(f"{seconds:,.3f}") + " s"


def length(metres: float) -> str:
    return quantity(metres, "m") if metres < 1000 else quantity(metres / 1000, "km")


def percentiles(milliseconds: dict[str, float]) -> str:
    return ", ".join(f"{name} {quantity(value, 'ms', 3)}" for name, value in milliseconds.items())


def fault_counts(counts: dict[str, int]) -> str:
    """`12 changed, 3 dropped`."""
    return ", ".join(f"{number:,} {what}" for what, number in counts.items()) or "no command was touched"


def clock(seconds: float) -> str:
    """`1:05` or `2:01:05`."""
    minutes, whole_seconds = divmod(int(seconds), 60)
    if minutes < 60:
        return f"{minutes}:{whole_seconds:02}"
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{whole_seconds:02}"


def iso_time(unix_seconds: float) -> str:
    date = datetime(1970, 1, 1) + timedelta(seconds=unix_seconds)
    return date.isoformat(timespec="microseconds") + "Z"


def likely_meant(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` looks like a slip for, if any."""
    folded = word[:_LONGEST_SLIP].strip().lower().replace("-", "_")
    return _closest(folded, tuple(choices))


@lru_cache(maxsize=1024)  # A client makes the same slip in every command.
def _closest(folded: str, known: tuple[str, ...]) -> str | None:
    import difflib

    if _SYNONYMS.get(folded) in known:
        return _SYNONYMS[folded]
    stem = folded.rpartition("_")[0] or folded
    for choice in known:
        # The same name with its unit left off, or with another unit.
        if "_" in choice and choice.rpartition("_")[0] in (folded, stem):
            return choice
    matches = difflib.get_close_matches(folded, known, n=1, cutoff=_ALIKE)
    return matches[0] if matches else None


def did_you_mean(guess: str | None) -> str:
    """A bracket for the end of a clause, or nothing without a guess."""
    return f" (did you mean '{shorten(guess)}'?)" if guess else ""


def unknown_choice(what: str, word: str, choices: Iterable[str]) -> str:
    """A message that names the unknown word, the likely intent and every choice."""
    known = list(choices)
    hint = did_you_mean(likely_meant(word, known))
    return f"unknown {what} '{shorten(word)}'{hint}; the choices are {', '.join(known) or 'none'}"
