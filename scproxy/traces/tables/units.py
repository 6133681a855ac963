"""The units that the headers of tables name, and what takes each to the protocol's."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache

from scproxy.traces.tables.vocabulary import fold, without_axis
from scproxy.traces.trace import ACCELERATIONS, ELLIPSOID, GEOID
from scproxy.units import (
    DEGREES_PER_SEMICIRCLE,
    KMH_PER_MPS,
    METRES_PER_FOOT,
    MPS_PER_KNOT,
    MPS_PER_MPH,
    STANDARD_GRAVITY,
)


def _factors(groups: Mapping[str, float]) -> dict[str, float]:
    """Each key holds the folded symbols of one unit, with spaces between."""
    return {symbol: factor for symbols, factor in groups.items() for symbol in symbols.split()}


_TIME = _factors({"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60, "h": 3600, "days": 86_400})
_LENGTH = _factors({"m msl": 1, "ft": METRES_PER_FOOT, "km": 1000, "cm": 0.01, "mm": 0.001})
_ANGLE = _factors({"deg dd": 1, "rad": math.degrees(1), "e7": 1e-7, "e6": 1e-6, "semicircles": DEGREES_PER_SEMICIRCLE})
_SPEED = _factors(
    {
        "ms ms1 mps": 1,
        "kmh kmh1 kph kmph": 1 / KMH_PER_MPS,
        "kn kt kts nmih": MPS_PER_KNOT,
        "mph mih": MPS_PER_MPH,
        "fts": METRES_PER_FOOT,
        "cms": 0.01,
        "mms": 0.001,
    }
)
_ACCELERATION = _factors({"ms2 mps2 ms mss": 1, "g": STANDARD_GRAVITY, "mg": STANDARD_GRAVITY / 1000})
# A degree sign folds away, which leaves `s` of °/s.
_TURN_RATE = _factors({"rads rads1 radps": 1, "degs degs1 dps s": math.radians(1), "mdps": math.radians(1e-3)})
_MAGNETIC_FIELD = _factors({"ut": 1, "nt": 1e-3, "mt": 1e3, "t": 1e6, "gauss g": 100, "mg mgauss": 0.1})
_PRESSURE = _factors(
    {"hpa mbar mb": 1, "pa": 0.01, "kpa": 10, "bar": 1000, "inhg": 33.8639, "mmhg": 1.33322, "psi": 68.9476}
)
_UNITS_OF_FIELDS = {
    "time": _TIME,
    "speed_mps": _SPEED,
    "gyroscope": _TURN_RATE,
    "magnetometer": _MAGNETIC_FIELD,
    "barometer": _PRESSURE,
    **dict.fromkeys(["lat", "lng", "bearing_deg"], _ANGLE),
    **dict.fromkeys(["accuracy_m", "altitude_m", ELLIPSOID, GEOID], _LENGTH),
    **dict.fromkeys(ACCELERATIONS, _ACCELERATION),
}

# The symbol for each word in a unit that is spelled out. `(?!ec)` keeps the s of a following "second".
_SYMBOLS = {
    "kilo": "k",
    "hecto": "h",
    "centi": "c",
    "millis(?!ec)": "ms",
    "milli": "m",
    "micros(?!ec)": "us",
    "micro": "u",
    "nanos(?!ec)": "ns",
    "nano": "n",
    "per": "",
    r"\ban?\b": "",
    "squared?": "2",
    "met(er|re)(s(?!ec))?": "m",
    "f[eo]{2}t": "ft",
    "inch(es)?": "in",
    "nautical.?miles?": "nmi",
    "miles?": "mi",
    "knots?": "kn",
    "sec(ond)?s?": "s",
    "min(ute)?s?": "min",
    "h(ou)?rs?": "h",
    "degree(s(?!ec))?": "deg",
    "radian(s(?!ec))?": "rad",
    "teslas?": "t",
    "pascals?": "pa",
    "bars": "bar",
    "(of.?)?mercury": "hg",
    "g.?forces?|standard.?gravity": "g",
}
_UNIT_WORD = re.compile("|".join(_SYMBOLS))


def factor_of(field: str, unit: str) -> float | None:
    """None for a unit that is not known. Of `ft MSL`, the first word counts."""
    factors = _UNITS_OF_FIELDS.get(without_axis(field), {})
    for spelling in [unit, *unit.split()[:1]]:
        symbol = _symbol_of(spelling)
        if symbol in factors:
            return factors[symbol]
    return None


def is_unit(cell: str) -> bool:
    return any(_symbol_of(cell) in factors for factors in _UNITS_OF_FIELDS.values())


@lru_cache(maxsize=1024)
def _symbol_of(unit: str) -> str:
    """Folded, and with symbols for words: `kmh` for `Kilometres per hour`."""
    return fold(_UNIT_WORD.sub(_symbol_of_word, unit.lower()))


def _symbol_of_word(word: re.Match[str]) -> str:
    return next(symbol for pattern, symbol in _SYMBOLS.items() if re.fullmatch(pattern, word[0]))
