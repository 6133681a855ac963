"""Garmin's Training Center XML."""

from scproxy.traces.cleaning import add_fixes
from scproxy.traces.readers.points import read_points
from scproxy.traces.readers.xml_elements import XmlStream
from scproxy.traces.text_columns import TextColumns
from scproxy.traces.trace import NEW_LINE, Trace
from scproxy.traces.trace_file import TraceFile

_FIELDS = {
    "time": "time",
    "latitudedegrees": "lat",
    "longitudedegrees": "lng",
    "altitudemeters": "altitude_m",
    "speed": "speed_mps",
}
# Their laps and tracks are only the stages of one line.
_LINES = ("course", "activity")


def read(file: TraceFile, trace: Trace) -> None:
    points = TextColumns()
    xml = XmlStream(file, trace.notices, points=["trackpoint"])
    begins_a_line = True
    for name, element, _, _ in xml:
        if name == "trackpoint":
            point = xml.fields(element, _FIELDS)
            if begins_a_line:
                point[NEW_LINE] = "1"
                begins_a_line = False
            points.append(point)
        elif name in _LINES:
            begins_a_line = True
    add_fixes(trace, read_points(trace, points))
