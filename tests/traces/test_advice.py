"""The advice in a message leads to the right result when it is followed."""

import json

import pytest

from tests.traces.reading import first, following_the_advice, said
from tests.traces.samples import drive, stamp


def test_a_guess_that_a_coarse_clock_contradicts_is_refused():
    text = drive("time,clock", lambda t: f"{2 * t},{stamp(t // 500)}", 2000)
    assert following_the_advice(text, "ms").timeline.duration == 3.998


def test_advice_on_two_tracks_names_the_fuller():
    fixes = [{"t": t, "lat": 1, "lon": 2, "speed": 0} for t in range(3)]
    hints = [{"t": t, "lat": 9, "lon": 9} for t in range(3)]
    for document in ({"hints": hints, "driver's": fixes}, {"fixes": fixes, "hints": hints}):
        source = following_the_advice(json.dumps(document))
        assert first(source)[:2] == [1, 2]
        assert "not used: hints" in said(source)


@pytest.mark.parametrize("place", ["-339000000,1512000000", "151.2,-33.9"])
def test_advice_on_positions(place):
    assert first(following_the_advice(f"time,lat,lon\n0,{place}\n1,{place}\n"))[:2] == [-33.9, 151.2]


@pytest.mark.parametrize(
    ("header", "cells", "channel", "values"),
    [
        ("speed", "1000", "location", [10, None]),
        ("speed (m/s)", "36", "location", [10, None]),
        ("gx,gy,gz", "0,0,180", "gyroscope", [0, 3.14159]),
        ("mx,my,mz", "0,20000,40000", "magnetometer", [20, 40]),
        ("mx,my,mz", "0,0.2,0.4", "magnetometer", [20, 40]),
        ("ax,ay,az", "0,0,1000", "accelerometer", [0, 9.80665]),
        ("ax,ay,az", "0,0,-1", "accelerometer", [0, 9.80665]),
        ("ax (g),ay (g),az (g)", "0,-1,0", "accelerometer", [9.80665, 0]),
        ("pressure", "29.53", "barometer", [1000.00097]),
    ],
)
def test_advice_on_units_and_signs(header, cells, channel, values):
    source = following_the_advice(drive(f"time,{header}", lambda t: f"{t},{cells}"))
    assert first(source, channel)[-2:] == values
    assert "unchanged" not in said(source)


def test_advice_on_a_device_with_a_long_name():
    name = "the van's " + "very " * 20 + "long name"
    text = "device,time,lat,lon\n" + "".join(f"{name},{t},1,2\nb,{t},3,4\n" for t in range(5))
    assert first(following_the_advice(text))[:2] == [1, 2]
