"""Noise and drops have the statistics that were asked for, and a seed repeats them."""

import json
import math
import statistics
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest

import scproxy
from scproxy import Faults
from tests import agents, oracle
from tests.faults.driving import standing
from tests.support import LOSS, fix, plan, played, read_events, write_scenario

SOURCE = Path("source.json")
OUTPUT = Path("out.jsonl")
EARTH_RADIUS_M = 6_371_000


def north_and_east(commands, lat):
    """Metres from (lat, 180) on the tangent plane."""
    lats, lngs = np.radians([[message["lat"], message["lng"] - 180] for _, message in commands]).T
    centre = math.radians(lat)
    north = np.sin(lats) * math.cos(centre) - np.cos(lats) * np.cos(lngs) * math.sin(centre)
    east = np.cos(lats) * np.sin(lngs)
    return north * EARTH_RADIUS_M, east * EARTH_RADIUS_M


@pytest.mark.parametrize("lat", [0, 60, 89.9, 90])
def test_noise_has_the_asked_sigma_in_metres(lat):
    commands = played(standing(6000, lat), Faults(noise=5, seed=1))
    north, east = north_and_east(commands, lat)
    assert [north.std(), east.std()] == pytest.approx([5, 5], rel=0.04)
    assert [north.mean(), east.mean(), np.corrcoef(north, east)[0, 1]] == pytest.approx([0, 0, 0], abs=0.2)
    assert all(abs(message["lat"]) <= 90 and abs(message["lng"]) <= 180 for _, message in commands)


@pytest.mark.parametrize("tick_ms", [1000, 500])
def test_noise_has_the_asked_correlation_time(tick_ms):
    source = standing(15_000, update_intervals_ms={"location": tick_ms})
    north, _ = north_and_east(played(source, plan({"noise": {"std": 8, "tau": 4}})), 48)
    lag = 4000 // tick_ms
    assert np.corrcoef(north[:-lag], north[lag:])[0, 1] == pytest.approx(1 / math.e, abs=0.04)
    assert north.std() == pytest.approx(8, rel=0.06)


def test_an_honest_accuracy_holds_68_percent_of_fixes():
    commands = played(standing(6000), plan({"noise": {"std": 50, "honest": True}}))
    inside = [oracle.metres(message, fix(48, 180)) <= message["accuracy_m"] for _, message in commands]
    assert statistics.mean(inside) == pytest.approx(0.68, abs=0.02)
    assert commands[0][1]["accuracy_m"] == pytest.approx(math.hypot(5, 1.51 * 50))


@pytest.mark.parametrize(("settings", "mean_burst"), [({}, 1.25), ({"burst": 5}, 5), ({"burst": 1}, 1)])
def test_drops_have_the_asked_rate_and_burst(settings, mean_burst):
    scproxy.mutate(standing(30_000), OUTPUT, plan({"drop": {"probability": 0.2, **settings}}))
    dropped = ["sent" in event for event in read_events(OUTPUT, "command")]
    assert statistics.mean(dropped) == pytest.approx(0.2, abs=0.02)
    bursts = [len(list(burst)) for is_dropped, burst in groupby(dropped) if is_dropped]
    assert statistics.mean(bursts) == pytest.approx(mean_burst, rel=0.08)


@pytest.mark.parametrize("recorded", [False, True], ids=["scenario", "recording"])
def test_one_seed_gives_the_same_values_from_mutate_and_any_speed(recorded):
    source = write_scenario(
        SOURCE,
        [{"at_s": 0.5, "location": {"lat": 48.001}}],
        0.5,
        gyroscope=[0, 0, 0],
        update_intervals_ms={"location": 10},
    )
    if recorded:
        source = scproxy.convert(source, "run.jsonl").output
    entries = {
        "wander": {"actions": [{"noise": {"std": 3, "tau": 0.1}}, {"noise": {"target": "gyroscope", "std": 1}}]},
        "outage": {"period": 0.15, "jitter": 0.05, "duration": 0.03, "actions": ["loss"]},
        "spoof": {
            "start": 0.2,
            "duration": 0.155,
            "actions": [{"drift": {"north": 100}}, {"duplicate": {"probability": 0.3}}],
        },
    }
    faults = Faults(plan={"scenarios": entries}, noise=2, drop=0.2, seed=9)
    expected = [message for _, message in played(source, faults)]
    assert LOSS in expected
    for speed in (1, 10, "max"):
        with agents.spy() as (port, received):
            scproxy.replay(source, to=port, speed=speed, faults=faults)
        assert [json.loads(line) for line in received] == expected


def test_adding_a_fault_leaves_the_draws_of_another_alone():
    noise = {"actions": [{"noise": {"std": 5, "tau": 3}}]}
    alone = dict(played(standing(200), Faults(plan={"scenarios": {"noise": noise}}, seed=4)))
    crowded = {
        "first": {"actions": [{"drop": {"probability": 0.5}}]},
        "noise": {"actions": [{"drop": {"probability": 0.1}}, *noise["actions"]]},
    }
    together = dict(played(SOURCE, Faults(plan={"scenarios": crowded}, drop=0.2, seed=4)))
    assert 30 < len(together) < 120
    assert together.items() <= alone.items()
    assert alone != dict(played(SOURCE, Faults(plan={"scenarios": {"noise": noise}}, seed=5)))
