"""Driving as a car does, measured from what is sent."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scproxy
from scproxy import route
from scproxy.routes.actions import parse_action
from tests.routes.measuring import Fixes
from tests.support import ROOT, run, write_scenario

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LEGS = st.builds("{}m@{}".format, st.sampled_from([0, 0.3, 2, 5, 20, 150]), st.sampled_from([0, 1, 45, 90, 179, 180]))
TRAVELS = st.builds("travel {} {}m/s".format, st.lists(LEGS, min_size=1).map(" ".join), st.sampled_from([1.4, 14, 35]))
STARTS = st.sampled_from(["goto 48,11", "goto 0,179.9999", "goto 89.9999,0", "goto -90,5"])


def smooth(text, **read):
    return Fixes(route(text, smooth=True, **read))


def places_of(lines):
    places = [None]
    for line in lines:
        places += parse_action(line).places_from(places[-1])
    return places[1:]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(STARTS, st.lists(TRAVELS | st.sampled_from(["halt", "wait 3"]), max_size=4))
def test_any_route_keeps_to_the_limits_and_to_its_line(start, lines):
    fixes = smooth("\n".join([start, *lines, "wait 1"]))
    fixes.check_car_limits()
    assert fixes.strays_from(places_of([start, *lines]) + fixes.places[-1:]) < 5


def test_it_slows_for_a_corner_and_not_for_the_end_of_a_line():
    fixes = smooth("goto 48,11\ntravel 300m@0 50km/h\nnote on\ntravel 300m@0 300m@90 50km/h")
    assert fixes.speeds[(fixes.t > 11) & (fixes.t < 40)] == pytest.approx(13.889)
    assert 3 < fixes.speeds[(fixes.t > 40) & (fixes.t < 60)].min() < 6


def test_a_wait_lasts_as_long_as_it_says_and_ends_facing_the_way():
    fixes = smooth("goto 48,11\ntravel 50m@0\nwait 20\ntravel 50m@180")
    standing = fixes.t[1:-1][fixes.speeds[1:-1] < 0.01]
    assert np.ptp(standing) == pytest.approx(19.5, abs=0.5)
    assert set(fixes.bearings[fixes.t > standing[-1]]) == {180}


def test_a_u_turn_on_a_straight_line_is_driven():
    assert smooth("goto 48,11\ntravel 100m@0 50m@180 100m@0 30km/h").metres == pytest.approx(240, abs=1)


def test_the_rounding_of_close_points_does_not_slow_it():
    places = " ".join(f"{48 + step * 0.000067:.5f},{11 + step * 0.000083:.5f}" for step in range(500))
    fixes = smooth(f"goto 48,11\ntravel {places} 120km/h")
    assert fixes.speeds[30:-30] == pytest.approx(33.333)


@pytest.mark.parametrize("is_smooth", [True, False])
def test_the_sensors_lead_through_a_bend_in_a_loss(is_smooth):
    fixes = Fixes(ROOT / "scenarios" / "tunnel-bend.route", smooth=is_smooth, derive_sensors=True, move_to="60,20")
    assert fixes.reckoning_error() < (0.002 if is_smooth else 0.02)


def test_the_sensors_feel_what_the_fixes_say():
    fixes = smooth("goto 48,11\ntravel 99m@0 60m@90 9m@200 40km/h\nwait 5m\ntravel 99m@10 30km/h", derive_sensors=True)
    _, accelerometer = fixes.readings("accelerometer")
    right, forward, _ = accelerometer.T
    assert np.abs(right).max() == pytest.approx(2.4, abs=0.05)
    assert forward.max() == pytest.approx(1.44, abs=0.05)
    assert forward.min() == pytest.approx(-1.92, abs=0.05)
    assert fixes.reckoning_error() < 0.005


def test_a_track_under_ground_speed_keeps_its_altitudes():
    places = [(48, 11), (48.002, 11), (48.002, 11), (48.002, 11.003)]
    points = (f'<rtept lat="{lat}" lon="{lng}"><ele>{1000 * (lng - 11)}</ele></rtept>' for lat, lng in places)
    Path("plan.gpx").write_text(f"<gpx><rte>{''.join(points)}</rte></gpx>")
    fixes = Fixes("plan.gpx", ground_speed="50km/h", smooth=True)
    fixes.check_car_limits()
    assert fixes.strays_from(places) < 5
    assert fixes.speeds.max() == 13.889
    _, last_fix = fixes.commands[-1]
    assert last_fix["altitude_m"] == 3


def test_a_source_with_times_of_its_own_refuses_it(tmp_path):
    with pytest.raises(scproxy.InputError, match="--smooth is for a route"):
        scproxy.load(write_scenario(tmp_path / "still.json"), smooth=True)


def test_it_passes_over_such_a_source_beside_a_route():
    example = ROOT / "scenarios" / "delivery.route"
    seconds = Fixes(example, smooth=True).t[-1]
    assert "the same" in run("diff", "played.jsonl", example, "--smooth").stdout
    assert scproxy.load([example, "played.jsonl"], smooth=True).timeline.duration == pytest.approx(2 * seconds)
