import math
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given, settings

from scproxy.motion.long_stops import excess_of_stops
from scproxy.motion.stops import find_stops
from scproxy.timeline.time_map import Span, TimeMap
from tests.motion.made_tracks import odd_timelines, scatter, timeline

NIGHT_S = 8 * 3600


def journey(*stages, gap=1):
    """The places of stages that each have their seconds and their speed."""
    speeds = np.concatenate([np.full(round(seconds / gap), speed) for seconds, speed in stages])
    return np.append(0, np.cumsum(speeds * gap))


def noisy(places, sigma, gap=1):
    return timeline(places + scatter(len(places), sigma), t=gap * np.arange(len(places)))


def long_stops(track):
    return [stop for stop in find_stops(track) if stop.seconds > 60]


def shortened(whole, longest):
    return TimeMap(Span(0, whole.duration), excess_of_stops(whole, longest)).apply(whole)


def with_a_gap(seconds, metres, *, lost=False, recorded=False, **fields):
    """A drive at 10 m/s whose fixes are missing from 20 s on."""
    drive = np.arange(21)
    loss = [21] if lost else []
    t = np.concatenate([drive, loss, 20 + seconds + drive])
    places = np.concatenate([10 * drive, [math.nan] * len(loss), 200 + metres + 10 * drive])
    return replace(timeline(places, t, held=[20] if recorded else [], **fields), recorded=recorded)


@pytest.mark.parametrize("gap", [0.2, 1, 5])
@pytest.mark.parametrize("sigma", [0, 1, 3, 5])
@pytest.mark.parametrize("speed", [1.3, 12])
def test_a_parked_phone_is_one_stop_however_it_jitters(speed, sigma, gap):
    places = journey((120, speed), (600, 0), (120, speed), gap=gap)
    [stop] = long_stops(noisy(places, sigma, gap))
    assert stop == pytest.approx((120, 720), abs=5 * sigma)


@pytest.mark.parametrize("sigma", [0, 1, 3, 5])
@pytest.mark.parametrize("speed", [0.3, 0.5, 1])
def test_a_slow_walk_is_no_stop(speed, sigma):
    assert long_stops(noisy(journey((1200, speed)), sigma)) == []


def wandering(fixes, sigma, tau=20):
    """An error that changes slowly, as it does indoors."""
    kept = math.exp(-1 / tau)
    steps = scatter(fixes, sigma * math.sqrt(1 - kept**2))
    return np.array(list(accumulate(steps, lambda error, step: kept * error + step)))


@pytest.mark.parametrize("sigma", [5, 8])
def test_an_hour_in_which_the_fixes_wander_far_is_one_stop(sigma):
    places = journey((120, 10), (3600, 0), (120, 10))
    [stop] = long_stops(timeline(places + wandering(len(places), sigma)))
    assert stop == pytest.approx((120, 3720), abs=120)


@pytest.mark.parametrize(("speed", "sigma"), [(1.2, 0), (1.2, 2), (0.5, 2)])
def test_small_laps_are_no_wandering(speed, sigma):
    radius = 12
    laps = radius * np.exp(1j * journey((1200, speed)) / radius)
    assert long_stops(noisy(laps, sigma)) == []


def test_a_glitch_does_not_part_a_stop_but_a_walk_round_the_block_does():
    places = journey((900, 0)) + 0j
    places[300:303] = 150
    assert len(long_stops(noisy(places, sigma=2))) == 1

    places = journey((300, 0), (60, 1.4), (60, -1.4), (300, 0))
    assert len(long_stops(noisy(places, sigma=2))) == 2


def test_a_night_with_the_logger_off_is_a_stop_and_stays_a_loss():
    short = shortened(with_a_gap(NIGHT_S, metres=2000, lost=True), longest=30)
    assert short.duration == 70
    assert short.track.losses(short.duration) == [(21, 50)]


def test_each_loss_in_a_stop_stays():
    t = [0, 600, 601, 5000, 5600, 5601, 9000, 9600]
    parked = timeline([0, 0, math.nan, 0, 0, math.nan, 0, 0], t)
    short = shortened(parked, longest=10)
    assert short.duration == 10
    assert short.track.losses(short.duration) == [(2, 4), (6, 8)]


@pytest.mark.parametrize("silent", [False, True])
@pytest.mark.parametrize("speed", [10, math.nan])
def test_a_tunnel_is_no_stop(silent, speed):
    assert find_stops(with_a_gap(300, metres=3000, lost=not silent, recorded=silent, speed=speed)) == []


@pytest.mark.parametrize("speed", [10, math.nan])
@pytest.mark.parametrize("metres", [0, 10, 100_000])
def test_a_client_that_pauses_and_goes_on_or_jumps_has_stopped(metres, speed):
    [stop] = find_stops(with_a_gap(43, metres, recorded=True, speed=speed))
    assert stop == (20, 63)


def test_a_stop_that_is_longer_than_a_window_is_one():
    places = journey((100, 10), (40_000, 0), (100, 10))
    assert find_stops(timeline(places)) == [(100, 40_100)]


@settings(max_examples=60)
@given(odd_timelines())
def test_any_track_has_its_stops_in_order_and_keeps_its_losses(whole):
    edges = np.ravel(find_stops(whole))
    assert (np.diff(edges) >= 0).all()

    short = shortened(whole, longest=1)
    assert short.duration <= whole.duration
    assert len(short.track.losses(0)) == len(whole.track.losses(0))
