"""Times the remaining commands and the trace readers at two sizes."""

import logging
import shutil
import subprocess

import scproxy
from benchmarks import inputs
from benchmarks.processes import SCPROXY, TRACES, measure, timed

# Our name for each format that GPSBabel can write and read, and its own.
BABEL_FORMATS = {"gpx": "gpx", "nmea": "nmea", "tcx": "gtrnctr", "kml": "kml", "fit": "garmin_fit", "csv": "unicsv"}
REAL_TRACES = ["phyphox/ios-walk", "sensorlogger/android-zurich", "gnsslogger/pixel6.txt"]


def run(table, folder):
    logging.getLogger("scproxy").setLevel(logging.ERROR)
    for size, label in ((3000, "20 s"), (543_600, "one hour")):
        _commands(table, folder, inputs.write_recording(folder / "run.jsonl", inputs.drive(size, 0.3)), label)
    for fixes in (1000, 100_000):
        _readers(table, folder, fixes)
    for name in REAL_TRACES if TRACES.is_dir() else ():
        table.state(f"`info`, {name}", measure(*SCPROXY, "info", TRACES / name, rounds=3)[0], "s")


def _commands(table, folder, recording, label):
    def output(suffix):
        return ["-o", folder / f"out{suffix}", "--force"]

    scenario = folder / "out.json"
    commands = {
        "convert": [recording, *output(".json")],
        "convert (to CSV)": [recording, *output(".csv")],
        "validate": [scenario],
        "replay (recording, max speed)": [recording, "--to", "sim", "--speed", "max"],
        "replay (scenario, max speed)": [scenario, "--to", "sim", "--speed", "max"],
        "mutate (`cheap-imu`)": [recording, *output(".jsonl"), "--faults", "cheap-imu"],
        "show": [recording],
        "diff": [recording, scenario],
        "report": [recording, *output(".html")],
    }
    for name, arguments in commands.items():
        table.state(f"{name}, {label} of three 50 Hz sensors", measure(*SCPROXY, name.split()[0], *arguments)[0], "s")
    table.state(f"Size of the report, {label}", (folder / "out.html").stat().st_size / 1e6, "MB", at_most=10)
    table.state(f"`scproxy.load` of that CSV, {label}", timed(scproxy.load, folder / "out.csv"), "s")


def _readers(table, folder, fixes):
    recording = inputs.write_recording(folder / "track.jsonl", inputs.shape("pure noise", fixes))
    ours = {
        suffix: scproxy.convert(recording, folder / f"track.{suffix}", force=True).output
        for suffix in ("gpx", "geojson")
    }
    table.state(f"geojson to GPX, {fixes:,} fixes", _to_gpx(ours["geojson"], folder), "s")
    if not shutil.which("gpsbabel"):
        table.skip("other readers", "install gpsbabel, which writes their inputs")
        return
    for name, theirs in BABEL_FORMATS.items():
        path = folder / f"babel.{name}"
        writer = {"kml": "kml,track=1,points=0,lines=0", "csv": "unicsv,utc=0"}.get(name, theirs)
        subprocess.run(
            ["gpsbabel", "-t", "-i", "gpx", "-f", ours["gpx"], "-x", "track,fix=3d", "-o", writer, "-F", path],
            check=True,
        )
        babel, _ = measure("gpsbabel", "-t", "-i", theirs, "-f", path, "-o", "gpx", "-F", folder / "theirs.gpx")
        table.compare(f"{name} to GPX, {fixes:,} fixes", _to_gpx(path, folder), "GPSBabel", babel, "s")


def _to_gpx(path, folder):
    return measure(*SCPROXY, "convert", path, "-o", folder / "ours.gpx", "--force")[0]
