import math
import tracemalloc
from importlib.resources import files

import numpy as np
import pytest

import scproxy
from scproxy.plausibility.fixes import TrackCheck
from scproxy.protocol.fields import LOCATION_FIELDS
from tests.motion.made_tracks import rows, scatter, travel
from tests.support import ROOT, SHARED, needs_shared, played, write_scenario

LAT, LNG, ACCURACY, _, _, SPEED, BEARING = range(7)
PRESETS = sorted(path.name.removesuffix(".yaml") for path in files("scproxy.faults").joinpath("presets").iterdir())


def client(fixes=30, speed=13.9, heading=120, turn=0, gap=1, noise=0, **where):
    places, headings = travel(fixes, speed, heading, turn, gap)
    return rows(places + scatter(fixes, noise), speed=speed, bearing=headings, **where)


def watch(values, gap=1, batch=None, t=None, **options):
    """The verdict after each batch. The first fix is on line 10."""
    t = gap * np.arange(len(values)) if t is None else t
    watching, verdicts = TrackCheck(**options), []
    for first in range(0, len(values), batch or len(values)):
        part = slice(first, first + (batch or len(values)))
        watching.add(t[part], values[part], np.arange(len(values))[part] + 10)
        verdicts.append(watching.suspicions())
    return verdicts


def found(values, **options):
    return [(each.rule, each.unit) for each in watch(values, **options)[-1]]


def never_suspected(values, batch=15, **options):
    return not any(watch(values, batch=batch, **options))


def changed(values, column, change, part=slice(None)):
    values = values.copy()
    values[part, column] = change(values[part, column])
    return values


def swapped(values, part=slice(None)):
    return changed(values, slice(0, 2), lambda both: both[:, ::-1].copy(), part)


def as_rows(commands):
    fixes = [(t, message) for t, message in commands if message["cmd"] == "location"]
    values = [[message.get(key) for key in LOCATION_FIELDS] for _, message in fixes]
    return np.array([t for t, _ in fixes]), np.array(values, float).reshape(-1, 7)


BUGS = {
    ("speed-unit", "km/h"): lambda values: changed(values, SPEED, lambda speed: speed * 3.6),
    ("speed-unit", "knots"): lambda values: changed(values, SPEED, lambda speed: speed * 1.944),
    ("speed-unit", "mph"): lambda values: changed(values, SPEED, lambda speed: speed * 2.237),
    ("bearing-unit", "radians"): lambda values: changed(values, BEARING, np.radians),
    ("bearing-unit", "degrees from east"): lambda values: changed(values, BEARING, lambda b: (90 - b) % 360),
    ("bearing-unit", "radians from east"): lambda values: changed(
        values, BEARING, lambda b: np.radians((90 - b) % 360)
    ),
    ("swapped-coordinates", None): swapped,
    ("null-island", None): lambda values: changed(values, slice(0, 2), lambda _: 0, [4, 9]),
    ("zero-accuracy", None): lambda values: changed(values, ACCURACY, lambda _: 0),
}
JOURNEYS = [
    {"fixes": 15},
    {"fixes": 15, "speed": 1.4, "heading": 270},
    {"fixes": 15, "gap": 0.1},
    {"turn": 12},
    {"noise": 3},
    {"noise": 2, "turn": -6, "home": (25.2, 55.3)},
]


@pytest.mark.parametrize("journey", JOURNEYS, ids=str)
def test_each_bug_is_named_and_the_same_client_without_it_is_not(journey):
    honest, gap = client(**journey), journey.get("gap", 1)
    assert never_suspected(honest, batch=1, gap=gap)
    for name, bug in BUGS.items():
        assert found(bug(honest), gap=gap) == [name]


def test_a_suspicion_gives_its_place_and_its_evidence():
    [suspicion] = watch(BUGS["speed-unit", "km/h"](client(29)))[-1]
    assert suspicion.evidence == "speed_mps is 3.6 times the track's speed over 29 fixes"
    assert (suspicion.line, suspicion.fixes, suspicion.unit) == (10, 29, "km/h")


def test_coordinates_swapped_halfway():
    [suspicion] = watch(swapped(client(noise=3), slice(15, None)))[-1]
    assert (suspicion.rule, suspicion.line, suspicion.fixes) == ("swapped-coordinates", 25, 15)


@pytest.mark.parametrize(("fixes", "begins"), [(60, 40), (600, 570), (5000, 4900), (15_000, 14_900)])
@pytest.mark.parametrize("gap", [1, 0.01])
def test_a_unit_that_begins_late(fixes, begins, gap):
    values = changed(client(fixes, turn=1, noise=1), SPEED, lambda speed: speed * 3.6, slice(begins, None))
    [suspicion] = watch(values, gap=gap)[-1]
    assert (suspicion.unit, suspicion.line) == ("km/h", pytest.approx(begins + 10, abs=1))


def test_a_replay_that_changes_its_speed_has_no_late_unit():
    for factor in (0.1, 0.5, 1.944, 3.6):
        assert never_suspected(client(120, noise=1), t=np.cumsum(np.repeat([1, factor], 60)))


@pytest.mark.parametrize(("every", "late_by"), [(2, 1), (10, 1), (15, 3)])
@pytest.mark.parametrize(("speed", "noise"), [(13.9, 0), (13.9, 2), (1.4, 0.2)])
def test_fixes_out_of_order(every, late_by, speed, noise):
    order = list(range(80))
    for place in range(2, 75, every):
        order.insert(place + late_by, order.pop(place))
    assert found(client(80, speed, turn=2, noise=noise)[order]) == [("out-of-order", None)]


def test_an_old_fix_that_is_sent_again():
    order = np.arange(80) - 3 * (np.arange(80) % 15 == 9)
    assert found(client(80, turn=2, noise=1)[order]) == [("out-of-order", None)]


def test_turning_back_noise_and_reflections_are_in_order():
    there = np.arange(0, 100, 10.0)
    assert never_suspected(rows(np.tile(np.concatenate([there, there[::-1] + 5]), 8)))
    assert never_suspected(rows(np.tile(there[:4], 20)))
    assert never_suspected(rows(np.arange(300) * 10.0 - 25 * (np.arange(300) % 20 == 7)))
    for seed in range(10):
        assert never_suspected(rows(travel(300, 1 + seed)[0] + scatter(300, 5, seed)), batch=100)


@pytest.mark.parametrize("journey", [{}, {"heading": 0}, {"speed": 1.4, "fixes": 400}, {"speed": 5, "fixes": 99}])
def test_coordinates_that_are_rounded_while_their_accuracy_is_fine(journey):
    values = changed(client(**journey), slice(0, 2), lambda both: both.round(3))
    assert found(values) == [("rounded-coordinates", None)]
    assert never_suspected(changed(values, ACCURACY, lambda _: 150))
    assert never_suspected(changed(client(**journey), slice(0, 2), lambda both: both.round(4)))


def test_round_numbers_that_somebody_typed_are_not_rounded():
    typed = changed(rows(np.zeros(30)), LAT, lambda lat: lat + 0.001 * np.arange(30))
    assert never_suspected(changed(typed, SPEED, lambda _: 111))
    assert never_suspected(typed.repeat(3, axis=0))
    assert never_suspected(changed(typed, SPEED, lambda _: 0).repeat(np.arange(30) % 4 + 1, axis=0))


@pytest.mark.parametrize("bug", BUGS, ids=str)
def test_a_client_that_sends_its_seconds_in_a_burst(bug):
    assert found(BUGS[bug](client()), gap=0.0003) == [bug]


@pytest.mark.parametrize(("gap", "noise"), [(1, 0), (0.001, 0), (1, 3)])
def test_standing_still_at_speed(gap, noise):
    standing = client(20, speed=0, noise=noise)
    assert never_suspected(standing, gap=gap)
    assert found(changed(standing, SPEED, lambda _: 13.9), gap=gap) == [("frozen-position", None)]


def test_a_freeze_in_mid_journey_is_found_but_a_fix_repeated_until_the_next_is_not():
    journey = client(60)
    [suspicion] = watch(changed(journey, slice(0, 2), lambda both: both[0], slice(20, 35)))[-1]
    assert (suspicion.rule, suspicion.line, suspicion.fixes) == ("frozen-position", 30, 15)
    assert never_suspected(journey.repeat(10, axis=0), batch=3, gap=0.1)


@pytest.mark.parametrize("gap", [1, 0.1])
def test_a_coarse_position_is_frozen_only_once_it_should_have_left_its_circle(gap):
    fixes = int(300 / gap)
    coarse = changed(client(fixes, heading=10, gap=gap), ACCURACY, lambda _: 1000)
    assert never_suspected(changed(coarse, slice(0, 2), lambda both: both.round(2)), gap=gap, batch=fixes // 20)
    assert found(changed(coarse, slice(0, 2), lambda both: both[0]), gap=gap) == [("frozen-position", None)]


def test_a_track_may_pass_through_zero_but_not_consist_of_it():
    places, _ = travel(31, 10, 45)
    assert never_suspected(rows(places - places[15], home=(0, 0), speed=10), batch=1)
    assert found(rows(np.zeros(15), home=(0, 0))) == [("null-island", None)]


@pytest.mark.parametrize("pace", [0.25, 1 / 3.6, 0.447, 0.5, 1.944, 2, 3.6, 10, 10_000])
def test_a_replay_at_any_speed_with_loops_and_a_seek(pace):
    lap = client(40, turn=3, noise=1)
    sent = np.vstack([lap, lap, lap[25:], np.full((1, 7), math.nan), lap])
    t = np.maximum.accumulate(np.arange(len(sent)) / pace + np.abs(scatter(len(sent), 0.001)))
    assert never_suspected(sent, t=t)
    assert never_suspected(changed(sent, SPEED, lambda speed: speed * pace), t=t)


def test_a_slowed_replay_that_drops_fixes():
    kept = np.random.default_rng(1).random(60) > 0.3
    assert never_suspected(client(60, noise=2)[kept], t=2.0 * np.flatnonzero(kept))


def test_a_jump_is_not_a_direction():
    places = travel(13, 1, 200)[0] + scatter(13, 1) + 40 * np.exp(np.radians(250) * 1j) * (np.arange(13) > 5)
    assert never_suspected(rows(places, speed=1, bearing=200), batch=1)


def test_a_winding_route_is_not_a_slow_one():
    for seed in range(60):
        turns = np.random.default_rng(seed).normal(size=15).cumsum()
        assert never_suspected(rows(np.cumsum(30 * np.exp(1j * turns)), speed=30))


@pytest.mark.parametrize("gap", [1, 0.1, 2])
def test_a_tight_circuit_is_not_a_slow_track(gap):
    circuit = np.cumsum(33 * 1j ** (np.arange(60) // 3))
    assert never_suspected(rows(circuit, speed=33), gap=gap)


def test_a_client_whose_sleeps_run_long():
    assert found(BUGS["speed-unit", "knots"](client(gap=0.1)), gap=0.102) == [("speed-unit", "knots")]


def test_true_times_leave_no_room_for_a_slow_replay():
    in_knots = BUGS["speed-unit", "knots"](client(speed=5, gap=2))
    assert found(in_knots, gap=2) == []
    assert found(in_knots, gap=2, wall_clock=False) == [("speed-unit", "knots")]


def test_batching_changes_nothing():
    values = BUGS["bearing-unit", "radians"](BUGS["speed-unit", "mph"](client(5000, turn=0.5, noise=1)))
    values[700:720, :2], values[[90, 4100], :2], values[300:303] = values[700, :2], 0, math.nan
    values[4090:4110, ACCURACY] = 0
    for stream, rules in ((values, 5), (swapped(values, slice(2000, 2600)), 4)):
        whole = watch(stream)[-1]
        assert len(whole) == rules
        assert watch(stream, batch=71)[-1] == whole
    assert watch(values[600:740], batch=1)[-1] == watch(values[600:740])[-1]


def test_a_stream_without_a_fix_raises_nothing():
    assert never_suspected(rows([math.nan] * 3), batch=1)
    assert never_suspected(rows([math.nan, 0]), batch=1, wall_clock=False)


def test_memory_is_bounded():
    values, watching = client(10_000, turn=1), TrackCheck()
    tracemalloc.start()
    for lap in range(30):
        watching.add(lap * 10_000.0 + np.arange(10_000), values, np.arange(10_000))
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 3_000_000


@pytest.mark.parametrize("preset", PRESETS)
def test_presets_are_not_suspected(preset, tmp_path):
    # On foot, and against the pull of `spoof-drift`, faults are at their largest beside the track.
    start, end = (
        {"lat": 48 - 0.00075 * k, "lng": 11 - 0.0015 * k, "speed_mps": 1.4, "bearing_deg": 233} for k in (0, 1)
    )
    walk = [{"at_s": 0, "location": start}, {"at_s": 100, "location": end}]
    sources = [write_scenario(tmp_path / "walk.json", walk, 100), ROOT / "scenarios" / "urban-canyon.json"]
    for source in sources:
        for seed in range(5):
            t, values = as_rows(played(source, scproxy.Faults(plan=preset, seed=seed), derive_motion=True))
            assert never_suspected(values, t=t)


@pytest.mark.parametrize("example", sorted((ROOT / "scenarios").glob("*.json")), ids=lambda path: path.stem)
def test_the_examples_are_not_suspected(example):
    t, values = as_rows(played(example))
    assert never_suspected(values, t=t, batch=5)


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("lap", ["45m@90 45m@270", "100m@90 100m@180 100m@270 100m@0", "7m@10 7m@170 12m@80"])
def test_routes_with_turns_and_loops_are_not_suspected(lap, smooth, tmp_path):
    route = tmp_path / "laps.route"
    route.write_text("goto 48.135,11.573\n" + f"travel {lap} 20km/h\ntravel {lap} 60km/h\n" * 3)
    t, values = as_rows(played(route, smooth=smooth))
    for pace in (1, 10, 10_000):
        assert never_suspected(values, t=t / pace, batch=50)


@needs_shared
@pytest.mark.parametrize(
    "trace", ["csv/merged-gps-imu.csv", "gpx/apple-watch.gpx", "nmea/pixel6-gnsslogger.nmea", "nmea/telit-he910.log"]
)
def test_real_traces_are_not_suspected(trace):
    t, values = as_rows(played(SHARED / "traces" / trace))
    for pace in (0.5, 1, 10, 10_000):
        assert never_suspected(values, t=t / pace, batch=30)
        assert never_suspected(changed(values, SPEED, lambda speed, pace=pace: speed * pace), t=t / pace, batch=30)
