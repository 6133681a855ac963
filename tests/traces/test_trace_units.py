"""Tables whose times, positions or values are in a unit or shape that their headers do not make plain."""

import json

import pytest

import scproxy
from tests.traces.samples import WALK, first, load, said, table


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("t_ms", ["500000", "501000", "503000"]),
        ("sensor_timestamp_us", ["7000000", "8000000", "10000000"]),
        ("SampleTime", ["0", "1", "3"]),
        ("ms", ["0", "1000", "3000"]),
        ("hour,min,sec", ["23,59,59", "0,0,0", "0,0,2"]),
        ("year,month,day,hour,minute,second", ["2026,1,31,23,59,59", "2026,2,1,0,0,0", "2026,2,1,0,0,2.0"]),
    ],
)
def test_other_ways_to_give_the_time(header, times):
    lines = [f"{time},{lat},{lng}" for time, (_, lat, lng) in zip(times, WALK, strict=True)]
    assert table(load("\n".join([f"{header},lat,lng", *lines]))) == WALK


@pytest.mark.parametrize(("header", "cells"), [("wait_time", (5, 2, 9)), ("wind_ms", (1, 2, 3)), ("th", (1, 2, 3))])
def test_not_every_column_is_a_clock(header, cells):
    with pytest.raises(scproxy.InputError, match="no usable times"):
        load(f"{header},lat,lng\n" + "".join(f"{cell},1,2.{cell}\n" for cell in cells))


def test_packed_degrees_and_minutes_are_read():
    source = load("time,lat,lon,ew\n0,4806.000,01130.000,W\n1,4806.006,01130.012,W\n")
    assert (table(source), "DDMM" in said(source)) == ([[0, 48.1, -11.5], [1, 48.1001, -11.5002]], True)


def test_a_pair_in_json_is_a_position_if_its_key_gives_the_order():
    assert table(load(json.dumps([{"time": t, "latlng": [lat, lng]} for t, lat, lng in WALK]))) == WALK
    text = json.dumps([{"time": t, "at": [lng, lat], "speed": {"value": 3}} for t, lat, lng in WALK])
    source = load(text, columns={"lat": "at.y", "lng": "at.x"})
    assert (table(source), first(source)[5]) == (WALK, 3)


def test_odd_cells_are_understood_or_counted():
    source = load("time,lat,lng,is_valid,nsat,course\n0,1,2,t,8(10),35990\n1,9,2,f,0(0),0\n2,1,2,t,8(10),5\n")
    assert ([row[1] for row in table(source)], first(source)[3]) == ([1, None, 1], 8)
    assert "1 bearing of over 360°" in said(source)


@pytest.mark.parametrize(("header", "good", "bad"), [("hAcc", 4, -1), ("Fix Mode", "3D", "No Fix")])
def test_other_marks_of_an_invalid_position(header, good, bad):
    source = load(f"time,lat,lng,{header}\n0,1,2,{good}\n1,9,2,{bad}\n2,1,2,{good}\n")
    assert [row[1] for row in table(source)] == [1, None, 1]


@pytest.mark.parametrize("above", ["// my walk", "```json"])
def test_a_line_above_json_is_named_as_the_fault(above):
    with pytest.raises(scproxy.InputError, match=r"line 1.*not valid JSON"):
        load(above + "\n" + json.dumps([{"time": t, "lat": lat, "lng": lng} for t, lat, lng in WALK]))
