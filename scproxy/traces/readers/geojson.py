"""GeoJSON: lines with their times, or else a collection of points, which is read as a table."""

from collections.abc import Iterator
from typing import Any

from scproxy.errors import InputError
from scproxy.protocol.fields import LOCATION_FIELDS
from scproxy.text import shorten
from scproxy.timeline.samples import Note
from scproxy.traces.cleaning import add_fixes
from scproxy.traces.json_values import as_text
from scproxy.traces.readers.points import ONLY_AREAS, POINT_FIELDS, markers_are_the_track, read_points
from scproxy.traces.tables.from_json import table_of
from scproxy.traces.tables.layout import time_columns
from scproxy.traces.tables.table_reader import TableReader
from scproxy.traces.text_columns import TextColumns
from scproxy.traces.times import parse_one_time
from scproxy.traces.trace import NO_FIX, Trace
from scproxy.traces.trace_file import TraceFile

_AXES = ("lng", "lat", "altitude_m", "time")
_NAMES = POINT_FIELDS | {
    "coordtimes": "time",
    "timestamp": "time",
    "datetime": "time",
    "heading": "bearing_deg",
    "altitude": "altitude_m",
    "gap": "gap",
}
_PLURALS = {f"{name}s": key for name, key in _NAMES.items()}
_OUR_NAMES = {key: key for key in LOCATION_FIELDS if key not in ("lat", "lng")}
# The properties of a line that may have an entry for each position, and the key of each among the fixes.
_FIELDS = _NAMES | _PLURALS | _OUR_NAMES
_GEOMETRIES = ("point", "multipoint", "linestring", "multilinestring", "polygon", "multipolygon")
_WGS_84 = ("CRS84", "4326", "4979")


def recognises(file: TraceFile) -> bool:
    document = _mapping(file.json[0])
    is_geometry = "coordinates" in document and as_text(document.get("type")).lower() in _GEOMETRIES
    return len(file.json) == 1 and (is_geometry or _holds_geometries(document))


def _holds_geometries(document: dict[str, Any]) -> bool:
    """Other JSON has these keys too, but its geometries name no type."""
    if not any(isinstance(document.get(key), dict | list) for key in ("features", "geometry", "geometries")):
        return False
    features = map(_mapping, _items(document.get("features", [document])))
    geometry = next(filter(None, (feature.get("geometry") for feature in features)), None)
    return geometry is None or not _mapping(geometry).keys().isdisjoint(("type", "geometries"))


def read(file: TraceFile, trace: Trace) -> None:
    document = _mapping(file.json[0] if file.json else None)
    _check_crs(document)
    trace.name = as_text(document.get("name"))
    features = _Features(trace, is_ours="scproxy" in document)
    for feature in _items(document.get("features", [document])):
        features.add(_mapping(feature))

    if features.has_areas and not features.markers and not len(features.lines):
        raise InputError(ONLY_AREAS)
    if not _read_markers(trace, features):
        bounds = {key: as_text(value) for key, value in _mapping(document.get("scproxy")).items()}
        add_fixes(trace, read_points(trace, features.lines, bounds))


class _Features:
    """Sorts the features of a document into lines, markers and our own notes."""

    def __init__(self, trace: Trace, *, is_ours: bool) -> None:
        self._trace = trace
        self._is_ours = is_ours
        self.lines = TextColumns()
        self.markers: list[dict[str, Any]] = []
        self.has_areas = False

    def add(self, feature: dict[str, Any]) -> None:
        properties = _mapping(feature.get("properties"))
        for kind, coordinates in _geometries(_mapping(feature.get("geometry", feature))):
            if kind in ("linestring", "multipoint"):
                self._add_lines([_items(coordinates)], properties)
            elif kind == "multilinestring":
                self._add_lines([_items(line) for line in _items(coordinates)], properties)
            elif kind != "point":
                self.has_areas |= kind.endswith("polygon")
            elif self._is_ours and "note" in properties:
                t = parse_one_time(as_text(properties.get("time")))
                self._trace.notes.append(Note(t, as_text(properties["note"])))
            elif "coordinateproperties" in properties:  # A line needs two positions, so a run of one fix is a point.
                self._add_lines([[coordinates]], properties)
            else:
                self.markers.append({"properties": feature.get("properties"), "type": kind, "coordinates": coordinates})
        if "lost_at" in properties:
            self.lines.append({"time": as_text(properties["lost_at"]), NO_FIX: "1"})

    def _add_lines(self, lines: list[list[Any]], properties: dict[str, Any]) -> None:
        """The lines of one geometry. A list among its properties runs on through all of them."""
        positions = sum(map(len, lines))
        columns = {}
        for name, entries in (properties | _mapping(properties.get("coordinateproperties"))).items():
            if name in _FIELDS and isinstance(entries, list):
                values = _flatten(entries)
                if len(values) != positions:
                    raise InputError(f"a line has {positions} positions but {len(values)} entries in '{name}'")
                columns[_FIELDS[name]] = map(as_text, values)
        for line in lines:
            cells = (map(as_text, _items(position)) for position in line)
            self.lines.add_line(_AXES, cells, **columns)
        self._trace.name = self._trace.name or as_text(properties.get("name"))


def _read_markers(trace: Trace, features: _Features) -> bool:
    """Read the markers as a table, if they are the track."""
    if not features.markers or "time" in features.lines.names():
        return False
    table = table_of("", features.markers)
    if len(features.lines):
        many = markers_are_the_track(len(features.markers), len(features.lines))
        if not many or not time_columns(table, trace.options.columns):
            return False
    reader = TableReader(trace)
    reader.add(table)
    reader.finish()
    return True


def _geometries(geometry: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The kind and the coordinates of a geometry, or of each in a collection."""
    for each in map(_mapping, _items(geometry.get("geometries", [geometry]))):
        yield as_text(each.get("type")).lower(), each.get("coordinates")


def _check_crs(document: dict[str, Any]) -> None:
    properties = _mapping(_mapping(document.get("crs")).get("properties"))
    name = as_text(properties.get("name"))
    if name and not name.upper().endswith(_WGS_84):
        raise InputError(f"its coordinates are in {shorten(name)}; export it in WGS 84 degrees")


def _mapping(value: Any) -> dict[str, Any]:
    """An object with its keys in lower case. Anything else is empty."""
    return {key.lower(): item for key, item in value.items()} if isinstance(value, dict) else {}


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _flatten(parts: list[Any]) -> list[Any]:
    items = []
    for part in parts:
        if isinstance(part, list):
            items += part
        else:
            items.append(part)
    return items
