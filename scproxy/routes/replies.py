"""Drives the route in a routing engine's reply. They all nest steps in legs in routes, under different keys."""

import html
import math
import re
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
import polyline

from scproxy import geo
from scproxy.errors import InputError
from scproxy.motion.driving import Drive, check_place_count, timeline_of
from scproxy.text import clock, count, shorten
from scproxy.timeline.samples import Floats, Note, Timeline, leg_distances

# Where each engine puts a value. The first that is there counts.
_ROUTES = ("routes", "matchings", "trips", "paths")
_STEPS = ("steps", "maneuvers", "instructions")
_LINE = (
    *("geometry.coordinates", "geometry", "shape", "points.coordinates", "points"),
    *("overview_polyline.points", "overview_polyline", "polyline.points"),
    *("polyline.encodedPolyline", "polyline.geoJsonLinestring.coordinates"),
)
_LENGTH = ("distance.value", "distance", "distanceMeters", "summary.length", "length")
_TIME = ("duration_in_traffic.value", "duration.value", "duration", "staticDuration", "summary.time", "time")
_FIRST_POINT = ("begin_shape_index", "interval.0")
_INSTRUCTION = (
    *("maneuver.instruction", "instruction", "text"),
    *("html_instructions", "instructions", "navigationInstruction.instructions"),
)
_START = ("waypoints.0.location", "tracepoints.0.location", "legs.0.steps.0.maneuver.location")
_SIGNS_OF_A_ROUTE = ("routes.0.weight", "routes.0.distanceMeters", "routes.0.staticDuration", "paths.0.transfers")
_ERROR = ("error_message", "error.message", "error", "message", "status", "code")
# All that a reply without a route may hold.
_KEYS_OF_ERRORS = {
    *(*_ROUTES, *_ERROR, "error_code", "status_code", "status_message", "hints", "info", "uuid", "data_version"),
    *("geocoded_waypoints", "available_travel_modes", "geocodingResults"),
}
# In a polyline a number ends with a character from ? to ^, and has at most six others before it.
_DAMAGE = re.compile(r"[^?-~]|[_-~]{7}|[_-~]$")
_UNFINISHED = bytes(range(ord("_"), 127))
_FARTHEST = (90, 180, 100_000)
_TIME_SLACK = 0.1

# An encoded polyline, or GeoJSON's positions.
Line = str | list[list[float]]


class _Stretch(NamedTuple):
    """A route, a leg or a step. A length or a time of 0 may mean that none is given."""

    metres: float
    seconds: float
    line: Line
    instruction: str
    # Its place in its leg's line, where a step has no line of its own.
    first_point: int | None


def is_reply(document: Any) -> bool:
    if not (routes := _routes(document)):
        is_empty = isinstance(document, dict) and not _find(document, *_ROUTES)
        return is_empty and (document.keys() <= _KEYS_OF_ERRORS or document.get("code") == "NoRoute")
    parts = [routes[0], _find(routes[0], "legs.0"), _find(routes[0], "legs.0.steps.0")]
    return any(map(_line, parts)) or _find(document, *_SIGNS_OF_A_ROUTE) is not None


class Reply:
    def __init__(self, document: Any) -> None:
        if not (routes := _routes(document)):
            said = f" The engine said: {shorten(str(error), 200)}" if (error := _find(document, *_ERROR)) else ""
            raise InputError(f"this reply of a routing engine holds no route.{said}")
        route, *others = routes
        self.notices = [f"the first route is followed, and not the {count(len(others), 'other')}"] if others else []
        self.engine, self._metres_in_unit, self._seconds_in_unit = "osrm", 1.0, 1.0
        # How its polylines may be written: the numbers in a point, and the units in a degree. The usual comes first.
        self._encodings = [(2, 1e5), (2, 1e6)]
        # Longitude and latitude of the first waypoint.
        self._start = _find(route, *_START) or _find(document, *_START)
        self._in_miles = route.get("units") in ("miles", "mi")
        self._legs = route.get("legs") or [route]
        if _find(route, "legs.0.shape") is not None:
            self.engine, self._metres_in_unit = "valhalla", 1609.344 if self._in_miles else 1000
            self._start = (place := _find(route, "locations.0")) and (place["lon"], place["lat"])
            self._encodings.reverse()
        elif "points" in route:
            self.engine, self._seconds_in_unit, self._legs = "graphhopper", 0.001, [route]
            multipliers = [stated] if (stated := route.get("points_encoded_multiplier")) else [1e5, 1e6]
            self._encodings = [(axes, float(each)) for each in multipliers for axes in (2, 3)]
        elif _find(route, "overview_polyline", "polyline", "legs.0.polyline", "legs.0.steps.0.polyline") is not None:
            self.engine, self._encodings = "google", [(2, 1e5)]
        self._whole = self._stretch(route)

    def timeline(self, ground_speed: float | None) -> Timeline:
        legs, steps_of_legs = [*map(self._stretch, self._legs)], [*map(self._steps, self._legs)]
        steps = [*chain.from_iterable(steps_of_legs)]
        # The most detailed line, among the levels that have one all the way. A part repeats the end of the one before.
        levels = [parts for parts in (steps, legs, [self._whole]) if all(p.line or not p.metres for p in parts)]
        level = max(levels, key=lambda parts: sum(_size(part.line) - 1 for part in parts if part.line), default=[])
        if not (lines := [part.line for part in level if part.line]):
            raise InputError("its route has no line; ask the engine for the geometry too, as with OSRM's overview=full")
        points = self._points(lines, self._whole.metres or sum(leg.metres for leg in legs))
        along = np.append(0, np.cumsum(leg_distances(points)))

        # How far along the line each step begins.
        if level is steps:
            starts = along.take([0, *accumulate(_size(step.line) for step in steps[:-1])], mode="clip")
        elif any(step.first_point is None for step in steps):
            starts = _shared_out(np.array([step.metres or 1e-9 for step in steps]), along[-1])
        else:
            offsets = zip(accumulate((_size(leg.line) for leg in legs), initial=0), steps_of_legs, strict=False)
            firsts = [offset + int(step.first_point or 0) for offset, of_leg in offsets for step in of_leg]
            starts = np.maximum.accumulate(along.take(firsts, mode="clip"))

        seconds = 0 if ground_speed else self._whole.seconds or sum(leg.seconds for leg in legs)
        paces = ground_speed or self._paces(steps, starts, along, seconds)
        drive = Drive(points[:, :2], paces, smooth=True, seconds=seconds)
        if seconds and drive.duration > seconds * (1 + _TIME_SLACK):
            why = "because a car cannot speed up, brake or take its bends any faster"
            self.notices.append(f"it takes {clock(drive.duration)}, not the reply's {clock(seconds)}, {why}")
        times = np.interp(starts, along, drive.times).tolist()
        notes = [Note(t, _plain(step.instruction)) for t, step in zip(times, steps, strict=True) if step.instruction]
        altitudes = points[:, 2] if points.shape[1] > 2 else self._elevation(along)
        return timeline_of(drive, [*notes, Note(drive.duration, "arrived")], altitudes=altitudes)

    def _stretch(self, part: Any) -> _Stretch:
        length, time = (abs(float(str(_find(part, *keys) or 0).removesuffix("s"))) for keys in (_LENGTH, _TIME))
        metres, seconds = length * self._metres_in_unit, time * self._seconds_in_unit
        text = instruction if isinstance(instruction := _find(part, *_INSTRUCTION), str) else ""
        return _Stretch(metres, seconds, _line(part), text, _find(part, *_FIRST_POINT))

    def _steps(self, leg: Any) -> list[_Stretch]:
        """A leg without steps that can be placed is its own only step."""
        steps = [*map(self._stretch, _find(leg, *_STEPS) or [])]
        return steps if any(step.metres or step.line or step.first_point for step in steps) else [self._stretch(leg)]

    def _of_all_legs(self, path: str) -> Floats:
        lists = [_find(leg, path) for leg in self._legs]
        return np.array([] if None in lists else [*chain.from_iterable(lists)], float)

    def _elevation(self, along: Floats) -> Floats | float:
        """Valhalla gives heights at even distances, and a huge number where it has none."""
        heights = self._of_all_legs("elevation")
        heights = heights[np.abs(heights) < 30_000] * (0.3048 if self._in_miles else 1)
        return np.interp(along, np.linspace(0, along[-1], len(heights)), heights) if len(heights) else math.nan

    def _points(self, lines: list[Line], stated_m: float) -> Floats:
        """Rows of latitude, longitude and perhaps altitude, read so as to fit the reply's start and length."""
        check_place_count(sum(map(_size, lines)))
        if all(isinstance(line, list) for line in lines):
            points = np.concatenate([np.array(line, float) for line in lines])
            readings = [np.column_stack([points[:, 1], points[:, 0], points[:, 2:3]])]
        else:
            changes = [_changes(str(line)) for line in lines]
            readings = [
                np.concatenate([each.reshape(-1, axes).cumsum(axis=0) for each in changes]) / [units, units, 100][:axes]
                for axes, units in self._encodings
                if not any(len(each) % axes for each in changes)
            ]

        def misfit(points: Floats) -> float:
            off_start = geo.distance(float(self._start[1]), float(self._start[0]), *points[0, :2]) if self._start else 0
            ratio = (leg_distances(points).sum() + 1) / (stated_m + 1) if stated_m else 1
            return math.log1p(off_start / 100) + abs(math.log(ratio))

        if not (readings := [each for each in readings if (np.abs(each) <= _FARTHEST[: each.shape[1]]).all()]):
            raise InputError("its line is damaged, or not on the Earth; save the reply again, unchanged")
        return min(readings, key=misfit)

    def _paces(self, steps: list[_Stretch], starts: Floats, along: Floats, total_s: float) -> Floats:
        """For each leg of the line, from the finest stretches that the reply gives a time."""
        legs = np.diff(along)
        metres, seconds, speeds = (self._of_all_legs(f"annotation.{key}") for key in ("distance", "duration", "speed"))
        metres = metres if len(metres) else legs if len(legs) in (len(seconds), len(speeds)) else legs[legs > 0]
        # Seconds for each metre, which unlike speeds can be added up along the way.
        slowness = np.array([step.seconds for step in steps]) / np.diff(starts, append=along[-1])
        if metres.sum() > 0 and len(metres) in (len(seconds), len(speeds)):
            slowness = 1 / speeds if len(speeds) == len(metres) else seconds / metres
            starts = _shared_out(metres, along[-1])
        known = np.flatnonzero(np.isfinite(slowness) & (slowness > 0))
        if not (len(known) or total_s > 0 or along[-1] == 0):
            raise InputError("its route has no time; give a pace with --ground-speed, such as 50km/h")
        slowness = np.interp(np.arange(len(starts)), known, slowness[known]) if len(known) else np.ones(len(starts))
        edges = np.append(starts, along[-1])
        times = np.interp(along, edges, np.append(0, np.cumsum(np.diff(edges) * slowness)))
        scale = total_s / times[-1] if total_s > 0 < times[-1] else 1
        return np.asarray(legs / np.maximum(np.diff(times) * scale, 1e-9)).clip(min=1e-9)


def _routes(document: Any) -> list[Any]:
    """Client libraries also save the list of routes alone, or one route."""
    if _find(document, "trip.legs"):
        return [document["trip"], *(document.get("alternates") or [])]
    if _find(document, "legs", "0.legs"):
        return document if isinstance(document, list) else [document]
    return routes if isinstance(routes := _find(document, *_ROUTES), list) else []


def _line(part: Any) -> Line:
    line = _find(part, *_LINE)
    # A list of points that are not GeoJSON's is a field trace, with times of its own.
    return line if isinstance(line, str) or (line and line is not _find(part, "points", "geometry", "shape")) else ""


def _find(document: Any, *paths: str) -> Any:
    """The value at the first of these dotted paths that has one."""
    for path in paths:
        value = document
        for key in path.split("."):
            if isinstance(value, dict):
                value = value.get(key)
            else:
                value = value[0] if key == "0" and isinstance(value, list) and value else None
            if value is None:
                break
        else:
            return value
    return None


def _size(line: Line) -> int:
    """Its number of points, if each has two numbers."""
    return len(line.encode().translate(None, _UNFINISHED)) // 2 if isinstance(line, str) else len(line)


def _changes(line: str) -> Floats:
    """The numbers in a polyline. The library adds them up in pairs, and GraphHopper's may come in threes."""
    if _DAMAGE.search(line):
        raise InputError("its encoded line is damaged; save the reply again, unchanged")
    numbers = len(line.encode().translate(None, _UNFINISHED))
    sums = np.fromiter(chain.from_iterable(polyline.decode(line + "?" * (numbers % 2), 0)), float)
    return np.diff(sums.reshape(-1, 2), axis=0, prepend=0).ravel()[:numbers]


def _shared_out(lengths: Floats, total: float) -> Floats:
    """Where stretches of these lengths begin, if together they are as long as `total`."""
    return np.asarray((np.cumsum(lengths) - lengths) * total / lengths.sum())


def _plain(instruction: str) -> str:
    """Google marks up its instructions, and puts a second sentence in a `div`."""
    return " ".join(html.unescape(re.sub(r"</?[a-z][^<>]*>", "", instruction.replace("<div", " <div"))).split())
