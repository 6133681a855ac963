"""The words of a route file and of driving by hand. This is a stored format: whatever it takes once, it must keep."""

import cmath
import math
import re
from functools import lru_cache
from typing import NamedTuple

from scproxy.errors import InputError
from scproxy.places import Place, place_at, tidied
from scproxy.text import shorten, unknown_choice, without_trailing_zeros
from scproxy.units import NUMBER, parse_ground_speed, parse_length, parse_time

WALK_MPS = 1.4
# Half way round the Earth.
_FARTHEST_M = 20_000_000
# What each action takes after its name.
ACTIONS = {
    "goto": "PLACE",
    "travel": "PLACE... [SPEED]",
    "wait": "TIME",
    "halt": "",
    "lose": "",
    "recover": "",
    "accuracy": "METRES",
    "note": "TEXT",
}
NOWHERE = "the phone is nowhere yet; begin with goto LAT,LNG"

# 300m@90
_WAY = re.compile(rf"(?P<length>{NUMBER}) ?(?P<kilo>k?)m ?@ ?(?P<bearing>-?{NUMBER})°?(?: |$)", re.IGNORECASE)
# It is looked for before a place, which the number in 7,5 km/h would also be.
_PACE = re.compile(r"\d+(?:[.,]\d+)? ?[km][a-z/]+", re.IGNORECASE)
_parse_pace = lru_cache(parse_ground_speed)


class RouteAction(NamedTuple):
    """One line of a route."""

    name: str
    # A complex number is the way from the place before, in metres: north + east·j.
    places: tuple[Place | complex, ...] = ()
    # The pace of a `travel`, the seconds of a `wait` or the metres of an `accuracy`.
    amount: float = 0
    # What follows the places, as it was typed.
    text: str = ""

    def __str__(self) -> str:
        places = (f"{_degrees(place[0])},{_degrees(place[1])}" for place in self.places if isinstance(place, tuple))
        return " ".join([self.name, *places, *self.text.split()])

    def places_from(self, origin: Place | None) -> list[Place]:
        """Its places as latitudes and longitudes, for a phone that is at `origin`."""
        if origin is None and self.name in ("travel", "wait", "halt"):
            raise InputError(NOWHERE)
        places = []
        for place in self.places:
            origin = _at_end_of(place, origin) if isinstance(place, complex) else place
            places.append(origin)
        return places


def _at_end_of(way: complex, origin: Place | None) -> Place:
    from scproxy.geo import displace  # `record` starts without numpy.

    if origin is None:
        raise InputError(NOWHERE)
    return displace(*origin, north_m=way.real, east_m=way.imag)


def parse_action(line: str) -> RouteAction:
    word, *rest = _without_comment(line).split(maxsplit=1)
    name = word.lower()
    text = "".join(rest).strip()
    if name not in ACTIONS:
        raise InputError(unknown_choice("action", word, ACTIONS))
    if text and not ACTIONS[name]:
        raise InputError(f"{name} takes nothing after it")
    if ACTIONS[name] and not text:
        raise InputError(f"{name} needs {ACTIONS[name]} after it")

    if name == "goto":
        return _parse_goto(text)
    if name == "travel":
        places, speed = _parse_places(text)
        return RouteAction(name, places, amount=_parse_pace(speed) if speed else WALK_MPS, text=speed)
    if name == "wait":
        return RouteAction(name, amount=parse_time(text), text=text)
    if name == "accuracy":
        return RouteAction(name, amount=parse_length(text), text=text)
    return RouteAction(name, text=text)


def _without_comment(line: str) -> str:
    """In a note, a `#` is part of the text."""
    action = line.partition("#")[0]
    words = action.lower().split()
    return action if words and words[0] != "note" else line


def _parse_goto(text: str) -> RouteAction:
    places, rest = _parse_places(text)
    if rest or len(places) > 1:
        raise InputError("goto takes one place and nothing after it; decimals have a point, and travel takes more")
    return RouteAction("goto", places)


def _parse_places(text: str) -> tuple[tuple[Place | complex, ...], str]:
    """The places that the text begins with, and the rest."""
    text = tidied(text)
    places: list[Place | complex] = []
    position = 0
    while position < len(text):
        if places and _PACE.fullmatch(text, position):
            return tuple(places), text[position:]
        found = place_at(text, position) or _way_at(text, position)
        if not found:
            break
        place, position = found
        places.append(place)
    rest = text[position:]
    if not places or any(mark in rest for mark in ",@°"):
        hint = "; the speed comes last" if places else ""
        raise InputError(f"'{shorten(rest)}' is not a place, such as 48.1374,11.5755 (LAT,LNG) or 300m@90{hint}")
    return tuple(places), rest


def _way_at(text: str, position: int) -> tuple[complex, int] | None:
    """The distance and bearing that begin there, if any do, and where the next word begins."""
    way = _WAY.match(text, position)
    if not way:
        return None
    metres = float(way["length"]) * (1000 if way["kilo"] else 1)
    bearing = float(way["bearing"])
    if abs(bearing) > 360 or metres > _FARTHEST_M:
        raise InputError(f"'{shorten(way[0].strip())}' needs a bearing up to 360, and a distance up to 20000km")
    return cmath.rect(metres, math.radians(bearing)), way.end()


def _degrees(angle: float) -> str:
    return without_trailing_zeros(f"{angle:.7f}")
