"""Values whose unit or sign a header spells in its own way, or that only the track shows."""

import math

import pytest

import scproxy
from scproxy.timeline.samples import ALTITUDE, BEARING, SPEED
from tests.traces.reading import first, load, said, table
from tests.traces.samples import drive, north, stamp


@pytest.mark.parametrize(("speed", "unit"), [(36, "km/h"), (19.438, "knots"), (22.369, "mph")])
def test_speeds_are_checked_against_the_track(speed, unit):
    rows = "".join(f"{t},{north(10 * t)},11,{speed}\n" for t in range(40))
    source = load("time,lat,lng,speed\n" + rows)
    assert first(source)[SPEED] == pytest.approx(10, abs=0.001)
    assert f"read as {unit}" in said(source)

    named = load("time,lat,lng,speed (m/s)\n" + rows)
    exports = [scproxy.convert(named, name).output for name in ("ours.gpx", "ours.geojson")]
    for kept in [named, *map(scproxy.load, exports)]:
        assert first(kept)[SPEED] == speed
        assert f"look like {unit}, and are unchanged" in said(kept)


def test_gravity_is_added_to_an_acceleration_that_lacks_it():
    assert "seems to lack gravity" in said(load("time,ax,ay,az\n0,0,0.2,0\n"))
    source = load("time,ax,ay,az,gravity_x,gravity_y,gravity_z\n0,0,0.2,0,0,0,9.8\n")
    assert first(source, "accelerometer") == [0, 0.2, 9.8]


@pytest.mark.parametrize(
    ("header", "cell", "column", "value"),
    [
        ("Speed (kilometres per hour)", 36, SPEED, 10),
        ("speed in miles per hour", 22.36936, SPEED, 10),
        ("speedMetersPerSecond", 10, SPEED, 10),
        ("speed [meter/second]", 10, SPEED, 10),
        ("speed (nautical miles an hour)", 19.43844, SPEED, 10),
        ("speed_centimeters_per_second", 1000, SPEED, 10),
        ("speed", "36 kilometers per hour", SPEED, 10),
        ("Altitude (foot)", 100, ALTITUDE, 30.48),
        ("altitude_millimetres", 1500, ALTITUDE, 1.5),
        ("heightAboveWgs84EllipsoidM", 61.5, ALTITUDE, 61.5),
        ("course (radian)", 0.01, BEARING, 0.57296),
    ],
)
def test_units_in_words(header, cell, column, value):
    assert first(load(drive(f"time,{header}", lambda t: f"{t},{cell}", 2)))[column] == value


@pytest.mark.parametrize(
    ("sensor", "name", "unit", "cell", "value"),
    [
        ("accelerometer", "acc", "metres per second squared", 9, 9),
        ("accelerometer", "acc", "G-force", 1, 9.80665),
        ("gyroscope", "gyro", "degrees per second", 180, 3.14159),
        ("magnetometer", "mag", "nanoteslas", 40_000, 40),
    ],
)
def test_units_of_sensors_in_words(sensor, name, unit, cell, value):
    header = ",".join(f"{name} {axis} ({unit})" for axis in "xyz")
    source = load(f"time (milliseconds),{header},pressure (inches of mercury)\n0,0,0,{cell},30\n")
    assert first(source, sensor) == [0, 0, value]
    assert first(source, "barometer") == [1015.917]


@pytest.mark.parametrize(
    ("header", "cell", "count"),
    [
        ('"Heading (0 = East, counterclockwise) [rad]"', math.pi / 2, 3),
        ("heading (deg from east)", 90, 3),
        ("heading (deg)", 90, 20),
        ('"heading (0 = North, 90 = East)"', 0, 3),
    ],
)
def test_a_heading_from_east_is_turned_by_its_header_or_by_the_track(header, cell, count):
    assert first(load(drive(f"time,{header}", lambda t: f"{t},{cell}", count)))[BEARING] == pytest.approx(0, abs=1e-3)


def test_a_heading_in_radians_is_turned_by_the_track():
    text = "time,lat,lng,heading\n" + "".join(f"{t},0,{11 - t / 10_000},{-math.pi / 2}\n" for t in range(20))
    assert first(load(text))[BEARING] == pytest.approx(270)


@pytest.mark.parametrize(("tag", "fixes"), [("traccar:speed", 1), ("speed", 4)])
def test_knots_in_a_short_track(tag, fixes):
    def point(number):
        speed = f"<extensions><{tag}>19.4384</{tag}></extensions>"
        return f'<trkpt lat="{north(100 * number)}" lon="11"><time>{stamp(10 * number)}</time>{speed}</trkpt>'

    points = "".join(map(point, range(fixes)))
    assert first(load(f"<gpx><trk><trkseg>{points}</trkseg></trk></gpx>"))[SPEED] == 10


def test_speeds_that_change_their_unit_are_not_converted():
    source = load(drive("time,speed", lambda t: f"{t},{10 if t < 40 else 36}", 100))
    assert first(source)[SPEED] == 10
    assert "look like km/h, and are unchanged" in said(source)


def test_packed_degrees_and_minutes_are_read():
    source = load("time,lat,lon,ew\n0,4806.000,01130.000,W\n1,4806.006,01130.012,W\n")
    assert table(source) == [[0, 48.1, -11.5], [1, 48.1001, -11.5002]]
    assert "DDMM" in said(source)
