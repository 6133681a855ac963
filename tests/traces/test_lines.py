"""A file with several lines: the stages of one journey, or a planner's alternatives."""

import json

import pytest

import scproxy
from tests.traces.reading import following_the_advice, load, said, times
from tests.traces.samples import gpx, north

PACE = {"ground_speed": "10m/s"}
# Each line is a list of latitudes and longitudes.
DIRECT = [(48, 11), (north(500), 11), (north(1000), 11)]
ONWARD = [(north(1000), 11), (north(1500), 11), (north(2000), 11)]
TO_THE_RIVER = [(48, 11), (48, 11.005), (48, 11.01)]
ALONG_THE_RIVER = [(48, 11.01), (north(900), 11.01), (north(2000), 11)]


def pairs(line):
    return [[lng, lat] for lat, lng in line]


def as_kml(lines):
    texts = [" ".join(f"{lng},{lat}" for lat, lng in line) for line in lines]
    inside = "".join(
        f"<Placemark><LineString><coordinates>{text}</coordinates></LineString></Placemark>" for text in texts
    )
    return f"<kml>{inside}</kml>"


def as_gpx(lines):
    routes = ["".join(f'<rtept lat="{lat}" lon="{lng}"/>' for lat, lng in line) for line in lines]
    return "<gpx>" + "".join(f"<rte>{points}</rte>" for points in routes) + "</gpx>"


def as_features(lines):
    features = [{"type": "Feature", "geometry": {"type": "LineString", "coordinates": pairs(line)}} for line in lines]
    return json.dumps({"type": "FeatureCollection", "features": features})


def as_one_geometry(lines):
    return json.dumps({"type": "MultiLineString", "coordinates": [pairs(line) for line in lines]})


def as_lists_of_objects(lines):
    return json.dumps({"options": [{"points": [{"lat": lat, "lon": lng} for lat, lng in line]} for line in lines]})


def as_lists_of_pairs(lines):
    return json.dumps({"lnglats": [pairs(line) for line in lines]})


def as_csv(lines, header="route_id"):
    rows = [f"{number},{lat},{lng}\n" for number, line in enumerate(lines) for lat, lng in line]
    return f"{header},lat,lon\n" + "".join(rows)


def as_transit_shapes(lines):
    return as_csv(lines, header="shape_id")


def as_tcx(lines):
    point = "<Trackpoint><LatitudeDegrees>{}</LatitudeDegrees><LongitudeDegrees>{}</LongitudeDegrees></Trackpoint>"
    tracks = ["".join(point.format(*place) for place in line) for line in lines]
    courses = "".join(f"<Course><Track>{track}</Track></Course>" for track in tracks)
    return f"<TrainingCenterDatabase>{courses}</TrainingCenterDatabase>"


every_format = pytest.mark.parametrize(
    "written",
    [
        as_kml,
        as_gpx,
        as_tcx,
        as_features,
        as_one_geometry,
        as_lists_of_objects,
        as_lists_of_pairs,
        as_csv,
        as_transit_shapes,
    ],
)


def metres(source):
    return round(scproxy.info(source)["distance_m"])


@every_format
def test_lines_that_join_up_are_one_journey(written):
    source = load(written([DIRECT, ONWARD]), **PACE)
    assert metres(source) == 2000
    assert "line" not in said(source)


@every_format
def test_the_first_alternative_is_played_and_the_advice_gives_the_next(written):
    text = written([DIRECT, ONWARD, TO_THE_RIVER, ALONG_THE_RIVER])
    source = load(text, **PACE)
    assert metres(source) == 2000
    assert "4 lines that do not join up" in said(source)

    other = following_the_advice(text, **PACE)
    assert metres(other) == metres(load(written([TO_THE_RIVER, ALONG_THE_RIVER]), **PACE))
    assert "straight" not in said(other)


def test_any_column_names_lines_that_start_over():
    source = load(as_csv([DIRECT, TO_THE_RIVER], header="colour"), **PACE)
    assert metres(source) == 1000
    assert "2 lines that do not join up" in said(source)


@every_format
def test_round_trips_from_one_start_are_chained_with_a_word(written):
    text = written([DIRECT, DIRECT[::-1], [*DIRECT, *ONWARD[1:], DIRECT[0]]])
    source = load(text, **PACE)
    assert metres(source) == 6000
    assert "line 3 of its 3 lines begins at the start again" in said(source)
    assert metres(following_the_advice(text, **PACE)) == 2000


@pytest.mark.parametrize(
    "cells",
    ["7,7,7,8,8,8", "a,,,b,,", "0.0,1,2,0.0,1,2", "1,0,0,1,0,0"],
    ids=["names", "first names", "counts", "flags"],
)
def test_any_column_marks_lines_that_are_far_apart(cells):
    far_away = [(49, 12), (49.001, 12), (49.002, 12)]
    rows = [f"{cell},{lat},{lng}\n" for cell, (lat, lng) in zip(cells.split(","), DIRECT + far_away, strict=True)]
    text = "x1,lat,lon\n" + "".join(rows)
    assert metres(load(text, **PACE)) == 1000
    assert metres(following_the_advice(text, **PACE)) == 222


def test_points_are_played_in_the_order_of_their_numbers():
    shapes = {"a": DIRECT, "b": TO_THE_RIVER}
    rows = [(name, *shapes[name][index], 5 * index) for index in (2, 0, 1) for name in shapes]
    text = "shape_id,shape_pt_lat,shape_pt_lon,shape_pt_sequence\n" + "".join("{},{},{},{}\n".format(*r) for r in rows)
    source = load(text, **PACE)
    assert times(source) == pytest.approx([0, 50, 100], abs=0.1)
    assert "not in the order of 'shape_pt_sequence'" in said(source)
    assert metres(following_the_advice(text, **PACE)) == 744


def test_numbers_that_begin_again_do_not_mix_the_points():
    rows = [f"{index},{lat},{lng}\n" for line in (DIRECT, ONWARD) for index, (lat, lng) in enumerate(line)]
    assert metres(load("seq,lat,lon\n" + "".join(rows), **PACE)) == 2000


def test_a_column_that_is_called_line_chooses_by_its_own_values():
    text = as_csv([DIRECT, TO_THE_RIVER], header="line")
    assert "--where line=VALUE" in said(load(text, **PACE))
    assert metres(load(text, where={"line": "1"}, **PACE)) == metres(load(as_kml([TO_THE_RIVER]), **PACE))


def test_a_column_that_changes_on_the_way_does_not_break_a_line():
    far_on = [(north(3000), 11), (north(3500), 11)]
    assert metres(load(as_csv([DIRECT, far_on], header="street"), **PACE)) == 3500

    with_a_ferry = [[(north(at), 11), (north(at + 100), 11)] for at in (0, 200, 400, 9000)]
    assert metres(load(as_csv(with_a_ferry, header="street"), **PACE)) == 9100


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"type": "Polygon", "coordinates": [pairs(TO_THE_RIVER)]}),
        as_kml([TO_THE_RIVER]).replace("LineString", "LinearRing"),
        'WKT,name\n"POINT (11 48)",start\n"LINESTRING (11 48, 11 48.1)",way\n',
    ],
    ids=["GeoJSON", "KML", "CSV"],
)
def test_a_geometry_that_is_not_read_is_named(text):
    with pytest.raises(scproxy.InputError, match=r"only polygons|LINESTRING in one cell"):
        load(text, **PACE)


def test_all_lines_can_be_chained_with_a_word():
    source = load(as_kml([DIRECT, DIRECT]), where={"line": "all"}, **PACE)
    assert metres(source) == 3000
    assert "1 straight leg of 1000 m" in said(source)


def test_a_small_gap_is_crossed_with_a_word():
    source = load(as_gpx([DIRECT, [(north(1100), 11), (north(2000), 11)]]), **PACE)
    assert metres(source) == 2000
    assert "1 straight leg of 100 m" in said(source)


def test_timed_lines_that_overlap_are_alternatives_too():
    quick = [(t, north(10 * t)) for t in range(0, 20, 2)]
    slow = [(t, north(-5 * t)) for t in range(1, 30, 2)]
    later = [(30, north(180)), (31, north(181))]
    text = gpx(quick, slow, later)

    source = load(text)
    assert times(source) == [*range(0, 20, 2), 30, 31]
    assert "3 lines that overlap in time" in said(source)
    assert times(following_the_advice(text)) == list(range(0, 30, 2))


@pytest.mark.parametrize(("header", "slow_start"), [("route", 1), ("colour", 0)])
def test_timed_alternatives_in_a_table_are_not_mixed(header, slow_start):
    quick = [f"a,{t},{north(10 * t)},11\n" for t in range(0, 20, 2)]
    slow = [f"b,{t},{north(9 * t)},11\n" for t in range(slow_start, 30, 2)]
    text = f"{header},time (s),lat,lon\n" + "".join(quick + slow)
    assert times(load(text)) == list(range(0, 20, 2))
    assert times(following_the_advice(text)) == list(range(0, 30, 2))


@pytest.mark.parametrize("choice", ["0", "3", "2-1", "first", "1,"])
def test_a_line_that_is_not_there_is_refused(choice):
    with pytest.raises(scproxy.InputError, match="it has 2 lines"):
        load(as_kml([DIRECT, ONWARD]), where={"line": choice}, **PACE)


def test_a_column_that_is_called_line_comes_first():
    text = "line,time,lat,lon\n7,0,1,2\n7,1,1,2\nN9,5,3,4\n"
    assert times(load(text, where={"line": "7"})) == [0, 1]
    with pytest.raises(scproxy.InputError, match="no row has '1'"):
        load(text, where={"line": "1"})
