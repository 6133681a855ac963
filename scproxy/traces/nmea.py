"""NMEA 0183. A receiver spreads each fix over several sentences, which share its time."""

import math
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pynmea2

from scproxy.timeline.samples import Bools, Floats, latest_at
from scproxy.traces.fixes import FIX_COLUMNS, add_fixes
from scproxy.traces.raw import Trace
from scproxy.traces.times import DAY_S, unwrap_days
from scproxy.units import MPS_PER_KNOT

# Whatever a logger wraps around a sentence is passed over.
_SENTENCE = re.compile(r"\$[A-OQ-Z][A-Z](?:GGA|RMC|GLL|GNS|VTG|GSA),[^$*\r\n]*(?:\*[0-9A-F]{2})?", re.IGNORECASE)
# No fix, and dead reckoning.
_VOID_QUALITIES = ("", "0", "6")
_NUMBERS = {
    "GGA": {"num_sats": "satellites", "horizontal_dil": "hdop", "altitude": "altitude_m"},
    "GNS": {"num_sats": "satellites", "hdop": "hdop", "altitude": "altitude_m"},
    "RMC": {"spd_over_grnd": "speed_mps", "true_course": "bearing_deg"},
    "VTG": {"spd_over_grnd_kts": "speed_mps", "true_track": "bearing_deg"},
    "GSA": {"hdop": "hdop"},
    "GLL": {},
}


@dataclass
class _Epoch:
    time_of_day: float | None
    midnight: float = math.nan
    values: dict[str, float] = field(default_factory=dict)
    sentences: set[str] = field(default_factory=set)

    def takes(self, sentence: str, time_of_day: float | None) -> bool:
        """Some receivers give one sentence whole seconds, and another the fraction too."""
        if self.time_of_day is None or time_of_day is None:
            return self.time_of_day is time_of_day
        earlier, later = sorted([self.time_of_day, time_of_day])
        return sentence not in self.sentences and earlier in (later, later // 1)


def read(text: str) -> Trace:
    trace, epochs = Trace(), list[_Epoch]()
    sentences = _SENTENCE.findall(text)
    # Where checksums are the rule, a sentence without one was cut short.
    checked = sum("*" in sentence for sentence in sentences) > len(sentences) / 2
    for sentence in sentences:
        try:
            _add_sentence(epochs, pynmea2.parse(sentence, check=checked))
        except (ValueError, AttributeError):
            trace.left_out["sentence with a bad checksum or field"] += 1

    columns = {key: np.array([epoch.values.get(key, math.nan) for epoch in epochs]) for key in FIX_COLUMNS}
    columns["speed_mps"] = (columns["speed_mps"] * MPS_PER_KNOT).round(4)
    no_fix = np.isnan(columns["lat"])
    add_fixes(trace, _times(epochs, no_fix), columns, no_fix=no_fix)
    return trace


def _add_sentence(epochs: list[_Epoch], sentence: Any) -> None:
    kind = sentence.sentence_type.upper()
    raw = dict(
        zip((spec[1] for spec in sentence.fields), (cell.strip().upper() for cell in sentence.data), strict=False)
    )
    values = {key: float(raw[name]) for name, key in _NUMBERS[kind].items() if raw.get(name)}
    if kind not in ("VTG", "GSA"):
        clock = raw.get("timestamp")
        time_of_day = int(clock[:2]) * 3600 + int(clock[2:4]) * 60 + float(clock[4:]) if clock else None
        midnight = math.nan
        if _has_fix(kind, raw):
            if raw.get("lat_dir") not in ("N", "S") or raw.get("lon_dir") not in ("E", "W"):
                raise ValueError
            values["lat"] = pynmea2.dm_to_sd(raw["lat"]) * (1 if raw["lat_dir"] == "N" else -1)
            values["lng"] = pynmea2.dm_to_sd(raw["lon"]) * (1 if raw["lon_dir"] == "E" else -1)
            midnight = _midnight(raw.get("datestamp", ""))
        name = sentence.talker + kind
        if not (epochs and epochs[-1].takes(name, time_of_day)):
            epochs.append(_Epoch(time_of_day))
        epochs[-1].sentences.add(name)
        if "lat" not in values:
            return
        epochs[-1].time_of_day = time_of_day and max(time_of_day, epochs[-1].time_of_day or 0)
        if not math.isnan(midnight):
            epochs[-1].midnight = midnight
    if epochs:
        # What a sentence with a time says wins over one that may belong to the epoch beside it.
        known = epochs[-1].values
        epochs[-1].values = values | known if kind in ("VTG", "GSA") else known | values


def _has_fix(kind: str, raw: dict[str, str]) -> bool:
    if kind == "GGA":
        stated = raw.get("gps_qual", "") not in _VOID_QUALITIES
    elif kind == "GNS":
        stated = bool(raw.get("mode_indicator", "").strip("NE"))
    else:
        stated = raw.get("status", "A" if kind == "GLL" else "") == "A"
    return stated and bool(raw.get("lat")) and bool(raw.get("lon"))


def _midnight(date: str) -> float:
    try:
        year = int(date[4:6])
        return datetime(year + (1900 if year >= 80 else 2000), int(date[2:4]), int(date[:2]), tzinfo=UTC).timestamp()
    except ValueError:
        return math.nan


def _times(epochs: list[_Epoch], no_fix: Bools) -> Floats:
    """Dated where RMC gives a date. A void epoch's clock may be junk, so only fixes count the days."""
    clock = np.array([math.nan if epoch.time_of_day is None else epoch.time_of_day for epoch in epochs])
    running = unwrap_days(np.where(no_fix, np.nan, clock))
    shift = _carry(np.array([epoch.midnight for epoch in epochs]) + clock - running)
    latest_fix = _carry(running)
    return np.where(no_fix, latest_fix + (clock - latest_fix) % DAY_S, running) + shift.round()


def _carry(values: Floats) -> Floats:
    """Fill each NaN from the value before it, or else the first one; zeros if there is none."""
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        return np.zeros(len(values))
    return values[known[latest_at(known, np.arange(len(values)))]]
