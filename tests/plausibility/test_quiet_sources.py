"""What scproxy itself plays raises no suspicion: presets, examples, routes and real traces, also backwards."""

from importlib.resources import files

import numpy as np
import pytest

import scproxy
from scproxy.protocol.fields import LOCATION_FIELDS
from scproxy.timeline.samples import SPEED
from tests.plausibility.clients import never_suspected
from tests.support import ROOT, SHARED, needs_shared, played, write_scenario

PRESETS = sorted(path.name.removesuffix(".yaml") for path in files("scproxy.faults").joinpath("presets").iterdir())
both_ways = pytest.mark.parametrize("reverse", [False, True], ids=["forwards", "backwards"])


def as_rows(commands):
    fixes = [(t, message) for t, message in commands if message["cmd"] == "location"]
    values = [[message.get(key) for key in LOCATION_FIELDS] for _, message in fixes]
    return np.array([t for t, _ in fixes]), np.array(values, float).reshape(-1, 7)


@pytest.mark.parametrize("preset", PRESETS)
def test_presets_are_not_suspected(preset, tmp_path):
    # On foot, and against the pull of `spoof-drift`, faults are at their largest beside the track.
    motion = {"speed_mps": 1.4, "bearing_deg": 233}
    start = {"lat": 48, "lng": 11, **motion}
    end = {"lat": 47.99925, "lng": 10.9985, **motion}
    walk = [{"at_s": 0, "location": start}, {"at_s": 100, "location": end}]
    sources = [write_scenario(tmp_path / "walk.json", walk, 100), ROOT / "scenarios" / "urban-canyon.json"]
    for source in sources:
        for seed in range(5):
            t, values = as_rows(played(source, scproxy.Faults(plan=preset, seed=seed), derive_motion=True))
            assert never_suspected(values, t=t)


@pytest.mark.parametrize("example", sorted((ROOT / "scenarios").glob("*.json")), ids=lambda path: path.stem)
@both_ways
def test_the_examples_are_not_suspected(example, reverse):
    t, values = as_rows(played(example, reverse=reverse))
    assert never_suspected(values, t=t, batch=5)


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("lap", ["45m@90 45m@270", "100m@90 100m@180 100m@270 100m@0", "7m@10 7m@170 12m@80"])
@both_ways
def test_routes_with_turns_and_loops_are_not_suspected(lap, smooth, reverse, tmp_path):
    route = tmp_path / "laps.route"
    route.write_text("goto 48.135,11.573\n" + f"travel {lap} 20km/h\ntravel {lap} 60km/h\n" * 3)
    t, values = as_rows(played(route, smooth=smooth, reverse=reverse))
    for pace in (1, 10, 10_000):
        assert never_suspected(values, t=t / pace, batch=50)


@needs_shared
@pytest.mark.parametrize(
    "trace", ["csv/merged-gps-imu.csv", "gpx/apple-watch.gpx", "nmea/pixel6-gnsslogger.nmea", "nmea/telit-he910.log"]
)
@both_ways
def test_real_traces_are_not_suspected(trace, reverse):
    t, values = as_rows(played(SHARED / "traces" / trace, reverse=reverse))
    for pace in (0.5, 1, 10, 10_000):
        assert never_suspected(values, t=t / pace, batch=30)
        scaled = values.copy()
        scaled[:, SPEED] *= pace
        assert never_suspected(scaled, t=t / pace, batch=30)
