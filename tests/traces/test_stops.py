"""Where a logger left out a stop, the fixes that fill it have no speed."""

import pytest

import scproxy
from tests.support import played
from tests.traces.reading import load
from tests.traces.samples import north


def with_gap(seconds, metres, speed=4):
    """Six fixes a second apart, the gap, and six more."""
    before = [(t, speed * t) for t in range(6)]
    after = [(5 + seconds + t, speed * (5 + t) + metres) for t in range(6)]
    rows = [f"{t},{north(along)},11,{speed}" for t, along in before + after]
    return load("\n".join(["time,lat,lon,speed (m/s)", *rows]), "stop.csv")


def speeds(path, **options):
    return {t: fix.get("speed_mps") for t, fix in played(path, **options)}


@pytest.mark.parametrize(("seconds", "metres"), [(120, 0), (120, 45), (12, 2)])
def test_a_stop_has_no_speed_and_its_ends_keep_theirs(seconds, metres):
    source = with_gap(seconds, metres)
    sent = speeds("stop.csv")
    assert sent == {t: 0 if 5 < t < 5 + seconds else 4 for t in range(11 + seconds)}
    assert scproxy.info(source)["fixes"] == 12


@pytest.mark.parametrize(
    ("seconds", "metres", "speed"),
    [(35, 42, 1.2), (8, 32, 4), (3, 0, 4)],
    ids=["a slow walk", "some fixes that were missed", "a moment"],
)
def test_another_gap_keeps_its_speed(seconds, metres, speed):
    with_gap(seconds, metres, speed)
    assert set(speeds("stop.csv").values()) == {speed}


def test_a_logger_that_writes_seldom_leaves_out_stops_too():
    rows = [f"{t},{north(along)},11,10" for t, along in [(0, 0), (10, 100), (20, 200), (60, 200), (70, 300)]]
    load("\n".join(["time,lat,lon,speed (m/s)", *rows]), "stop.csv")
    assert speeds("stop.csv") == {t: 0 if 20 < t < 60 else 10 for t in range(71)}


def test_a_run_that_starts_in_a_stop_stands():
    with_gap(120, 0)
    assert set(speeds("stop.csv", start=5.5, end=7).values()) == {0}


def test_a_trace_without_speeds_gets_none():
    load(f"time,lat,lon\n0,48,11\n1,{north(4)},11\n2,{north(8)},11\n90,{north(8)},11", "stop.csv")
    assert set(speeds("stop.csv").values()) == {None}


@pytest.mark.parametrize("name", ["out.json", "out.gpx", "out.geojson", "out.csv"])
def test_every_output_keeps_the_stop(name):
    scproxy.convert(with_gap(60, 10), name)
    assert speeds(name) == speeds("stop.csv")
