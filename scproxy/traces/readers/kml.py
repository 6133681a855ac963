"""KML: timed tracks, or else lines, or else a series of points. Markers are not part of the track."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from scproxy.errors import InputError
from scproxy.timeline.samples import leg_distances
from scproxy.traces.cleaning import add_fixes
from scproxy.traces.readers.points import ONLY_AREAS, POINT_FIELDS, markers_are_the_track, read_points
from scproxy.traces.readers.xml_elements import XmlStream
from scproxy.traces.text_columns import TextColumns
from scproxy.traces.times import parse_one_time
from scproxy.traces.trace import GLIDE, Fixes, Trace
from scproxy.traces.trace_file import TraceFile

_AXES = ("lng", "lat", "altitude_m")
_POSITION = re.compile(r"[^\s,]+(?:\s*,\s*[^\s,]*){0,3}")
_PLACEMARK_TEXTS = ("when", "begin", "end", "altitudemode")
# A folder has these too. The times and modes in them then say nothing of its placemarks.
_HOLDERS_OF_TEXTS = ("timespan", "timestamp", "lookat", "camera", "region")


class _Placemark(NamedTuple):
    """What a placemark says about the rows that it added."""

    rows: slice
    above_ground: bool
    begin: str
    end: str


class _Geometry:
    """All the tracks, all the lines or all the points of a file."""

    def __init__(self) -> None:
        self.points = TextColumns()
        # Only those that have something to say.
        self.placemarks: list[_Placemark] = []
        self._first_new_row = 0

    def end_placemark(self, *, above_ground: bool, begin: str = "", end: str = "") -> None:
        rows = slice(self._first_new_row, len(self.points))
        self._first_new_row = rows.stop
        if rows.stop > rows.start and (above_ground or end):
            self.placemarks.append(_Placemark(rows, above_ground, begin, end))


class _KmlDocument:
    """The geometries of a file, as text."""

    def __init__(self, file: TraceFile, trace: Trace) -> None:
        self._trace = trace
        self._tracks = _Geometry()
        self._lines = _Geometry()
        self._markers = _Geometry()
        self._timed_markers = 0
        self._has_areas = False
        # The texts in the placemark and the track that are being read, by the name of their element.
        self._placemark: dict[str, list[str]] = defaultdict(list)
        self._track: dict[str, list[str]] = defaultdict(list)
        self._read(XmlStream(file, trace.notices))

    def geometry_to_play(self) -> _Geometry:
        if len(self._tracks.points):
            return self._tracks
        line_points = len(self._lines.points)
        if line_points and not markers_are_the_track(self._timed_markers, line_points):
            return self._lines
        if self._has_areas and not len(self._markers.points):
            raise InputError(ONLY_AREAS)
        return self._markers

    def _read(self, xml: XmlStream) -> None:
        for name, element, parent_name, parent in xml:
            text = element.text or ""
            if parent_name == "track" and name in ("when", "coord"):
                self._track[name].append(text)
            elif name == "value" and parent_name == "simplearraydata":
                field = POINT_FIELDS.get(xml.attribute(parent, "name").lower())
                if field:
                    self._track[field].append(text)
            elif name == "track":
                self._end_track(cut_short=xml.cut_short)
            elif name == "coordinates" and parent_name == "linestring":
                self._lines.points.add_line(_AXES, _positions(text))
            elif name in _PLACEMARK_TEXTS or (name == "coordinates" and parent_name == "point"):
                self._placemark[name].append(text.strip())
            elif name in _HOLDERS_OF_TEXTS and parent_name != "placemark":
                self._placemark.clear()
            elif name == "linearring":
                self._has_areas = True
            elif name == "placemark":
                self._end_placemark()
            elif name == "name" and parent_name == "document":
                self._trace.name = self._trace.name or text.strip()

    def _end_track(self, *, cut_short: bool) -> None:
        positions = self._track.pop("coord", [])
        times = self._track.pop("when", [])
        if times and len(times) != len(positions):
            if not cut_short:
                raise InputError(f"a track has {len(positions)} positions but {len(times)} times")
            del positions[len(times) :]
        columns = {"time": iter(times)}
        for field, cells in self._track.items():
            if len(cells) == len(positions):
                columns[field] = iter(cells)
            else:
                self._trace.leave_out(len(cells), f"{field} value(s) that cannot be matched to a position")
        self._tracks.points.add_line(_AXES, map(_track_position, positions), **columns)
        self._track.clear()

    def _end_placemark(self) -> None:
        begin = self._placemark_text("begin")
        time = self._placemark_text("when") or begin
        for text in self._placemark["coordinates"]:
            for position in _positions(text):
                self._markers.points.append(dict(zip(_AXES, position, strict=False), time=time))
                if time:
                    self._timed_markers += 1
        above_ground = self._placemark_text("altitudemode").lower().startswith("relative")
        self._tracks.end_placemark(above_ground=above_ground)
        self._markers.end_placemark(above_ground=above_ground)
        self._lines.end_placemark(above_ground=above_ground, begin=begin, end=self._placemark_text("end"))
        self._placemark.clear()

    def _placemark_text(self, name: str) -> str:
        texts = self._placemark[name]
        return texts[-1] if texts else ""


def read(file: TraceFile, trace: Trace) -> None:
    geometry = _KmlDocument(file, trace).geometry_to_play()
    fixes = read_points(trace, geometry.points)
    for key in (*_AXES, GLIDE):
        fixes.setdefault(key, np.full(len(geometry.points), np.nan))
    heights = fixes["altitude_m"]
    if not np.nan_to_num(heights).any():  # Clamped to the ground.
        heights[:] = np.nan
    for placemark in geometry.placemarks:
        if placemark.above_ground:
            known = np.isfinite(heights[placemark.rows]).sum()
            trace.leave_out(known, "height(s) above the ground and not above sea level")
            heights[placemark.rows] = np.nan
        if placemark.end:
            _time_by_its_ends(fixes, placemark)
            trace.notices.append("a line is timed only at its ends, and is played at a steady speed")
    add_fixes(trace, fixes)


def _positions(coordinates: str) -> Iterator[list[str]]:
    return (match[0].split(",") for match in _POSITION.finditer(coordinates))


def _track_position(coord: str) -> list[str]:
    """Spaces should part the numbers. Commas between them are a common mistake, and so are decimal commas."""
    parted_by_commas = ", " in coord or " " not in coord
    return coord.split("," if parted_by_commas else None, maxsplit=3)


def _time_by_its_ends(fixes: Fixes, line: _Placemark) -> None:
    places = np.column_stack([fixes["lat"][line.rows], fixes["lng"][line.rows]])
    legs = np.nan_to_num(leg_distances(places))
    if not legs.any():
        legs = np.ones(len(legs))
    along = np.append(0, np.cumsum(legs))
    ends = [parse_one_time(line.begin), parse_one_time(line.end)]
    fixes["time"][line.rows] = np.interp(along, along[[0, -1]], ends)
    fixes[GLIDE][line.rows][:-1] = 1
