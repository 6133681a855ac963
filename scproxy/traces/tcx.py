"""Garmin Training Center XML."""

from scproxy.traces.fixes import add_points
from scproxy.traces.raw import Trace
from scproxy.traces.xml_records import read_records

_FIELDS = {
    "time": "time",
    "latitudedegrees": "lat",
    "longitudedegrees": "lng",
    "altitudemeters": "altitude_m",
    "speed": "speed_mps",
}


def read(text: str) -> Trace:
    trace = Trace()
    records = (pairs for name, pairs in read_records(text, ["trackpoint"], trace.notices) if name == "trackpoint")
    add_points(trace, [{_FIELDS[key]: value for key, value in pairs if key in _FIELDS} for pairs in records])
    return trace
