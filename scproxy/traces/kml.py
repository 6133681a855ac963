"""KML: timed tracks, or else timed points, or else lines. Markers are not part of the track."""

import re

from scproxy.errors import InputError
from scproxy.traces.fixes import Point, add_points, pick_track
from scproxy.traces.raw import Trace
from scproxy.traces.xml_records import Pairs, read_records

_AXES = ("lng", "lat", "altitude_m")
_ARRAYS = {"speed": "speed_mps", "bearing": "bearing_deg", "course": "bearing_deg", "hdop": "hdop"}
_ARRAYS |= dict.fromkeys(["accuracy", "accuracy_horizontal"], "accuracy_m")


def read(text: str) -> Trace:
    trace = Trace()
    tracks: list[Point] = []
    lines: list[Point] = []
    markers: list[Point] = []
    for name, pairs in read_records(text, ["placemark"], trace.notices):
        if name == "document/name":
            trace.name = trace.name or dict(pairs).get("name", "").strip()
        elif name == "placemark":
            tracks += _track_points(pairs, trace)
            lines += _coordinates(pairs, "linestring")
            when = dict(pairs).get("when") or dict(pairs).get("begin", "")
            markers += [point | {"time": when} for point in _coordinates(pairs, "point")]
    points = tracks or pick_track(lines, markers if lines or len(markers) > 1 else [])
    if all(re.fullmatch(r"[0.]*", point.get("altitude_m", "")) for point in points):  # Clamped to the ground.
        points = [point | {"altitude_m": ""} for point in points]
    add_points(trace, points)
    return trace


def _coordinates(pairs: Pairs, geometry: str) -> list[Point]:
    points, latest = [], ""
    for key, value in pairs:
        if key == "coordinates":
            latest = value
        elif key == geometry:
            tuples = " ".join(latest.split()).replace(" ,", ",").replace(", ", ",").split()
            points += [dict(zip(_AXES, numbers.split(","), strict=False)) for numbers in tuples]
    return points


def _track_points(pairs: Pairs, trace: Trace) -> list[Point]:
    points: list[Point] = []
    track: list[Point] = []
    columns: dict[str, list[str]] = {}
    array = ""
    for key, value in pairs:
        if key == "coord":
            numbers = value.split() if len(value.split()) > 1 and ", " not in value else value.split(",")
            track.append(dict(zip(_AXES, numbers, strict=False)))
        elif key == "simplearraydata.name":
            array = _ARRAYS.get(value.lower(), "")
        elif key == "when" or (key == "value" and array):
            columns.setdefault("time" if key == "when" else array, []).append(value)
        elif key == "timestamp":  # That time was the placemark's own.
            columns.clear()
        elif key == "track":
            if len(columns.get("time", track)) != len(track):
                raise InputError(f"a track has {len(track)} positions but {len(columns['time'])} times")
            for field, cells in columns.items():
                if len(cells) != len(track):
                    trace.left_out[f"{field} value that cannot be matched to a position"] += len(cells)
                    continue
                for point, cell in zip(track, cells, strict=True):
                    point[field] = cell
            points, track, columns, array = [*points, *track], [], {}, ""
    return points
