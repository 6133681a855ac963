"""The replies of routing engines, driven."""

import json
from pathlib import Path

import flexpolyline
import numpy as np
import polyline
import pytest

import scproxy
from scproxy import route
from tests.routes.made_replies import (
    HILL,
    LINE,
    REPLIES,
    WITHOUT_INSTRUCTIONS,
    annotated,
    apple,
    geojson,
    graphhopper,
    here,
    named,
    openrouteservice,
    osrm,
    split_match,
    tomtom,
    valhalla,
    with_heights,
)
from tests.routes.measuring import Fixes
from tests.support import SHARED, needs_shared
from tests.traces.reading import following_the_advice

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def saved(reply):
    Path("reply.json").write_text(json.dumps(reply))
    return "reply.json"


def check_paces(fixes):
    fixes.check_car_limits()
    assert fixes.strays_from(LINE) < 5
    assert fixes.t[-1] == pytest.approx(250, abs=1)
    assert fixes.speeds.max() / fixes.speeds[100] == pytest.approx(4, abs=0.02)


@pytest.mark.parametrize("name", REPLIES)
def test_a_reply_is_driven_at_its_own_paces(name):
    source = scproxy.load(saved(REPLIES[name]))
    fixes = Fixes(source)
    check_paces(fixes)
    assert source.kind == "route"
    assert source.format == name.partition(",")[0]
    assert source.notices == []

    times, texts = zip(*source.timeline.notes, strict=True)
    assert texts == ("Head north", "Turn right", "arrived")
    assert times[0] == 0
    assert times[2] == fixes.t[-1]
    assert np.interp(times[1], fixes.t, fixes.bearings) == pytest.approx(45, abs=10)


@pytest.mark.parametrize("name", WITHOUT_INSTRUCTIONS)
def test_a_reply_without_instructions_has_its_paces_too(name):
    source = scproxy.load(saved(WITHOUT_INSTRUCTIONS[name]))
    check_paces(Fixes(source))
    assert source.format == name.partition(",")[0]
    assert source.notices == []


@pytest.mark.parametrize(
    "annotation",
    [{"speed": [5, 5, 20, 20]}, {"duration": [100, 100, 25, 0]}, {"distance": [1000, 1000], "duration": [200, 50]}],
    ids=str,
)
def test_annotations_give_the_paces_and_a_gap_takes_its_neighbours(annotation):
    check_paces(Fixes(saved(annotated(**annotation))))


@pytest.mark.parametrize(
    "reply",
    [
        graphhopper(with_heights(HILL, 1e6), points_encoded_multiplier=1e6),
        graphhopper(with_heights([*HILL, HILL[-1]], 1e5)),
        osrm(lambda line: geojson([HILL[LINE.index(place)] for place in line])),
        valhalla("miles", elevation=[100 / 0.3048, None, 140 / 0.3048]),
        openrouteservice(with_heights(HILL, 1e5)),
        here(flexpolyline.encode(HILL, third_dim=flexpolyline.ELEVATION)),
    ],
    ids=range(6),
)
def test_elevation_becomes_altitude(reply):
    commands = Fixes(saved(reply)).commands
    altitudes = [fix["altitude_m"] for _, fix in commands]
    assert altitudes[0] == 100
    assert altitudes[-1] == 140


def test_apple_s_last_instruction_comes_at_the_end():
    timeline = scproxy.load(saved(apple("Park on the left"))).timeline
    assert timeline.notes[-2:] == [(timeline.duration, "Park on the left"), (timeline.duration, "arrived")]


def test_other_routes_are_counted():
    assert "2 others" in route(json.dumps(valhalla() | {"alternates": [valhalla()] * 2})).notices[0]
    assert "1 other" in route(json.dumps({"routes": osrm()["routes"] * 2})).notices[0]


def test_another_route_can_be_chosen():
    back = {"geometry": polyline.encode(LINE[::-1]), "distance": 2000, "duration": 300}
    source = following_the_advice(json.dumps({"routes": [*osrm()["routes"], back]}))
    assert source.timeline.first_fix == LINE[-1]
    assert source.timeline.duration == pytest.approx(300, abs=1)
    assert source.notices == []


def test_the_gap_in_a_split_match_is_crossed_with_a_word():
    source = scproxy.load(saved(split_match([(lat, lng + 0.0018) for lat, lng in LINE[2:]])))
    assert Fixes(source).metres == pytest.approx(2200, rel=0.01)
    assert source.timeline.duration == pytest.approx(275, abs=1)
    assert "1 straight leg of 200" in source.notices[0]


@pytest.mark.parametrize(
    "reply",
    [
        tomtom(points=named(LINE[::4])),
        here(flexpolyline.encode(LINE[:2])),
        {"routes": [{"geometry": with_heights([(*place, 900) for place in LINE[:4]], 1e5), "distance": 2000}]},
    ],
    ids=["only its ends", "a part", "three numbers a point"],
)
def test_a_line_that_is_far_from_the_reply_s_length_is_never_played(reply):
    with pytest.raises(scproxy.InputError, match="reply says 2 km"):
        scproxy.load(saved(reply), ground_speed=10)


def test_the_limits_beat_the_reply_s_time():
    source = scproxy.load(saved({"routes": [{"geometry": polyline.encode(LINE), "duration": 20}]}))
    Fixes(source).check_car_limits()
    assert "not the reply's 0:20" in source.notices[0]


def test_ground_speed_replaces_the_pace():
    untimed = saved({"routes": [{"polyline": {"encodedPolyline": polyline.encode(LINE)}}]})
    with pytest.raises(scproxy.InputError, match="--ground-speed"):
        scproxy.load(untimed)
    assert Fixes(untimed, ground_speed="36km/h").speeds.max() == 10
    assert Fixes(saved(osrm()), ground_speed=10).speeds.max() == 10


@pytest.mark.parametrize(
    "reply",
    [
        {"code": "Ok", "routes": [{"geometry": polyline.encode(LINE[:1] * 2), "distance": 0, "duration": 0}]},
        graphhopper(with_heights(HILL[:1] * 2, 1e5), distance=0, time=0, instructions=[]),
        {"routes": [{"geometry": with_heights(HILL[:1] * 2, 1e5), "summary": {}, "way_points": [0, 1]}]},
    ],
    ids=["osrm", "graphhopper with elevation", "openrouteservice with elevation"],
)
def test_a_route_of_no_length_is_one_fix(reply):
    assert Fixes(saved(reply)).places == LINE[:1]
    assert Fixes(saved(reply), ground_speed=10).places == LINE[:1]


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        ({"code": "NoRoute", "message": "Impossible route"}, "no route.*Impossible route"),
        ({"code": "NoRoute", "routes": [], "waypoints": [{"location": [2, 1]}]}, "no route.*NoRoute"),
        ({"error_code": 442, "error": "No path", "status_code": 400, "status": "Bad Request"}, "no route.*No path"),
        ({"message": "Cannot find point 0", "hints": [{"point_index": 0}]}, "no route.*Cannot find point"),
        ({"geocoded_waypoints": [{}], "routes": [], "status": "ZERO_RESULTS"}, "no route.*ZERO_RESULTS"),
        ({"error": {"code": 403, "message": "No key", "status": "PERMISSION_DENIED"}}, "no route.*No key"),
        ({}, "no route"),
        ({"code": "Ok", "routes": [{"legs": [], "weight": 5}], "waypoints": [{"location": [2, 1]}] * 2}, "no line"),
        ({"routes": [{"distanceMeters": 5, "duration": "9s"}]}, "no line"),
        ({"routes": [{"geometry": polyline.encode(LINE)[:-1], "duration": 9}]}, "damaged"),
        ({"routes": [{"geometry": geojson([(100, 0)]), "duration": 9}]}, "not on the Earth"),
        ({"routes": [{"geometry": polyline.encode(LINE), "duration": "soon"}]}, "soon"),
        ({"formatVersion": "0.0.12", "detailedError": {"message": "No way"}}, "no route.*No way"),
        ({"notices": [{"title": "Calculation failed"}], "routes": []}, "no route.*Calculation failed"),
        ({"plan": {"itineraries": []}, "error": {"msg": "No trip found"}}, "no route.*No trip found"),
        ({"origin": {"coordinate": named(LINE)[0]}, "routes": [], "steps": [], "stepPaths": []}, "no route"),
        (tomtom(), "no line"),
        (here(flexpolyline.encode(LINE)[:-1] + "z"), "damaged"),
    ],
    ids=range(18),
)
def test_a_reply_without_a_route_says_so(reply, problem):
    with pytest.raises(scproxy.InputError, match=problem):
        scproxy.load(saved(reply), ground_speed=10)


def test_a_trace_with_the_same_keys_stays_a_trace():
    points = [{"lat": lat, "lng": lng, "time": 1.8e9 + 60 * number} for number, (lat, lng) in enumerate(LINE)]
    for trace in (
        {"trips": [{"points": points, "distanceMeters": 70}]},
        {"trip": {"locations": points}},
        {"code": "A7", "waypoints": points},
        {"routes": [], "steps": points},
    ):
        assert scproxy.load(saved(trace)).kind == "trace"


@needs_shared
@pytest.mark.parametrize(
    ("name", "metres", "seconds"),
    [
        ("valhalla.json", 1661, 120),
        ("osrm.json", 1794, 200),
        ("ors.json", 2000, 250),
        ("ors-elevation-even.json", 1900, 250),
        ("osrm-match-split.json", 2000, 250),
        ("tomtom.json", 2000, 250),
        ("valhalla-trace-attributes.json", 2000, 250),
        ("real/valhalla-berlin.json", 1992, 287),
        ("real/mapbox-new-york.json", 27_820, 2697),
        ("real/google-sydney.json", 27_630, 2003),
    ],
)
def test_saved_replies(name, metres, seconds):
    is_short = seconds < 300
    fixes = Fixes(SHARED / "cases" / "routes" / name, derive_sensors=is_short)
    fixes.check_car_limits()
    assert fixes.metres == pytest.approx(metres, rel=0.01)
    assert fixes.t[-1] == pytest.approx(seconds, rel=0.01)
    if is_short:
        assert fixes.reckoning_error() < 0.002
    assert scproxy.lint("played.jsonl") == []


def test_a_transit_leg_is_timed_by_its_start_and_end():
    leg = {"duration": 250_000, "startTime": 0, "endTime": 250_000, "legGeometry": {"points": polyline.encode(LINE)}}
    source = scproxy.load(saved({"plan": {"itineraries": [{"legs": [leg]}]}}))
    assert source.timeline.duration == pytest.approx(250, abs=1)
