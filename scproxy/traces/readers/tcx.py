"""Garmin's Training Center XML."""

from scproxy.traces.cleaning import add_fixes
from scproxy.traces.readers.points import read_points
from scproxy.traces.readers.xml_elements import XmlStream
from scproxy.traces.text_columns import TextColumns
from scproxy.traces.trace import Trace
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
    for name, element, _, _ in xml:
        if name == "trackpoint":
            points.append(xml.fields(element, _FIELDS))
        elif name in _LINES:  # It has ended, so the next point is another line's.
            points.begin_line()
    add_fixes(trace, read_points(trace, points))
