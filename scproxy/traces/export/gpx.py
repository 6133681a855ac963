"""GPX 1.1: a track with our own extensions, or the plain waypoints that Xcode plays."""

import math
from dataclasses import replace
from html import escape
from itertools import chain
from typing import IO

import numpy as np

from scproxy import progress
from scproxy.protocol.fields import LOCATION
from scproxy.text import printable
from scproxy.timeline.samples import ALTITUDE, LAT, LNG, Floats, Series, Timeline
from scproxy.traces.export.cells import chunks, decimals, stamps
from scproxy.traces.export.marks import PlacedNote, bounds, fixes_at, gap_marks, placed_notes, segments, without_losses

_HEAD = (
    '<?xml version="1.0" encoding="UTF-8"?>\n'
    '<gpx version="1.1" creator="scproxy" xmlns="http://www.topografix.com/GPX/1/1"'
)
_NAMESPACES = (
    ' xmlns:gpxtpx="http://www.garmin.com/xmlschemas/TrackPointExtension/v2" xmlns:scproxy="urn:scproxy:gpx:1"'
)


def write_track(timeline: Timeline, file: IO[bytes]) -> None:
    file.write(f"{_HEAD}{_NAMESPACES}>\n".encode())
    for note in placed_notes(timeline):
        file.write(_note_waypoint(note).encode())
    name = _text_element("name", timeline.name)
    extensions = "".join(_text_element(f"scproxy:{key}", time) for key, time in bounds(timeline).items())
    file.write(f"  <trk>\n    {name}\n    <extensions>{extensions}</extensions>\n".encode())
    _write_segments(timeline, file)
    file.write(b"  </trk>\n</gpx>\n")


def write_waypoints(timeline: Timeline, file: IO[bytes]) -> None:
    """Xcode glides from each waypoint to the next, on whole seconds. So a hold or a loss is a place named twice."""
    fixes = without_losses(timeline.channels[LOCATION])
    seconds = _seconds_that_matter(fixes, timeline.duration)
    started = None if timeline.started is None else math.floor(timeline.started)
    file.write(f"{_HEAD}>\n".encode())
    for rows in chunks(0, len(seconds)):
        values = fixes_at(fixes, seconds[rows])
        places = _places(values[:, LAT], values[:, LNG])
        heights = _elements("ele", decimals(values[:, ALTITUDE]))
        times = _elements("time", stamps(started, seconds[rows]))
        file.write(_lines("  <wpt ", places, ">", heights, times, "</wpt>\n"))
    file.write(b"</gpx>\n")


def _seconds_that_matter(fixes: Series, duration: float) -> Floats:
    """The start, the end, the whole seconds around each fix, and the last second of each hold."""
    before = np.floor(fixes.t)
    after = np.ceil(fixes.t)
    ends_of_holds = after[1:][fixes.held[:-1]] - 1
    return np.unique(np.concatenate([[0, math.ceil(duration)], before, after, ends_of_holds]).clip(min=0))


def _note_waypoint(note: PlacedNote) -> str:
    [place] = _places(np.array([note.lat]), np.array([note.lng]))
    name = _text_element("name", note.text)
    ours = _text_element("scproxy:note", note.text)
    return f"  <wpt {place}><time>{note.time}</time>{name}<extensions>{ours}</extensions></wpt>\n"


def _write_segments(timeline: Timeline, file: IO[bytes]) -> None:
    track = timeline.channels[LOCATION]
    track = replace(track, values=track.values.copy())
    track.values[:, LNG] = _below_180(track.values[:, LNG])
    marks = _elements("scproxy:gap", gap_marks(track))
    for segment in segments(track, timeline.started):
        marks[segment.rows.stop - 1] += _text_element("scproxy:lost_at", segment.lost_at)
        file.write(b"    <trkseg>\n")
        for rows in chunks(segment.rows.start, segment.rows.stop):
            progress.report("writing", track.t[rows.start], timeline.duration)
            file.write(_track_points(stamps(timeline.started, track.t[rows]), track.values[rows], marks[rows]))
        file.write(b"    </trkseg>\n")


def _track_points(times: list[str], values: Floats, marks: list[str]) -> bytes:
    lat, lng, accuracy, satellites, altitude, speed, bearing = values.T
    speeds = _elements("gpxtpx:speed", decimals(speed))
    courses = _elements("gpxtpx:course", decimals(bearing))
    motion = [one + other for one, other in zip(speeds, courses, strict=True)]
    return _lines(
        "      <trkpt ",
        _places(lat, lng),
        ">",
        _elements("ele", decimals(altitude)),
        _elements("time", times),
        _elements("sat", decimals(satellites)),
        "<extensions>",
        _elements("gpxtpx:TrackPointExtension", motion),
        _elements("scproxy:accuracy", decimals(accuracy)),
        marks,
        "</extensions></trkpt>\n",
    )


def _lines(*parts: str | list[str]) -> bytes:
    """A line for each row of the lists, with the plain strings repeated in each."""
    rows = max(len(part) for part in parts if isinstance(part, list))
    columns = [[part] * rows if isinstance(part, str) else part for part in parts]
    return "".join(chain.from_iterable(zip(*columns, strict=True))).encode()


def _places(lat: Floats, lng: Floats) -> list[str]:
    return [f'lat="{y}" lon="{x}"' for y, x in zip(decimals(lat), decimals(_below_180(lng)), strict=True)]


def _below_180(lng: Floats) -> Floats:
    """GPX has only one name for the antimeridian."""
    return np.where(lng == 180, -180, lng)


def _elements(tag: str, cells: list[str]) -> list[str]:
    """An empty cell gets no element."""
    return [f"<{tag}>{cell}</{tag}>" if cell else "" for cell in cells]


def _text_element(tag: str, text: str) -> str:
    return _elements(tag, [escape(printable(text), quote=False)])[0]
