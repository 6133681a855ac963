"""Which rows of a trace are played, in which order, and at what pace."""

import random

import pytest

import scproxy
from scproxy.timeline.samples import SPEED
from tests.support import played
from tests.traces.reading import column, load, said, table, times
from tests.traces.samples import gpx, rows


def test_shuffled_rows_are_put_in_order():
    lines = rows("{t},{lat},11", 40).splitlines()
    random.Random(1).shuffle(lines)
    assert len(table(load("time,lat,lon\n" + "\n".join(lines)))) == 40


def test_whole_tracks_are_put_in_order():
    source = load(gpx([(t, 48) for t in (10, 11, 12, 13, 0, 1, 2, 3)]))
    assert times(source) == [0, 1, 2, 3, 10, 11, 12, 13]


def test_a_cached_first_fix_is_left_out():
    a_day_later = "".join(f"{90_000 + t}.5,2,2\n" for t in range(70))
    assert load("time,lat,lng\n0,1,1\n" + a_day_later).timeline.duration == 69


def test_nothing_is_left_out_silently():
    source = load(
        "time,lat,lng\n"
        "1970-01-01T00:00:00,1,1\n"
        "2027-01-02T10:00:00,1,1\n"
        "2027-01-02T10:00:01,1,1\n"
        "2027-01-02T10:00:01,2,2\n"
        "2027-01-02T10:00:59,3,3\n"
        "2027-01-02T10:00:02,x,1\n"
        "2027-01-02T10:00:03,95,1\n"
        "2027-01-02T10:00:04,1,1\n"
        "2027-01-02T10:00:05,1,1\n"
    )
    assert times(source) == [0, 1, 4, 5]
    assert "1 untimed point" in source.notices[0]
    assert "2 points with a repeated or backward time" in source.notices[0]
    assert "1 unreadable lat value (such as 'x')" in source.notices[0]
    assert "1 point with a position out of range" in source.notices[0]


def test_a_trace_without_times_needs_a_ground_speed():
    route = '<gpx><wpt lat="9" lon="9"/><rte><rtept lat="0" lon="0"/><rtept lat="0.01" lon="0"/></rte></gpx>'
    with pytest.raises(scproxy.InputError, match="--ground-speed"):
        load(route)
    assert table(load(route, ground_speed="36km/h")) == [[0, 0, 0], [111.19508, 0.01, 0]]


def test_a_ground_speed_replaces_the_speeds_and_counts_the_losses():
    source = load("time,lat,lng,speed,fix\n0,1,2,1.4,1\n1,,,,0\n2,1.001,2,1.4,1\n", ground_speed="36km/h")
    assert column(source, SPEED) == [10, 10]
    assert "1 point without a fix" in said(source)


@pytest.mark.parametrize(("seconds", "ticks"), [(1, 61), (10, 7)])
def test_a_slow_sensor_stays_slow(seconds, ticks):
    lines = ["time,gyro_x,gyro_y,gyro_z,pressure"]
    for tenths in range(601):
        pressure = 1000 + tenths if tenths % (10 * seconds) == 0 else ""
        lines.append(f"{tenths / 10},0,0,{tenths},{pressure}")
    load("\n".join(lines) + "\n")

    sent = [message["type"] for _, message in played("trace.txt")]
    assert sent.count("barometer") == ticks
    assert sent.count("gyroscope") == 601


def test_a_repeated_point_of_an_untimed_track_is_no_fault_of_its_clock():
    source = load("lat,lng\n1,2\n1,2\n1.001,2\n", ground_speed="50km/h")
    assert len(table(source)) == 2
    assert source.notices == ["left out 1 point with a repeated position"]
