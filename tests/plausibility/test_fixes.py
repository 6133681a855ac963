"""Each bug is found in a made-up client, and its honest look-alikes are not."""

import math
import tracemalloc

import numpy as np
import pytest

from scproxy.plausibility.fixes import TrackCheck
from scproxy.timeline.samples import ACCURACY, BEARING, LAT, SPEED
from tests.motion.made_tracks import rows, scatter, travel
from tests.plausibility.clients import (
    BUGS,
    FIRST_LINE,
    POSITION,
    changed,
    client,
    found,
    never_suspected,
    swapped,
    verdict,
)

SLIPS = {
    "turned by 180°": lambda bearing: (bearing + 180) % 360,
    "mirrored east to west": lambda bearing: -bearing % 360,
    "mirrored north to south": lambda bearing: (180 - bearing) % 360,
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
    honest = client(**journey)
    gap = journey.get("gap", 1)
    assert never_suspected(honest, batch=1, gap=gap)
    for name, bug in BUGS.items():
        assert found(bug(honest), gap=gap) == [name]


@pytest.mark.parametrize("journey", JOURNEYS, ids=str)
@pytest.mark.parametrize("slip", SLIPS)
def test_bearings_that_are_turned_round_or_mirrored(slip, journey):
    journey = journey | {"heading": 200}
    [suspicion] = verdict(changed(client(**journey), BEARING, SLIPS[slip]), gap=journey.get("gap", 1))
    assert suspicion.rule == "bearing-unit"
    assert slip in suspicion.message


def test_readings_that_fit_alike_are_all_named():
    [suspicion] = verdict(changed(client(heading=90), BEARING, SLIPS["turned by 180°"]))
    assert "fits it when turned by 180°, or when mirrored east to west, over 30 fixes" in suspicion.message


def test_a_walk_that_is_dragged_backwards_has_no_slip():
    places, _ = travel(60, speed=0.5, heading=180)
    assert never_suspected(rows(places, speed=1.4, bearing=0.1))


def test_a_suspicion_gives_its_place_and_its_evidence():
    [suspicion] = verdict(BUGS["speed-unit", "km/h"](client(29)))
    assert suspicion.evidence == "speed_mps is 3.6 times the track's speed over 29 fixes"
    assert suspicion.message.endswith(", so it looks like km/h")
    assert suspicion.line == FIRST_LINE
    assert suspicion.fixes == 29
    assert suspicion.unit == "km/h"


def test_coordinates_swapped_halfway():
    [suspicion] = verdict(swapped(client(noise=3), slice(15, None)))
    assert suspicion.rule == "swapped-coordinates"
    assert suspicion.line == FIRST_LINE + 15
    assert suspicion.fixes == 15


@pytest.mark.parametrize(("fixes", "begins"), [(60, 40), (600, 570), (5000, 4900), (15_000, 14_900)])
@pytest.mark.parametrize("gap", [1, 0.01])
def test_a_unit_that_begins_late(fixes, begins, gap):
    values = changed(client(fixes, turn=1, noise=1), SPEED, lambda speed: speed * 3.6, slice(begins, None))
    [suspicion] = verdict(values, gap=gap)
    assert suspicion.unit == "km/h"
    assert suspicion.line == pytest.approx(FIRST_LINE + begins, abs=1)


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
    order = np.arange(80)
    order[9::15] -= 3
    assert found(client(80, turn=2, noise=1)[order]) == [("out-of-order", None)]


def test_turning_back_noise_and_reflections_are_in_order():
    there = np.arange(0, 100, 10.0)
    assert never_suspected(rows(np.tile(np.concatenate([there, there[::-1] + 5]), 8)))
    assert never_suspected(rows(np.tile(there[:4], 20)))

    reflected = np.arange(300) * 10.0
    reflected[7::20] -= 25
    assert never_suspected(rows(reflected))

    for seed in range(10):
        assert never_suspected(rows(travel(300, 1 + seed)[0] + scatter(300, 5, seed)), batch=100)


@pytest.mark.parametrize("journey", [{}, {"heading": 0}, {"speed": 1.4, "fixes": 400}, {"speed": 5, "fixes": 99}])
def test_coordinates_that_are_rounded_while_their_accuracy_is_fine(journey):
    values = changed(client(**journey), POSITION, lambda both: both.round(3))
    assert found(values) == [("rounded-coordinates", None)]
    assert never_suspected(changed(values, ACCURACY, lambda _: 150))
    assert never_suspected(changed(client(**journey), POSITION, lambda both: both.round(4)))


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
    [suspicion] = verdict(changed(journey, POSITION, lambda both: both[0], slice(20, 35)))
    assert suspicion.rule == "frozen-position"
    assert suspicion.line == FIRST_LINE + 20
    assert suspicion.fixes == 15
    assert never_suspected(journey.repeat(10, axis=0), batch=3, gap=0.1)


@pytest.mark.parametrize("gap", [1, 0.1])
def test_a_coarse_position_is_frozen_only_once_it_should_have_left_its_circle(gap):
    fixes = int(300 / gap)
    coarse = changed(client(fixes, heading=10, gap=gap), ACCURACY, lambda _: 1000)
    assert never_suspected(changed(coarse, POSITION, lambda both: both.round(2)), gap=gap, batch=fixes // 20)
    assert found(changed(coarse, POSITION, lambda both: both[0]), gap=gap) == [("frozen-position", None)]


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
    places, _ = travel(13, speed=1, heading=200)
    places += scatter(13, sigma=1)
    places[6:] += 40 * np.exp(np.radians(250) * 1j)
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
    values[700:720, POSITION] = values[700, POSITION]
    values[[90, 4100], POSITION] = 0
    values[300:303] = math.nan
    values[4090:4110, ACCURACY] = 0

    for stream, rules in ((values, 5), (swapped(values, slice(2000, 2600)), 4)):
        whole = verdict(stream)
        assert len(whole) == rules
        assert verdict(stream, batch=71) == whole
    assert verdict(values[600:740], batch=1) == verdict(values[600:740])


def test_a_stream_without_a_fix_raises_nothing():
    assert never_suspected(rows([math.nan] * 3), batch=1)
    assert never_suspected(rows([math.nan, 0]), batch=1, wall_clock=False)


def test_memory_is_bounded():
    values = client(10_000, turn=1)
    watching = TrackCheck()
    tracemalloc.start()
    for lap in range(30):
        watching.add(lap * 10_000.0 + np.arange(10_000), values, np.arange(10_000))
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 3_000_000
