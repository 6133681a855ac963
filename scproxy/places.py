"""A place as people type it, or paste it from a map. Routes, `ctl`, --move-to and the page all read it by this.

The page runs `PLACE` and `ANGLE_PART` in JavaScript, so they use only what both languages know.
"""

import re

from scproxy.errors import InputError
from scproxy.text import shorten
from scproxy.units import NUMBER

# Latitude and longitude.
Place = tuple[float, float]

_DEGREE = " ?[°º˚]"
_MINUTE = " ?['\u2032\u2019\u2018\u00b4]"
_SECOND = f'(?: ?["\u2033\u201d\u201c]|{_MINUTE}{_MINUTE})'
# A web page may have a minus sign or a dash in place of the hyphen.
_MINUSES = "-\u2212\u2013"
_SIGN = f"[{_MINUSES}+]?"
_WITH_POINT = r"\d+(?:\.\d+)?"
_WITH_POINT_OR_COMMA = r"\d+(?:[.,]\d+)?"
_BETWEEN = "(?: ?[,;] ?| )"

# 48.1374 or -48.1374°
_DECIMAL = f"{_SIGN}{NUMBER}(?:{_DEGREE})?"
# 48°08'14.6" or 48°08.243'
_MARKED = rf"\d+{_DEGREE} ?(?:\d+{_MINUTE} ?{_WITH_POINT_OR_COMMA}{_SECOND}|{_WITH_POINT_OR_COMMA}{_MINUTE})"
# 48 08 14.6, 48:08:14.6 or 48° 08.243
_UNMARKED = rf"\d+(?:{_DEGREE} ?|[ :])(?:\d+(?:{_MINUTE} ?|[ :]))?{_WITH_POINT}"
# N, S, E or W shows where an angle ends, so beside one it may have spaces or a decimal comma.
_BESIDE_A_SIDE = f"(?:{_MARKED}|{_UNMARKED}|{_WITH_POINT_OR_COMMA}(?:{_DEGREE})?)"
_WITHOUT_A_SIDE = f"(?:{_SIGN}{_MARKED}|{_DECIMAL})"
# With fewer decimals, two of these could be two places.
_DECIMAL_COMMA = rf"{_SIGN}\d+,\d{{3,}}(?:{_DEGREE})?"

# Each form has a group for each of its two angles. The first that fits counts, so `48,12 49,12` is two places.
_FORMS = (
    r"(-?\d+\.\d+),(-?\d+\.\d+)(?= [-\d]|$)",  # The usual one, which spares a long route the others.
    f"({_BESIDE_A_SIDE} ?[NS]){_BETWEEN}?({_BESIDE_A_SIDE} ?[EW])",  # 48°08'14.6"N 11°34'31.8"E
    f"({_DECIMAL} ?[NS]){_BETWEEN}?({_DECIMAL}(?: ?[EW])?)",  # 48.1374N -11.5755
    f"({_DECIMAL}) ?, ?({_DECIMAL}(?: ?[EW])?)",  # 48.1374,11.5755
    f"([NS] ?{_BESIDE_A_SIDE}){_BETWEEN}?([EW] ?{_BESIDE_A_SIDE})",  # N 48° 08.243 E 011° 34.530
    f"({_BESIDE_A_SIDE} ?[EW]){_BETWEEN}?({_BESIDE_A_SIDE} ?[NS])",  # 11.5755°E 48.1374°N
    f"({_DECIMAL_COMMA})(?:, | ?; ?)({_DECIMAL_COMMA})",  # 48,1374, 11,5755
    f"({_WITHOUT_A_SIDE}){_BETWEEN}({_WITHOUT_A_SIDE})",  # 48.1374 11.5755
)
# A geo: link may go on with its zoom or its accuracy.
_LINK_PARAMETER = r"[?;][zu]=[\d.]+"
# For text that has been through `tidied`, and without regard to case.
PLACE = rf"(?:geo:|\( ?)?(?:{'|'.join(_FORMS)})(?: ?\)|{_LINK_PARAMETER})?(?: |$)"
# The degrees, the minutes or the seconds in an angle.
ANGLE_PART = r"(?:\d+[.,]?\d*|\.\d+)(?:e[-+]?\d+)?"

_PLACE = re.compile(PLACE, re.IGNORECASE)
_ANGLE_PART = re.compile(ANGLE_PART, re.IGNORECASE)
# Marks without width, which come along when text is copied from a web page.
_INVISIBLE = re.compile("[\u200b-\u200f\u202a-\u202e\ufeff]")


def parse_place(value: str | Place) -> Place:
    """From the text of one place, or from a pair of numbers."""
    if not isinstance(value, str):
        return _on_the_earth(*_as_pair(value))
    match = _PLACE.fullmatch(tidied(value))
    if not match:
        raise _not_a_place(value)
    return _place_in(match)


def tidied(text: str) -> str:
    """With one space between its words, and nothing that cannot be seen."""
    return " ".join(_INVISIBLE.sub("", text).split())


def place_at(text: str, position: int) -> tuple[Place, int] | None:
    """The place that begins there in a tidied text, if one does, and where the next word begins."""
    match = _PLACE.match(text, position)
    return (_place_in(match), match.end()) if match else None


def _as_pair(value: Place) -> Place:
    try:
        lat, lng = map(float, value)
    except (TypeError, ValueError):
        raise _not_a_place(value) from None
    return lat, lng


def _not_a_place(value: object) -> InputError:
    return InputError(f"'{shorten(str(value))}' is not LAT,LNG in degrees, such as -33.9,151.2 or 33°54'S 151°12'E")


def _place_in(match: re.Match[str]) -> Place:
    first, second = filter(None, match.groups())
    if first[-1] in "EWew":
        return _on_the_earth(_degrees(second), _degrees(first))
    return _on_the_earth(_degrees(first), _degrees(second))


def _degrees(angle: str) -> float:
    try:
        return float(angle)
    except ValueError:
        return _marked_degrees(angle.upper())


def _marked_degrees(angle: str) -> float:
    degrees, *sixtieths = (float(part.replace(",", ".")) for part in _ANGLE_PART.findall(angle))
    for power, part in enumerate(sixtieths, start=1):
        if part >= 60:
            raise InputError(f"the minutes and seconds in {shorten(angle)} must be under 60")
        degrees += part / 60**power
    is_negative = angle.startswith((*_MINUSES, "S", "W")) or angle.endswith(("S", "W"))
    return -degrees if is_negative else degrees


def _on_the_earth(lat: float, lng: float) -> Place:
    if not abs(lat) <= 90:
        swapped = "; latitude comes first" if abs(lng) <= 90 and abs(lat) <= 180 else ""
        raise InputError(f"the latitude must be from -90 to 90, not {lat:g}{swapped}")
    if not abs(lng) <= 180:
        raise InputError(f"the longitude must be from -180 to 180, not {lng:g}")
    return lat, lng
