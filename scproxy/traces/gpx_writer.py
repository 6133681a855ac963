"""GPX 1.1. What it has no element for goes into extensions, which the reader knows."""

import math
from typing import IO
from xml.sax.saxutils import escape

from scproxy.text import printable
from scproxy.timeline.samples import Timeline
from scproxy.traces.export import bounds, decimal, placed_notes, runs

_HEAD = (
    '<?xml version="1.0" encoding="UTF-8"?>\n'
    '<gpx version="1.1" creator="scproxy" xmlns="http://www.topografix.com/GPX/1/1"'
    ' xmlns:gpxtpx="http://www.garmin.com/xmlschemas/TrackPointExtension/v2" xmlns:scproxy="urn:scproxy:gpx:1">\n'
)


def write(timeline: Timeline, file: IO[bytes]) -> None:
    file.write(_HEAD.encode())
    for stamp, lat, lng, text in placed_notes(timeline):
        inside = f"<time>{stamp}</time>{_text('name', text)}<extensions>{_text('scproxy:note', text)}</extensions>"
        file.write(f'  <wpt lat="{decimal(lat)}" lon="{decimal(lng)}">{inside}</wpt>\n'.encode())
    ours = "".join(_text(f"scproxy:{key}", stamp) for key, stamp in bounds(timeline).items())
    file.write(f"  <trk>\n    {_text('name', timeline.name)}\n    <extensions>{ours}</extensions>\n".encode())
    for run in runs(timeline):
        file.write(b"    <trkseg>\n")
        for index, (stamp, row, gap) in enumerate(zip(run.times, run.values.tolist(), run.gaps, strict=True), 1):
            lat, lng, accuracy, satellites, altitude, speed, bearing = row
            motion = _number("gpxtpx:speed", speed) + _number("gpxtpx:course", bearing)
            extensions = (
                (motion and f"<gpxtpx:TrackPointExtension>{motion}</gpxtpx:TrackPointExtension>")
                + _number("scproxy:accuracy", accuracy)
                + _text("scproxy:gap", gap)
                + _text("scproxy:lost_at", run.lost_at if index == len(run.times) else None)
            )
            inside = f"{_number('ele', altitude)}<time>{stamp}</time>{_number('sat', satellites)}"
            inside += f"<extensions>{extensions}</extensions>"
            file.write(f'      <trkpt lat="{decimal(lat)}" lon="{decimal(lng)}">{inside}</trkpt>\n'.encode())
        file.write(b"    </trkseg>\n")
    file.write(b"  </trk>\n</gpx>\n")


def _number(tag: str, value: float) -> str:
    return "" if math.isnan(value) else f"<{tag}>{decimal(value)}</{tag}>"


def _text(tag: str, text: str | None) -> str:
    return f"<{tag}>{escape(printable(text))}</{tag}>" if text else ""
