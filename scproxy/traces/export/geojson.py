"""GeoJSON: a feature for each segment of the track, with times and fields in `coordinateProperties`."""

import math
from typing import IO, Any

import numpy as np
import orjson

from scproxy.protocol.fields import LOCATION, LOCATION_FIELDS
from scproxy.timeline.samples import ALTITUDE, LAT, LNG, Floats, Timeline
from scproxy.traces.export.cells import stamps
from scproxy.traces.export.marks import bounds, gap_marks, placed_notes, segments

_AXES = [LNG, LAT, ALTITUDE]


def write(timeline: Timeline, file: IO[bytes]) -> None:
    track = timeline.channels[LOCATION]
    marks = gap_marks(track)
    features = []
    for rows, lost_at in segments(track, timeline.started):
        times = stamps(timeline.started, track.t[rows])
        features.append(_segment_feature(times, track.values[rows], marks[rows], lost_at))
    for note in placed_notes(timeline):
        features.append(_feature("Point", [note.lng, note.lat], {"time": note.time, "note": note.text}))
    document = {"type": "FeatureCollection", "name": timeline.name, "scproxy": bounds(timeline), "features": features}
    file.write(orjson.dumps(document, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY))


def _segment_feature(times: list[str], values: Floats, marks: list[str], lost_at: str) -> dict[str, Any]:
    columns: dict[str, Any] = {"times": times}
    if any(marks):
        columns["gap"] = marks
    for column, key in enumerate(LOCATION_FIELDS):
        if column not in _AXES and not np.isnan(values[:, column]).all():
            columns[key] = np.ascontiguousarray(values[:, column])
    properties: dict[str, Any] = {"coordinateProperties": columns}
    if lost_at:
        properties["lost_at"] = lost_at

    positions = [position[:2] if math.isnan(position[2]) else position for position in values[:, _AXES].tolist()]
    if len(positions) == 1:
        return _feature("Point", positions[0], properties)
    return _feature("LineString", positions, properties)


def _feature(kind: str, coordinates: Any, properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "Feature", "geometry": {"type": kind, "coordinates": coordinates}, "properties": properties}
