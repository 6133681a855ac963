"""Writes a timeline as GPX, GeoJSON or CSV for other programs, with the marks that let it read back as the same run."""

from typing import IO

from scproxy.timeline.samples import Timeline
from scproxy.traces.export import csv_table, geojson, gpx
from scproxy.traces.text_columns import MAX_ROWS as MAX_ROWS

_WRITERS = {
    "gpx": gpx.write_track,
    "xcode-gpx": gpx.write_waypoints,
    "geojson": geojson.write,
    "csv": csv_table.write,
}


def write_export(timeline: Timeline, format: str, file: IO[bytes]) -> None:
    """Only CSV holds sensors. For any other format, the timeline must have a fix."""
    _WRITERS[format](timeline, file)
