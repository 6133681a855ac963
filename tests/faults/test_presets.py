"""The presets that stand for what real phones do."""

from itertools import groupby
from pathlib import Path

import numpy as np
import pytest

import scproxy
from tests.support import LOSS, fix, plan, played, run, write_recording

METRE = 1 / 111_195
# Medians over seven logs with ground truth, as docs/faults.md gives them.
REAL_CITY = {
    "error p50": 4.5,
    "error p95": 13,
    "correlation time": 39,
    "change p50": 0.4,
    "change p99": 1.7,
    "speed p95": 0.97,
    "bearing p95": 3.7,
}


def drive(speeds, *, states_speed=True):
    """North from the equator, at a speed for each second."""
    motion = [{"speed_mps": speed} if states_speed else {} for speed in speeds]
    north = np.cumsum(speeds).tolist()
    fixes = [fix(metres * METRE, **each, bearing_deg=180) for metres, each in zip(north, motion, strict=True)]
    return write_recording(Path("drive.jsonl"), enumerate(fixes))


def under(preset, source, seed=1):
    return played(source, scproxy.Faults(plan=preset, seed=seed))


def city_statistics(fixes):
    """Those of `REAL_CITY`, for a drive at 10 m/s."""
    rows = [[message[key] for key in ("lat", "lng", "speed_mps", "bearing_deg")] for _, message in fixes]
    lat, lng, speed, bearing = np.array(rows).T
    north = lat / METRE - 10 * np.arange(1, len(lat) + 1)
    east = (lng - 11) / METRE
    error = north + 1j * east
    change = abs(np.diff(error))
    return [
        *np.percentile(abs(error), [50, 95]),
        correlation_time(error),
        *np.percentile(change, [50, 99]),
        np.percentile(abs(speed - 10), 95),
        np.percentile(abs(bearing - 180), 95),
    ]


def correlation_time(error):
    """The first lag at which the autocorrelation is below 1/e."""
    wander = error - error.mean()
    sums_by_lag = np.correlate(wander, wander, "full")[len(wander) - 1 :].real
    pairs_by_lag = np.arange(len(wander), 0, -1)
    likeness = sums_by_lag / pairs_by_lag
    return np.argmax(likeness < likeness[0] / np.e)


def test_city_is_within_a_factor_of_two_of_real_receivers():
    source = drive([10] * 1200)
    medians = np.median([city_statistics(under("city", source, seed)) for seed in range(9)], axis=0)
    ratios = {name: median / real for (name, real), median in zip(REAL_CITY.items(), medians, strict=True)}
    assert {name: ratio for name, ratio in ratios.items() if not 0.5 < ratio < 2} == {}


@pytest.mark.parametrize("states_speed", [True, False])
def test_a_parked_car_does_not_creep_in_the_city_nor_jump_as_it_leaves(states_speed):
    fixes = [message for _, message in under("city", drive([10] * 20 + [0] * 600 + [1] * 5, states_speed=states_speed))]
    assert all(each == fixes[20] for each in fixes[20:620])
    assert fixes[20].get("speed_mps", 0) == 0
    assert (fixes[20]["lng"], fixes[20]["bearing_deg"]) != (11, 180)
    assert 0 < abs(fixes[620]["lng"] - fixes[619]["lng"]) < 2 * METRE


def test_while_moving_is_not_for_a_sensor():
    with pytest.raises(scproxy.InputError, match="while_moving only applies"):
        played(drive([1]), plan({"noise": {"target": "gyroscope", "std": 1, "while_moving": True}}))


def test_one_tunnel_says_that_the_signal_is_lost_and_the_other_says_nothing():
    source = drive([10] * 60)
    for preset, inside in (("tunnel", [(30, LOSS)]), ("silent-tunnel", [])):
        sent = under(preset, source)
        assert [each for each in sent if 30 <= each[0] < 50] == inside
        assert len(sent) == 40 + len(inside)


def test_a_slow_first_fix_comes_late_and_rough():
    sent = under("slow-first-fix", drive([10] * 60))
    assert [t for t, _ in sent] == list(range(30, 60))
    assert [message["accuracy_m"] > 30 for _, message in sent] == [True] * 15 + [False] * 15


def test_late_fixes_all_come_in_their_order_but_unevenly():
    source = drive([10] * 100)
    sent = under("late-fixes", source)
    assert [message for _, message in sent] == [message for _, message in played(source)]
    lateness = [t - second for second, (t, _) in enumerate(sent)]
    assert 0 <= min(lateness) < 0.1
    assert 0.7 < max(lateness) <= 0.8


def test_coarse_location_gives_a_far_place_now_and_then():
    fixes = [message for _, message in under("coarse-location", drive([10] * 300))]
    assert [len(list(same)) for _, same in groupby(fixes)] == [120, 120, 60]
    assert {(*each, each["accuracy_m"]) for each in fixes} == {("cmd", "lat", "lng", "accuracy_m", 2000)}
    assert all(abs(each["lng"] - 11) > METRE for each in fixes)


def test_the_list_says_how_far_each_preset_rests_on_measurements():
    lines = run("faults").stdout.lower().splitlines()
    assert all(any(words in line for words in ("fitted", "harsh on purpose", "not measured")) for line in lines)
