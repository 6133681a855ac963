"""GPX 1.0 and 1.1: track points, or else route points, or else waypoints."""

from xml.etree.ElementTree import Element

import numpy as np

from scproxy.timeline.samples import Note
from scproxy.traces.cleaning import add_fixes
from scproxy.traces.readers.points import POINT_FIELDS, read_points
from scproxy.traces.readers.xml_elements import XmlStream
from scproxy.traces.text_columns import TextColumns
from scproxy.traces.times import parse_one_time
from scproxy.traces.trace import ELLIPSOID, GEOID, GLIDE, NO_FIX, SEGMENT, Fixes, Trace
from scproxy.traces.trace_file import TraceFile
from scproxy.units import MPS_PER_KNOT

# The kinds of point, and the elements whose name may be the trace's. The preferred come first.
_KINDS = ("trkpt", "rtept", "wpt")
_NAMED = ("trk", "rte", "metadata")
_FIELDS = POINT_FIELDS | {
    "geoidheight": GEOID,
    "heading": "heading",
    "fix": "fix",
    # Our own extensions.
    "gap": "gap",
    "lost_at": "lost_at",
    "note": "note",
}


def read(file: TraceFile, trace: Trace) -> None:
    document = _GpxDocument(file, trace)
    trace.name = document.name()
    kind = document.kind_of_points()
    fixes = read_points(trace, document.points[kind], document.extensions)
    _correct_for_writer(trace, fixes, creator=document.creator.lower(), head=file.head)
    if kind != "trkpt":  # Routes and waypoints are plans, which no reception interrupts.
        fixes[GLIDE] = np.ones(len(fixes["time"]))
    if trace.exported:  # We state each loss, and also begin a segment at the antimeridian.
        fixes.pop(SEGMENT, None)
    add_fixes(trace, fixes)


class _GpxDocument:
    """What a file holds, as text. Our own notes go straight to the trace."""

    def __init__(self, file: TraceFile, trace: Trace) -> None:
        self.points = {kind: TextColumns() for kind in _KINDS}
        # The extensions that belong to no point.
        self.extensions: dict[str, str] = {}
        self.creator = ""
        self._trace = trace
        self._names: dict[str, str] = {}
        self._segment: Element | None = None
        self._xml = XmlStream(file, trace.notices, points=_KINDS)
        for name, element, parent_name, parent in self._xml:
            if name in self.points:
                self._add_point(name, element, parent)
            elif name == "name" and parent_name in _NAMED:
                self._names.setdefault(parent_name, element.text or "")
            elif parent_name == "extensions":
                self.extensions.setdefault(name, element.text or "")
            elif name == "gpx":
                self.creator = self._xml.attribute(element, "creator")

    def name(self) -> str:
        return next((self._names[owner].strip() for owner in _NAMED if owner in self._names), "")

    def kind_of_points(self) -> str:
        return next((kind for kind in _KINDS if len(self.points[kind])), "trkpt")

    def _add_point(self, kind: str, element: Element, parent: Element) -> None:
        point = self._xml.fields(element, _FIELDS)
        point["lat"] = self._xml.attribute(element, "lat")
        point["lng"] = self._xml.attribute(element, "lon")
        if parent is not self._segment:
            point[SEGMENT] = "1"
            self._segment = parent
        if kind == "wpt" and "note" in point:
            self._trace.notes.append(Note(parse_one_time(point.get("time", "")), point["note"]))
            return
        if SEGMENT in point:
            self.points[kind].begin_line()
        if "fix" in point and point.pop("fix").strip().lower() == "none":
            point[NO_FIX] = "1"
        if "heading" in point:  # The compass, which stands in only where there is no course.
            point.setdefault("bearing_deg", point.pop("heading"))
        self.points[kind].append(point)
        if "lost_at" in point:
            self.points[kind].append({"time": point["lost_at"], NO_FIX: "1"})


def _correct_for_writer(trace: Trace, fixes: Fixes, *, creator: str, head: str) -> None:
    if "hdop" in fixes and "osmand" in creator:  # It puts metres there.
        fixes.setdefault("accuracy_m", fixes.pop("hdop"))
    if "altitude_m" in fixes and creator.startswith("gpslogger"):  # It keeps Android's height.
        fixes[ELLIPSOID] = fixes.pop("altitude_m")
    if "speed_mps" in fixes and "<traccar:speed" in head:
        fixes["speed_mps"] = (fixes["speed_mps"] * MPS_PER_KNOT).round(4)
        trace.named_units = {"speed_mps"}
