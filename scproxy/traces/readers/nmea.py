"""NMEA 0183. A receiver spreads each fix over several sentences, which share its time. Together they are an epoch."""

import math
import re
from array import array
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pynmea2

from scproxy.timeline.samples import Bools, Floats
from scproxy.traces.cleaning import add_fixes
from scproxy.traces.dates import DAY_S
from scproxy.traces.text_columns import check_row_count
from scproxy.traces.times import unwrap_days
from scproxy.traces.trace import NO_FIX, Trace, filled
from scproxy.traces.trace_file import TraceFile
from scproxy.units import MPS_PER_KNOT

# Whatever a logger wraps around a sentence is passed over, and so are makers' own sentences, which begin with P.
_SENTENCE = re.compile(r"\$[A-OQ-Z][A-Z](?:GGA|RMC|GLL|GNS|VTG|GSA),[^$*\n]{0,500}(?:\*[0-9A-F]{2})?", re.IGNORECASE)
# No fix, and dead reckoning: as GGA's quality, and as GNS's mode.
_VOID_QUALITIES = ("", "0", "6")
_VOID_MODES = {"N", "E"}
# For each kind of sentence, the library's names for its plain numbers, and ours.
_NUMBERS = {
    "GGA": {"num_sats": "satellites", "horizontal_dil": "hdop", "altitude": "altitude_m"},
    "GNS": {"num_sats": "satellites", "hdop": "hdop", "altitude": "altitude_m"},
    "RMC": {"spd_over_grnd": "speed_mps", "true_course": "bearing_deg"},
    "VTG": {"spd_over_grnd_kts": "speed_mps", "true_track": "bearing_deg"},
    "GSA": {"hdop": "hdop"},
    "GLL": {},
}
_UNTIMED = ("VTG", "GSA")
_COLUMNS = ("clock", "midnight", "lat", "lng", "satellites", "hdop", "altitude_m", "speed_mps", "bearing_deg")
# A year has two digits, and GPS began in 1980.
_FIRST_YEAR = 80


class _Sentence(NamedTuple):
    # Its talker and its kind, as in GPGGA.
    name: str
    # Its time of day. It is None for a kind that has none, and NaN where it is left empty.
    clock: float | None
    # Empty if it is void.
    values: dict[str, float]


def read(file: TraceFile, trace: Trace) -> None:
    values = array("d")
    for number, epoch in enumerate(_epochs(_sentences(file, trace)), start=1):
        values.extend([epoch.get(key, math.nan) for key in _COLUMNS])
        check_row_count(number)
    columns = np.frombuffer(values).reshape(-1, len(_COLUMNS)).T
    fixes = dict(zip(_COLUMNS, columns, strict=True))
    no_fix = np.isnan(fixes["lat"])
    fixes[NO_FIX] = no_fix.astype(float)
    fixes["time"] = _times(fixes["clock"], fixes["midnight"], no_fix)
    fixes["speed_mps"] = (fixes["speed_mps"] * MPS_PER_KNOT).round(4)
    add_fixes(trace, fixes)


def _sentences(file: TraceFile, trace: Trace) -> Iterator[_Sentence]:
    # Where checksums are the rule, a sentence without one was cut short.
    opening = _SENTENCE.findall(file.head)
    needs_checksum = sum("*" in text for text in opening) > len(opening) / 2
    for block in file.blocks(whole_lines=True):
        for text in _SENTENCE.findall(block):
            try:
                yield _decode(text, needs_checksum)
            except (ValueError, AttributeError):
                trace.leave_out(1, "sentence(s) with a bad checksum or field")


def _epochs(sentences: Iterator[_Sentence]) -> Iterator[dict[str, float]]:
    """The values of each moment."""
    epoch: dict[str, float] = {}
    # The names of its sentences that have a time.
    names: set[str] = set()
    for name, clock, values in sentences:
        if clock is None:
            # It may belong to the epoch beside this one, so what a sentence with a time says wins over it.
            epoch = values | epoch
            continue
        belongs = bool(names) and _same_moment(epoch["clock"], clock, repeated=name in names)
        if not belongs:
            if names:
                yield epoch
            epoch = {"clock": clock}
            names = set()
        names.add(name)
        if values:
            epoch.update(values, clock=max(clock, epoch["clock"]))
    if names:
        yield epoch


def _same_moment(own: float, clock: float, *, repeated: bool) -> bool:
    if math.isnan(own) or math.isnan(clock):
        return math.isnan(own) and math.isnan(clock)
    if repeated:
        return False
    # Some receivers give one sentence whole seconds, and another the fraction too.
    return own == clock or min(own, clock) == max(own, clock) // 1


@lru_cache(maxsize=16)  # GSA seldom changes.
def _decode(text: str, needs_checksum: bool) -> _Sentence:
    parsed = pynmea2.parse(text, check=needs_checksum)
    name = text[1:6].upper()
    kind = name[2:]
    tidied = ",".join(parsed.data).replace(" ", "").upper()
    cells = dict(zip(parsed.name_to_idx, tidied.split(","), strict=False))
    values = {key: float(cells[field]) for field, key in _NUMBERS[kind].items() if cells.get(field)}
    if kind in _UNTIMED:
        is_void = cells.get("faa_mode") == "N"
        return _Sentence(name, None, {} if is_void else values)
    clock = _time_of_day(cells.get("timestamp", ""))
    if not (_claims_a_fix(kind, cells) and cells.get("lat") and cells.get("lon")):
        return _Sentence(name, clock, {})
    values["lat"] = _degrees(cells["lat"], cells.get("lat_dir"), "N", "S")
    values["lng"] = _degrees(cells["lon"], cells.get("lon_dir"), "E", "W")
    midnight = _midnight(cells.get("datestamp", ""))
    if midnight is not None:
        values["midnight"] = midnight
    return _Sentence(name, clock, values)


def _claims_a_fix(kind: str, cells: dict[str, str]) -> bool:
    if kind == "GGA":
        return cells.get("gps_qual", "") not in _VOID_QUALITIES
    mode = cells.get("mode_indicator") or cells.get("faa_mode", "")
    if kind == "GNS":  # It has a mode for each constellation.
        return not _VOID_MODES.issuperset(mode)
    if kind == "GLL" and "status" not in cells:  # Old receivers end it after the position.
        return True
    return cells.get("status") == "A" and mode != "N"


@lru_cache(maxsize=4)  # The sentences of an epoch repeat its position.
def _degrees(angle: str, side: str | None, positive: str, negative: str) -> float:
    if side not in (positive, negative):
        raise ValueError(side)
    degrees = float(pynmea2.dm_to_sd(angle))
    return degrees if side == positive else -degrees


def _time_of_day(hhmmss: str) -> float:
    if not hhmmss:
        return math.nan
    return int(hhmmss[:2]) * 3600 + int(hhmmss[2:4]) * 60 + float(hhmmss[4:])


@lru_cache(maxsize=4)
def _midnight(ddmmyy: str) -> float | None:
    try:
        year = int(ddmmyy[4:6])
        century = 1900 if year >= _FIRST_YEAR else 2000
        day = datetime(century + year, month=int(ddmmyy[2:4]), day=int(ddmmyy[:2]), tzinfo=UTC)
    except ValueError:
        return None
    return day.timestamp()


def _times(clock: Floats, midnight: Floats, no_fix: Bools) -> Floats:
    """Dated where RMC gives a date. A void epoch's clock may be junk, so only fixes count the days."""
    of_fixes = unwrap_days(np.where(no_fix, np.nan, clock))
    latest_fix = np.nan_to_num(filled(of_fixes))
    of_void_epochs = latest_fix + (clock - latest_fix) % DAY_S
    first_midnight = np.nan_to_num(filled(midnight + clock - of_fixes)).round()
    return np.where(no_fix, of_void_epochs, of_fixes) + first_midnight
