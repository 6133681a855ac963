"""The real traces in ../shared, against what other readers made of them."""

import json
import re

import numpy as np
import pytest

import scproxy
from tests.support import SHARED, needs_shared, played, run

TRACES = SHARED / "traces"


MANIFEST = json.loads((TRACES / "manifest.json").read_text()) if SHARED.is_dir() else []


@needs_shared
@pytest.mark.parametrize("entry", MANIFEST, ids=lambda entry: entry["path"])
def test_the_manifest(entry):
    path = TRACES / entry["path"]
    expected = entry["expected"]
    if not expected["fixes"] and not expected["imu"]:
        assert "nothing to replay" in run("info", path, code=2).stderr
        return

    untimed = expected["fixes"] > 1 and not expected["duration_s"]
    summary = scproxy.info(scproxy.load(path, ground_speed="5km/h" if untimed else None))
    left_out = re.findall(r"(\d+) (?:stale point|untimed point|points? with a repeated)", " ".join(summary["notices"]))
    explained = sum(map(int, left_out))
    # Readers differ on whether an NMEA log's first, partial epoch is a fix.
    slack = 1 if summary["format"] == "nmea" else 0
    assert summary["fixes"] + explained == pytest.approx(expected["fixes"], abs=slack)
    if expected["fixes"]:
        assert summary["last"] == pytest.approx(expected["last"], abs=1e-6)
    if expected["duration_s"] and not explained:
        track = summary["channels"]["location"]
        assert summary["first"] == pytest.approx(expected["first"], abs=1e-6)
        assert track["last_s"] - track["first_s"] == pytest.approx(expected["duration_s"], abs=0.21)


@needs_shared
def test_the_traps_in_the_real_traces():
    ski = scproxy.load(TRACES / "sensorlogger/ios-ski").timeline
    assert ski.duration < 31
    assert np.median(ski.channels["accelerometer"].values, axis=0) == pytest.approx([-1.9, -9.5, 0.9], abs=0.4)

    assert scproxy.info(TRACES / "gpx/long-bus-limerick.gpx")["losses"] == 0

    is_lost = [(t, message["lat"] is None) for t, message in played(TRACES / "nmea/garmin-10x.log")]
    assert is_lost[2:5] == [(2, False), (3, True), (37, False)]


@needs_shared
@pytest.mark.parametrize(
    "name", ["gpx/long-run-a.gpx", "nmea/telit-he910.log", "phyphox/ios-walk", "tcx/mapmyride.tcx"]
)
def test_our_replays_of_real_traces_are_lint_clean(name):
    with scproxy.Proxy("run.jsonl", to="sim") as proxy:
        assert scproxy.replay(TRACES / name, to=proxy.address, speed="max").ok
    assert scproxy.lint("run.jsonl") == []
