"""Replies of routing engines, made here in the shapes that their manuals give."""

import json
from pathlib import Path

import numpy as np
import polyline
import pytest

import scproxy
from scproxy import route
from tests.routes.measuring import Fixes
from tests.support import SHARED, needs_shared

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

# 1,000 m to the north in 200 s, and then 1,000 m to the east in 50 s. Near 0,0 either precision gives valid places.
LINE = [(1, 2), (1.0045, 2), (1.00899, 2), (1.00899, 2.0045), (1.00899, 2.00899)]
STEPS = [(LINE[:3], 200, "Head north"), (LINE[2:], 50, "Turn right")]


def geojson(line):
    return {"type": "LineString", "coordinates": [[lng, lat, *more] for lat, lng, *more in line]}


def six(line):
    return polyline.encode(line, 6)


def osrm(encode=polyline.encode, *, key="routes", waypoints=True):
    """The overview is simplified, so only the steps have the corner."""
    steps = [
        {"geometry": encode(line), "distance": 1000, "duration": seconds, "maneuver": {"instruction": text}}
        for line, seconds, text in STEPS
    ]
    steps.append({"geometry": encode(LINE[-1:] * 2), "distance": 0, "duration": 0, "maneuver": {"type": "arrive"}})
    whole = {"distance": 2000, "duration": 250}
    found = {"geometry": encode(LINE[::4]), "legs": [{"steps": steps, "summary": "", **whole}], **whole}
    return {"code": "Ok", key: [found], "waypoints": [{"location": [2, 1]}] * waypoints}


def annotated(**annotation):
    found = {"geometry": six(LINE), "distance": 2000, "duration": 250}
    return {"code": "Ok", "routes": [found | {"legs": [{"steps": [], "annotation": annotation, "duration": 250}]}]}


def valhalla(units="kilometers", encode=six, **extra):
    unit = {"kilometers": 1000, "miles": 1609.344}[units]
    legs = [
        {
            "shape": encode(line),
            "summary": {"time": seconds, "length": 1000 / unit},
            "maneuvers": [{"instruction": text, "time": seconds, "length": 1000 / unit, "begin_shape_index": 0}],
            **extra,
        }
        for line, seconds, text in STEPS
    ]
    return {"trip": {"legs": legs, "units": units, "summary": {"time": 250, "length": 2000 / unit}}}


def with_heights(line, multiplier):
    """GraphHopper's polyline of three numbers a point, the third in centimetres."""
    changes = np.diff(np.round(np.array(line) * [multiplier, multiplier, 100]), axis=0, prepend=0)
    return "".join(polyline.encode([(change, 0)], 0)[:-1] for change in changes.ravel())


def graphhopper(points, **extra):
    steps = [{"text": text, "time": 1000 * s, "interval": [2 * n, 2 * n + 2]} for n, (_, s, text) in enumerate(STEPS)]
    return {
        "paths": [{"points": points, "distance": 2000, "time": 250_000, "instructions": steps, "legs": [], **extra}]
    }


def directions():
    steps = [
        {
            "polyline": {"points": polyline.encode(line)},
            "distance": {"text": "1 km", "value": 1000},
            "duration": {"text": "some mins", "value": seconds / 2},
            "html_instructions": "<b>{}</b><div>{}</div>".format(*text.split()),
        }
        for line, seconds, text in STEPS
    ]
    leg = {
        "steps": steps,
        "distance": {"value": 2000},
        "duration": {"value": 125},
        "duration_in_traffic": {"value": 250},
    }
    return {"routes": [{"legs": [leg], "overview_polyline": {"points": polyline.encode(LINE[::4])}}], "status": "OK"}


def routes_api(line):
    steps = [
        {"distanceMeters": 1000, "staticDuration": f"{seconds}s", "navigationInstruction": {"instructions": text}}
        for _, seconds, text in STEPS
    ]
    return {"routes": [{"legs": [{"steps": steps}], "distanceMeters": 2000, "duration": "250s", "polyline": line}]}


HILL = [(*place, 100 + 10 * number) for number, place in enumerate(LINE)]
REPLIES = {
    "osrm": osrm(),
    "osrm, six decimals": osrm(six),
    "osrm, six decimals by its distance": osrm(six, waypoints=False),
    "osrm, its start as text": osrm(six) | {"waypoints": [{"location": ["2", "1"]}]},
    "osrm, geojson": osrm(geojson),
    "osrm, match": osrm(key="matchings"),
    "osrm, one route alone": osrm(six)["routes"][0],
    "valhalla": valhalla(),
    "valhalla, miles and five decimals": valhalla("miles", polyline.encode),
    "graphhopper": graphhopper(polyline.encode(LINE)),
    "graphhopper, multiplier": graphhopper(six(LINE), points_encoded_multiplier=1e6),
    "graphhopper, elevation": graphhopper(with_heights(HILL, 1e5)),
    "graphhopper, geojson": graphhopper(geojson(HILL)),
    "google, directions": directions(),
    "google, the list alone": directions()["routes"],
    "google, routes": routes_api({"encodedPolyline": polyline.encode(LINE)}),
    "google, routes in geojson": routes_api({"geoJsonLinestring": geojson(LINE)}),
}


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
    check_paces(fixes := Fixes(source))
    assert (source.kind, source.format, source.notices) == ("route", name.split(",")[0], [])
    times, texts = zip(*source.timeline.notes, strict=True)
    assert texts == ("Head north", "Turn right", "arrived")
    assert (times[0], times[2]) == (0, fixes.t[-1])
    assert np.interp(times[1], fixes.t, fixes.bearings) == pytest.approx(45, abs=10)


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
    ],
    ids=range(4),
)
def test_elevation_becomes_altitude(reply):
    commands = Fixes(saved(reply)).commands
    assert (commands[0][1]["altitude_m"], commands[-1][1]["altitude_m"]) == (100, 140)


def test_other_routes_are_counted():
    assert "2 others" in route(json.dumps(valhalla() | {"alternates": [valhalla()] * 2})).notices[0]
    assert "1 other" in route(json.dumps({"routes": osrm()["routes"] * 2})).notices[0]


def test_the_limits_beat_the_reply_s_time():
    source = scproxy.load(saved({"routes": [{"geometry": polyline.encode(LINE), "duration": 20}]}))
    Fixes(source).check_car_limits()
    assert "not the reply's 0:20" in source.notices[0]


def test_ground_speed_replaces_the_pace():
    untimed = saved({"routes": [{"polyline": {"encodedPolyline": polyline.encode(LINE)}}]})
    with pytest.raises(scproxy.InputError, match="--ground-speed"):
        scproxy.load(untimed)
    assert (
        Fixes(untimed, ground_speed="36km/h").speeds.max() == Fixes(saved(osrm()), ground_speed=10).speeds.max() == 10
    )


def test_a_route_of_no_length_is_one_fix():
    reply = {"code": "Ok", "routes": [{"geometry": polyline.encode(LINE[:1] * 2), "distance": 0, "duration": 0}]}
    assert Fixes(saved(reply)).places == LINE[:1]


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
    ],
    ids=range(12),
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
    ):
        assert scproxy.load(saved(trace)).kind == "trace"


@needs_shared
@pytest.mark.parametrize(
    ("name", "metres", "seconds"),
    [
        ("valhalla.json", 1661, 120),
        ("osrm.json", 1794, 200),
        ("real/valhalla-berlin.json", 1992, 287),
        ("real/mapbox-new-york.json", 27_820, 2697),
        ("real/google-sydney.json", 27_630, 2003),
    ],
)
def test_saved_replies(name, metres, seconds):
    fixes = Fixes(SHARED / "cases" / "routes" / name, derive_sensors=seconds < 300)
    fixes.check_car_limits()
    assert (fixes.metres, fixes.t[-1]) == pytest.approx((metres, seconds), rel=0.01)
    assert seconds > 300 or fixes.reckoning_error() < 0.002
    assert scproxy.lint("played.jsonl") == []
