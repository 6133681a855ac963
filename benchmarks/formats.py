"""Converts a drive from each trace format to GPX, beside GPSBabel doing the same."""

import shutil
import subprocess
from typing import NamedTuple

import scproxy
from benchmarks import inputs
from benchmarks.processes import SCPROXY, TRACES, command_seconds, measure, writing


class BabelFormat(NamedTuple):
    """A format that GPSBabel can write and read."""

    name: str
    options_for_writing: str = ""
    # Our target, as a ratio to its time.
    at_most: float | None = 1.5


BABEL_FORMATS = {
    "gpx": BabelFormat("gpx"),
    "kml": BabelFormat("kml", options_for_writing=",track=1,points=0,lines=0"),
    "tcx": BabelFormat("gtrnctr"),
    "nmea": BabelFormat("nmea"),
    "csv": BabelFormat("unicsv", options_for_writing=",utc=0"),
    "fit": BabelFormat("garmin_fit", at_most=None),
}
SMALL = 1000
LARGE = 100_000
REAL_TRACES = ["phyphox/ios-walk", "sensorlogger/android-zurich", "gnsslogger/pixel6.txt"]
ROUNDS = 3


def run(table, folder):
    for fixes in (SMALL, LARGE):
        recording = inputs.write_recording(folder / "track.jsonl", _drive(fixes))
        _time_geojson(table, folder, recording, fixes)
        if not shutil.which("gpsbabel"):
            table.skip("other formats", "install gpsbabel, which writes their inputs")
            continue
        gpx = scproxy.convert(recording, folder / "track.gpx", force=True).output
        for name in BABEL_FORMATS:
            _beside_gpsbabel(table, folder, gpx, name, fixes)
    if TRACES.is_dir():
        for name in REAL_TRACES:
            table.state(f"`info`, {name}", command_seconds("info", TRACES / name, rounds=ROUNDS), "s")


def _drive(fixes):
    for t, message in inputs.shape("straight line", fixes):
        yield t, message | {"satellites": 7 + t // 40 % 5, "altitude_m": 500 + t % 97 / 10, "speed_mps": 0.54}


def _time_geojson(table, folder, recording, fixes):
    path = scproxy.convert(recording, folder / "track.geojson", force=True).output
    ours = _to_gpx(path, folder)
    table.state(f"geojson to GPX, {fixes:,} fixes", ours.seconds, "s")
    if fixes == LARGE:
        table.state(_memory_for(path), ours.peak_megabytes, "MB")


def _beside_gpsbabel(table, folder, gpx, name, fixes):
    format = BABEL_FORMATS[name]
    path = folder / f"babel.{name}"
    to_format = ["-x", "track,fix=3d", "-o", format.name + format.options_for_writing, "-F", path]
    subprocess.run(["gpsbabel", "-t", "-i", "gpx", "-f", gpx, *to_format], check=True)

    ours = _to_gpx(path, folder)
    to_gpx = ["-o", "gpx", "-F", folder / "theirs.gpx"]
    theirs = measure("gpsbabel", "-t", "-i", format.name, "-f", path, *to_gpx, rounds=ROUNDS)
    # With few fixes, starting Python is most of the time.
    at_most = format.at_most if fixes == LARGE else None
    table.compare(f"{name} to GPX, {fixes:,} fixes", ours.seconds, "GPSBabel", theirs.seconds, "s", at_most=at_most)
    if fixes == LARGE:
        table.compare(_memory_for(path), ours.peak_megabytes, "GPSBabel", theirs.peak_megabytes, "MB")


def _to_gpx(path, folder):
    return measure(*SCPROXY, "convert", path, *writing(folder / "ours.gpx"), rounds=ROUNDS)


def _memory_for(path):
    return f"Memory for that {path.stat().st_size / 1e6:.0f} MB file"
