"""Keyframes and conversion time on real tracks, beside MovingPandas and GPSBabel."""

import json
import shutil
import subprocess
import sys

import numpy as np

import scproxy
from benchmarks import inputs
from benchmarks.processes import (
    NEEDS_PYTHON,
    SCPROXY,
    SCRIPTS,
    TRACES,
    command_seconds,
    measure,
    peer_environment,
    timed,
    writing,
)
from benchmarks.top_down import top_down_keyframes
from scproxy.protocol.fields import SENSORS

MOSCOW = "gpx/long-maemo-moscow.gpx"
BIKE_RIDE = "fit/Edge810-Vector-2013-08-16-15-35-10.fit"
TRACKS = [
    MOSCOW,
    "gpx/long-bus-limerick.gpx",
    "gpx/long-run-a.gpx",
    "tcx/mapmyride.tcx",
    BIKE_RIDE,
    "sensorlogger/ios-zurich-gps-baro",
]
WITH_SENSORS = ["phyphox/ios-walk", "sensorlogger/android-zurich", "sensorlogger/ios-ski"]
TOLERANCES_M = [1, 2, 5]
KEYFRAMES_TO_READ = 500_000


def run(table, folder):
    _compare_reading(table, folder)
    peer = peer_environment("movingpandas")
    if not peer or not TRACES.is_dir():
        table.skip("compaction", f"point SCPROXY_TRACES at the field traces, and {NEEDS_PYTHON}")
        return
    simplify = [peer / "python", SCRIPTS / "movingpandas_simplify.py"]
    # Every track goes through GPX, so that both sides see the same fixes.
    as_gpx = {
        name: scproxy.convert(TRACES / name, folder / f"{number}.gpx", only="position").output
        for number, name in enumerate(TRACKS)
    }
    _compare_positions(table, folder, simplify, as_gpx.values())

    _beside_top_down(table, folder, "all location fields", [TRACES / name for name in TRACKS], only="location")
    _beside_top_down(table, folder, "motion sensors", [TRACES / name for name in WITH_SENSORS], only="sensors")
    drive = inputs.write_recording(folder / "drive.jsonl", inputs.drive(1_000_000))
    _beside_top_down(table, folder, "a made-up drive of a million commands", [drive], only=None)

    _compare_time(table, folder, simplify, TRACES / MOSCOW, fixes=2747)
    ours, theirs = _compare_time(table, folder, simplify, as_gpx[BIKE_RIDE], fixes=4700)
    from_python = timed(_keyframes, as_gpx[BIKE_RIDE], folder)
    table.compare("The same through `scproxy.convert`", from_python, "MovingPandas", theirs, "s")
    if shutil.which("gpsbabel"):
        babel = _gpsbabel_seconds(as_gpx[BIKE_RIDE], folder)
        table.compare("The same, beside a peer that ignores time", ours, "GPSBabel", babel, "s")


def _keyframes(source, folder, **options):
    return scproxy.convert(source, folder / "out.json", force=True, **options).keyframes


def _compare_reading(table, folder):
    timeline = [
        {"at_s": n / 50, "location": {"lat": 48 + n % 977 / 1e6, "lng": 11.5}, "gyroscope": [0.012, n % 89 / 1e3, 0]}
        for n in range(KEYFRAMES_TO_READ)
    ]
    baseline = {"location": {"lat": 48, "lng": 11.5, "accuracy_m": 5}}
    path = folder / "long.json"
    path.write_text(json.dumps({"duration_s": KEYFRAMES_TO_READ / 50, "baseline": baseline, "timeline": timeline}))

    ours = measure(*SCPROXY, "validate", path, rounds=3)
    theirs = measure(sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", path, rounds=3)
    what = f"`validate`, {KEYFRAMES_TO_READ:,} keyframes"
    table.compare(f"{what}, time", ours.seconds, "`json.load`", theirs.seconds, "s")
    table.compare(f"{what}, peak memory", ours.peak_megabytes, "`json.load`", theirs.peak_megabytes, "MB")


def _compare_positions(table, folder, simplify, tracks):
    their_counts = np.zeros(len(TOLERANCES_M), int)
    for track in tracks:
        printed = subprocess.check_output([*simplify, track, folder / "out.geojson", *map(str, TOLERANCES_M)])
        their_counts += np.array(printed.split(), int)
    for tolerance, theirs in zip(TOLERANCES_M, their_counts, strict=True):
        ours = sum(_keyframes(track, folder, tolerance=tolerance) for track in tracks)
        what = f"Keyframes, six tracks, position at {tolerance} m"
        table.compare(what, ours, "MovingPandas", theirs, "", at_most=0.72)


def _beside_top_down(table, folder, what, paths, *, only):
    channels = {"location": ["location"], "sensors": list(SENSORS), None: ["location", *SENSORS]}[only]
    sources = [scproxy.load(path) for path in paths]
    ours = sum(_keyframes(source, folder, only=only) for source in sources)
    theirs = sum(top_down_keyframes(source.timeline, channels) for source in sources)
    table.compare(f"Keyframes, {what}", ours, "top-down", theirs, "")


def _compare_time(table, folder, simplify, track, *, fixes):
    """Returns our seconds and theirs."""
    ours = command_seconds("convert", track, *writing(folder / "out.json"), rounds=5)
    theirs = measure(*simplify, track, folder / "out.geojson", 2, rounds=3).seconds
    table.compare(f"`convert`, GPX of {fixes:,} fixes, whole process", ours, "MovingPandas", theirs, "s", at_most=0.25)
    return ours, theirs


def _gpsbabel_seconds(track, folder):
    from_gpx = ["-i", "gpx", "-f", track]
    to_gpx = ["-o", "gpx", "-F", folder / "babel.gpx"]
    return measure("gpsbabel", *from_gpx, "-x", "simplify,crosstrack,error=0.002k", *to_gpx, rounds=5).seconds
