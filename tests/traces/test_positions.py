"""Positions that no header names: bare pairs in JSON, and the points of a spatial database."""

import json
import struct

import pytest

import scproxy
from scproxy.timeline.samples import ALTITUDE
from tests.traces.reading import column, first, following_the_advice, load, said, table
from tests.traces.samples import NOON, WALK, stamp

PACE = {"ground_speed": "10m/s"}
PLACES = [[lat, lng] for _, lat, lng in WALK]
LONGITUDE_FIRST = [[lng, lat] for lat, lng in PLACES]
FAR_EAST = [[-8.1, 115.2], [-8.2, 115.2], [-8.3, 115.3]]


def places(source):
    return [place for _, *place in table(source)]


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ({"path": FAR_EAST}, FAR_EAST),
        ({"path": [[str(lng), str(lat)] for lat, lng in FAR_EAST]}, FAR_EAST),
        (FAR_EAST, FAR_EAST),
        ({"latlng": {"data": PLACES}}, PLACES),
        ({"route": {"lonLats": LONGITUDE_FIRST}, "bounds": [[1.5, 2.5], [3.5, 4.5]]}, PLACES),
    ],
    ids=range(5),
)
def test_pairs_whose_values_or_name_give_their_order(document, expected):
    assert places(load(json.dumps(document), **PACE)) == expected


def test_coordinates_are_in_geojson_s_order_with_a_word():
    source = load(json.dumps({"coordinates": LONGITUDE_FIRST}), **PACE)
    assert places(source) == PLACES
    assert "LineString" in said(source)
    assert places(following_the_advice(json.dumps({"coordinates": PLACES}), **PACE)) == PLACES


@pytest.mark.parametrize("signs", [[{"at": [48.1, 11.5]}] * 2, [{"lat": 1, "lon": 2}] * 2], ids=["pairs", "named"])
def test_any_other_order_must_be_named_and_markers_never_stand_in(signs):
    for path, words in ((PLACES, "latitude comes first"), (LONGITUDE_FIRST, "longitude does")):
        text = json.dumps({"path": path, "signs": signs})
        assert places(following_the_advice(text, after=words, **PACE)) == PLACES


def test_a_time_beside_a_pair():
    assert table(load(json.dumps({"latlngs": [[NOON + t, lat, lng] for t, lat, lng in WALK]}))) == WALK
    assert table(load(json.dumps({"latlngs": [[lat, lng, NOON + t] for t, lat, lng in WALK]}))) == WALK


@pytest.mark.parametrize(
    ("spelled", "altitude"),
    [
        (lambda lat, lng: f"POINT ({lng} {lat})", None),
        (lambda lat, lng: f"SRID=4326;Point({lng} {lat} 520)", 520),
        (lambda lat, lng: f"POINT ZM ({lng} {lat} 520 7)", 520),
        (lambda lat, lng: f"POINT M ({lng} {lat} 7)", None),
        (lambda lat, lng: struct.pack("<BIIdd", 1, 0x20000001, 4326, lng, lat).hex().upper(), None),
        (lambda lat, lng: struct.pack("<BIddd", 1, 0x80000001, lng, lat, 520).hex(), 520),
        (lambda lat, lng: f"MultiPoint (({lng} {lat}))", None),
    ],
    ids=["text", "with an SRID", "ZM", "M", "binary", "binary with Z", "the only one of several"],
)
def test_the_points_of_a_spatial_database(spelled, altitude):
    rows = [{"seen": stamp(t), "shape": spelled(lat, lng)} for t, lat, lng in WALK]
    as_csv = "My export\nseen;shape\n" + "".join(f'{row["seen"]};"{row["shape"]}"\n' for row in rows)
    for text in (as_csv, json.dumps(rows)):
        source = load(text)
        assert table(source) == WALK
        assert first(source)[ALTITUDE] == altitude


@pytest.mark.parametrize("header", ["geom", "My points"])
@pytest.mark.parametrize("cell", ["POINT ({} {})", '"POINT ({} {})"', "SRID=4326;POINT({} {})"])
def test_points_may_be_the_only_column(header, cell):
    rows = "".join(cell.format(*place) + "\n" for place in LONGITUDE_FIRST)
    assert places(load(f"{header}\n{rows}", **PACE)) == PLACES
    assert places(load(rows, columns={"lat_lng": "1"}, **PACE)) == PLACES


def test_of_two_columns_of_points_one_must_be_chosen():
    text = "time,home,geom\n" + "".join(f"{t},POINT(1 2),POINT({lng} {lat})\n" for t, lat, lng in WALK)
    with pytest.raises(scproxy.InputError, match="'home' or 'geom'; choose with --column lat_lng=HEADER"):
        load(text)
    assert table(load(text, columns={"lat_lng": "geom"})) == WALK


def test_a_chosen_column_of_points_comes_before_other_coordinates():
    text = "time,lat,lon,snapped\n" + "".join(f"{t},1,2,POINT({lng} {lat})\n" for t, lat, lng in WALK)
    assert table(load(text, columns={"lat_lng": "snapped"})) == WALK


def in_one_cell(header, pairs):
    return f"name,{header}\n" + "".join(f'stop,"{one}, {other}"\n' for one, other in pairs)


def test_the_advice_for_a_position_in_one_cell():
    with pytest.raises(scproxy.InputError, match="--column lat_lng=2,"):
        load(in_one_cell("place", PLACES), **PACE)
    assert places(load(in_one_cell("place", PLACES), columns={"lat_lng": "2"}, **PACE)) == PLACES
    assert places(following_the_advice(in_one_cell("place", LONGITUDE_FIRST), **PACE)) == PLACES

    exchanged_points = "geom\n" + "".join(f"POINT({lat} {lng})\n" for lat, lng in FAR_EAST)
    assert places(following_the_advice(exchanged_points, **PACE)) == FAR_EAST


@pytest.mark.parametrize("header", ["lon_lat", "Longitude / Latitude", "lngLat"])
def test_a_header_may_put_the_longitude_first(header):
    assert places(load(in_one_cell(header, LONGITUDE_FIRST), **PACE)) == PLACES


@pytest.mark.parametrize(
    ("header", "cells", "altitudes"),
    [
        ("verticalAccuracy", ["500,3", "480,-1"], [500, None]),
        ("altitudeAccuracy (m)", ["0,-1", "0,-1"], [None, None]),
        ("alt_acc", ["12,-1", "12,-1"], [None, None]),
        ("vAcc", ["500,-1", "480,-1"], [500, 480]),
    ],
    ids=["some", "all, at 0", "all, at one height", "only unknown"],
)
def test_a_negative_vertical_accuracy_marks_an_invalid_altitude(header, cells, altitudes):
    rows = "".join(f"{t},1,2,{each}\n" for t, each in enumerate(cells))
    assert column(load(f"time,lat,lon,altitude,{header}\n{rows}"), ALTITUDE) == altitudes


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("vertical_acceleration", -1),
        ("grav_acc_z", -1),
        ("nav_accuracy", -1),
        ("VertAcc (g)", -1),
        ("vert_acc_ms2", -1),
        ("vert_acc", -0.3),
    ],
)
def test_only_a_vertical_accuracy_marks_an_invalid_altitude(header, cell):
    assert column(load(f"time,lat,lon,altitude,{header}\n0,1,2,500,2\n1,1,2,480,{cell}\n"), ALTITUDE) == [500, 480]


def unknown_reply(kilometres=0.0373, **line):
    turns = [{"length": kilometres / 2, "startPoint": {"lat": lat, "lng": lng}} for lat, lng in PLACES[::2]]
    return json.dumps({"result": {"itinerary": [{"maneuvers": turns}], **line}})


def test_the_line_of_an_unknown_engine_is_played_and_its_turns_never_are():
    text = unknown_reply(coordinates=PLACES)
    assert places(following_the_advice(text, after="latitude comes first", **PACE)) == PLACES

    far_too_short = unknown_reply(kilometres=5000, points=[{"lat": lat, "lng": lng} for lat, lng in PLACES])
    for text in (unknown_reply(), far_too_short):
        with pytest.raises(scproxy.InputError, match=r"routing engine's reply.*GeoJSON LineString"):
            load(text, **PACE)


def test_the_time_that_a_turn_takes_does_not_make_a_reply_a_log():
    turns = [{"distance": 1, "time": 60, "startPoint": {"lat": lat, "lng": lng}} for lat, lng in PLACES]
    with pytest.raises(scproxy.InputError, match="routing engine's reply"):
        load(json.dumps({"route": {"maneuvers": turns}}), **PACE)


def test_a_geometry_without_a_type_is_a_list_of_pairs():
    assert places(load(json.dumps({"geometry": {"coordinates": FAR_EAST}}), **PACE)) == FAR_EAST


@pytest.mark.parametrize(
    "text",
    [
        '{"location": {"lat": 48.1, "lng": 11.5}}',
        "id,geom\n1,SRID=4326;POINT(11.5 48.1)\n",
        'id,.geo\n1,"{""type"":""Point"",""coordinates"":[11.5, 48.1]}"\n',
    ],
)
def test_one_place_needs_no_time(text):
    assert places(load(text)) == [[48.1, 11.5]]


@pytest.mark.parametrize("cell", ["48,1 11,5", "48.1,11,500"], ids=["decimal commas", "an altitude"])
def test_a_position_with_several_commas_is_not_guessed_at(cell):
    with pytest.raises(scproxy.InputError, match=f"several commas .*'{cell}'"):
        load(f"time;LatLng\n0;{cell}\n1;{cell}\n")
    source = load(f"time;LatLng\n0;48.1, 11.5\n1;{cell}\n")
    assert places(source) == [[48.1, 11.5]]
    assert "1 position with several commas" in said(source)
