"""GeoJSON: lines with their times, or else a collection of points."""

from collections.abc import Iterator
from typing import Any

import orjson

from scproxy.errors import InputError
from scproxy.protocol.fields import LOCATION_FIELDS
from scproxy.timeline.samples import Note
from scproxy.traces.fixes import Point, add_points, apply_bounds, pick_track
from scproxy.traces.raw import Trace
from scproxy.traces.times import parse_one_time

_AXES = ("lng", "lat", "altitude_m", "time")
_FIELDS = {
    **{key: key for key in LOCATION_FIELDS},
    **dict.fromkeys(["time", "times", "coordtimes", "timestamp", "timestamps", "datetime"], "time"),
    **dict.fromkeys(["speed", "speeds"], "speed_mps"),
    **dict.fromkeys(["course", "courses", "bearing", "heading"], "bearing_deg"),
    **dict.fromkeys(["accuracy", "hacc", "haccs", "horizontal_accuracy"], "accuracy_m"),
    "altitude": "altitude_m", "ele": "altitude_m", "hdop": "hdop", "gap": "gap",
}  # fmt: skip
del _FIELDS["lat"], _FIELDS["lng"]


def read(text: str) -> Trace:
    try:
        document = _mapping(orjson.loads(text))
    except orjson.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}") from None
    _check_crs(document)
    trace = Trace(name=_text(document.get("name")))
    lines: list[Point] = []
    markers: list[Point] = []
    for feature in map(_mapping, _items(document.get("features", [document]))):
        properties = _mapping(feature.get("properties"))
        for kind, coordinates in _geometries(_mapping(feature.get("geometry", feature))):
            if kind == "point" and "note" in properties and "scproxy" in document:
                trace.notes.append(Note(parse_one_time(_text(properties.get("time"))), _text(properties["note"])))
            elif kind == "point" and "coordinateproperties" not in properties:
                fields = {_FIELDS[key]: _text(value) for key, value in properties.items() if key in _FIELDS}
                markers.append(fields | _position(coordinates))
            elif kind in ("point", "multipoint", "linestring", "multilinestring"):
                positions = [coordinates] if kind == "point" else _items(coordinates)
                lines += _line(_flatten(positions) if kind == "multilinestring" else positions, properties)
                trace.name = trace.name or _text(properties.get("name"))
        if "lost_at" in properties:
            lines.append({"time": _text(properties["lost_at"]), "no_fix": "yes"})
    points = pick_track(lines, markers)
    apply_bounds(trace, points, {key: _text(value) for key, value in _mapping(document.get("scproxy")).items()})
    add_points(trace, points)
    return trace


def _line(positions: list[Any], properties: dict[str, Any]) -> list[Point]:
    points = [_position(position) for position in positions]
    for key, column in (properties | _mapping(properties.get("coordinateproperties"))).items():
        if key in _FIELDS and isinstance(column, list):
            cells = _flatten(column)
            if len(cells) != len(points):
                raise InputError(f"a line has {len(points)} positions but {len(cells)} entries in '{key}'")
            for point, cell in zip(points, cells, strict=True):
                point[_FIELDS[key]] = _text(cell)
    return points


def _position(position: Any) -> Point:
    return dict(zip(_AXES, map(_text, _items(position)), strict=False))


def _geometries(geometry: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for each in map(_mapping, _items(geometry.get("geometries", [geometry]))):
        yield _text(each.get("type")).lower(), each.get("coordinates")


def _check_crs(document: dict[str, Any]) -> None:
    name = _text(_mapping(_mapping(document.get("crs")).get("properties")).get("name"))
    if name and not name.upper().endswith(("CRS84", "4326", "4979")):
        raise InputError(f"its coordinates are in {name[:60]}; export it in WGS 84 degrees")


def _mapping(value: Any) -> dict[str, Any]:
    return {key.lower(): item for key, item in value.items()} if isinstance(value, dict) else {}


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _flatten(parts: list[Any]) -> list[Any]:
    return [item for part in parts for item in (part if isinstance(part, list) else [part])]


def _text(value: Any) -> str:
    return "" if value is None or isinstance(value, dict | list) else str(value)
