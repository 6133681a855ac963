"""Habits of other people's loggers, and advice that leads to the right result when it is followed."""

import json
import math
import re
import shlex
from datetime import UTC, datetime

import pytest

import scproxy
from tests.traces.samples import first, load, north, read_options, said, stamp, table

NOON = datetime(2021, 3, 4, 12, tzinfo=UTC).timestamp()


def drive(header, row, count=20):
    """North at 10 m/s. `row` makes the cells before the position from the second."""
    return f"{header},lat,lng\n" + "".join(f"{row(t)},{north(10 * t)},11\n" for t in range(count))


def times(source, channel="location"):
    return [row[0] for row in table(source, channel)]


def following_the_advice(text, unit="UNIT"):
    """The source as it is read with the options that its own messages suggest."""
    try:
        messages = said(load(text))
    except scproxy.InputError as error:
        messages = str(error)
    advice = " ".join(re.findall(r"--(?:column|where) '(?:[^']|'\\'')*'", messages))
    assert advice, messages
    return load(text, **read_options(shlex.split(advice.replace("UNIT", unit))))


@pytest.mark.parametrize(
    ("header", "cell", "column", "value"),
    [
        ("Speed (kilometres per hour)", 36, 5, 10),
        ("speed in miles per hour", 22.36936, 5, 10),
        ("speedMetersPerSecond", 10, 5, 10),
        ("speed [meter/second]", 10, 5, 10),
        ("speed (nautical miles an hour)", 19.43844, 5, 10),
        ("speed_centimeters_per_second", 1000, 5, 10),
        ("speed", "36 kilometers per hour", 5, 10),
        ("Altitude (foot)", 100, 4, 30.48),
        ("altitude_millimetres", 1500, 4, 1.5),
        ("heightAboveWgs84EllipsoidM", 61.5, 4, 61.5),
        ("course (radian)", 0.01, 6, 0.57296),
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
    assert (first(source, sensor), first(source, "barometer")) == ([0, 0, value], [1015.917])


@pytest.mark.parametrize(
    "clock",
    [
        lambda t: f"9{41 + (55 + t) // 60}{(55 + t) % 60:02}500",
        lambda t: f"10{41 + (55 + t) // 60}{(55 + t) % 60:02}50",
        lambda t: f"08:12:{t:02}:0200",
        lambda t: f"8:2:{t}",
        lambda t: f"Mar 12 07:30:{t:02}",
    ],
    ids=["HHMMSSmmm", "HHMMSScc", "four decimals", "unpadded", "no year"],
)
def test_clocks_without_a_date_get_none(clock):
    source = load(drive("time", clock))
    assert (times(source), source.timeline.started, source.notices) == (list(range(20)), None, [])


@pytest.mark.parametrize(
    ("header", "cell"),
    [("millisSinceGpsEpoch", lambda t: 1_298_894_418_000 + 1000 * t), ("time", lambda t: f"2021-3-4T12:0:{t}Z")],
)
def test_dated_times(header, cell):
    source = load(drive(header, cell))
    assert (times(source), source.timeline.started) == (list(range(20)), NOON)


@pytest.mark.parametrize(
    "cell", [lambda t: 7 * t, lambda t: "2021-03-04 12:00", lambda t: stamp(t) if t > 15 else "-"], ids=range(3)
)
def test_times_that_another_column_contradicts_or_that_lose_most_rows_are_not_taken(cell):
    source = load(drive("time,received", lambda t: f"{cell(t)},{NOON + t}"))
    assert (times(source), "taken from 'received'" in said(source)) == (list(range(20)), True)


def test_a_count_from_another_epoch_takes_its_date_from_a_column_of_dates():
    source = load(drive("gps_time,utc", lambda t: f"{1_298_894_418 + t},2021-03-04T12:00:{t:02}Z"))
    assert source.timeline.started == NOON


def test_units_in_the_cells_of_times_and_a_row_of_units_with_gaps():
    assert times(load(drive("time", lambda t: f"{1000 * t} ms", 3))) == [0, 1, 2]
    assert first(load("time,lat,lng,speed (km/h)\ns,-,-,-\n0,1,2,36\n"))[5] == 10


@pytest.mark.parametrize("separator", ",;\t")
def test_a_column_of_json_makes_no_log_of_json(separator):
    assert first(load('time,lat,lng,more\n0,1,2,{"a":1}\n1,1,2,{"a":1}\n'.replace(",", separator)))[:2] == [1, 2]


def test_a_guess_that_a_coarse_clock_contradicts_is_refused():
    text = drive("time,clock", lambda t: f"{2 * t},{stamp(t // 500)}", 2000)
    assert following_the_advice(text, "ms").timeline.duration == 3.998


def test_times_that_cannot_be_read_are_shown():
    with pytest.raises(scproxy.InputError, match="times such as 'noon 0' cannot be read"):
        load(drive("time", lambda t: f"noon {t}"))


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
    assert first(load(drive(f"time,{header}", lambda t: f"{t},{cell}", count)))[6] == pytest.approx(0, abs=1e-3)


def test_a_heading_in_radians_is_turned_by_the_track():
    text = "time,lat,lng,heading\n" + "".join(f"{t},0,{11 - t / 10_000},{-math.pi / 2}\n" for t in range(20))
    assert first(load(text))[6] == pytest.approx(270)


def test_knots_in_a_short_track():
    point = '<trkpt lat="{}" lon="11"><time>{}</time><extensions><{tag}>19.4384</{tag}></extensions></trkpt>'
    for tag, fixes in (("traccar:speed", 1), ("speed", 4)):
        points = "".join(point.format(north(100 * n), stamp(10 * n), tag=tag) for n in range(fixes))
        assert first(load(f"<gpx><trk><trkseg>{points}</trkseg></trk></gpx>"))[5] == 10


def test_speeds_that_change_their_unit_are_not_converted():
    source = load(drive("time,speed", lambda t: f"{t},{10 if t < 40 else 36}", 100))
    assert (first(source)[5], "look like km/h, and are unchanged" in said(source)) == (10, True)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("time,gFx,gFy,gFz,gFTotal", "0,0,-0.1,-1,1"),
        ("time,gFx,gFy,gFz,TgF", "0,0,0.1,1,1"),
        ("Device Time,G(x),G(y),G(z),G(calibrated)", "0,0,0.980665,9.80665,0"),
        ("Device Time,Horizontal Dilution of Precision,Gravity X(G),Gravity Y(G),Gravity Z(G)", "0,-,0,0.1,1"),
    ],
)
def test_accelerations_of_known_apps(header, cells):
    assert first(load(f"{header}\n{cells}\n"), "accelerometer") == pytest.approx([0, 0.980665, 9.80665], abs=1e-4)


def test_a_sensor_that_gives_zeros_has_no_reading():
    def row(**fields):
        return {"loggingTime": stamp(0)} | {name + axis: value for name, value in fields.items() for axis in "XYZ"}

    assert first(load(json.dumps([row(motionMagneticField=0, locationHeading=20)])), "magnetometer") == [20] * 3
    source = load("time,mx,my,mz\n0,0,0,0\n1,20,0,40\n")
    assert (table(source, "magnetometer"), "1 magnetometer reading of 0, 0, 0" in said(source)) == ([[0, 20, 0]], True)


@pytest.mark.parametrize("prefix", ["{}\t*      \t", "[{}] INFO gps: ", "owntracks/jo/phone "])
def test_json_after_a_prefix(prefix):
    fixes = [{"_type": "location", "lat": north(100 * n), "lon": 11, "tst": NOON + 10 * n, "vel": 36} for n in range(4)]
    fixes.insert(2, {"_type": "waypoint", "lat": 1, "lon": 1, "tst": NOON + 15})
    lines = [prefix.format(stamp(t)) + json.dumps(fix) for t, fix in enumerate(fixes)]
    source = load("\n".join([*lines[:2], prefix.format(stamp(2)) + "reconnected", *lines[2:]]), "2021-03.rec")
    assert (times(source), first(source)[5]) == ([0, 10, 20, 30], 10)


def test_the_prefix_gives_the_time_that_the_json_lacks():
    assert times(load("".join(f'{stamp(t)} fix {{"lat": 1, "lon": 2}}\n' for t in range(3)))) == [0, 1, 2]


def test_google_timeline_from_an_iphone():
    def path(start, *minutes):
        points = [{"point": f"geo:48.{m},11", "durationMinutesOffsetFromStartTime": str(m)} for m in minutes]
        return {"startTime": f"2021-03-04T{start}:00:00.000+01:00", "endTime": stamp(0), "timelinePath": points}

    visit = {"startTime": stamp(0), "visit": {"topCandidate": {"placeLocation": "geo:1,2"}}}
    source = load(json.dumps([visit, path(13, 0, 118), path(15, 1)]), "location-history.json")
    assert (times(source), source.timeline.started) == ([0, 7080, 7260], NOON)


def test_google_timeline_from_android():
    def place(n):
        return f"{north(100 * n)}°, 11.0°"

    span = {"startTime": stamp(0), "endTime": stamp(900)}
    segments = [
        span | {"timelinePath": [{"point": place(n), "time": stamp(60 * n)} for n in range(9)]},
        span | {"visit": {"topCandidate": {"placeLocation": {"latLng": place(0)}}}},
        span | {"activity": {"start": {"latLng": place(0)}, "end": {"latLng": place(9)}}},
    ]
    document = {"semanticSegments": segments, "userLocationProfile": {"frequentPlaces": [{"placeLocation": place(0)}]}}
    assert len(times(load(json.dumps(document), "Timeline.json"))) == 9
    document["rawSignals"] = [{"position": {"LatLng": place(0), "timestamp": stamp(0)}}, {"wifiScan": {"n": 1}}]
    source = following_the_advice(json.dumps(document))
    assert (len(times(source)), "change nothing" in said(source)) == (9, False)


def test_advice_on_two_tracks_names_the_fuller():
    fixes = [{"t": t, "lat": 1, "lon": 2, "speed": 0} for t in range(3)]
    hints = [{"t": t, "lat": 9, "lon": 9} for t in range(3)]
    for document in ({"hints": hints, "driver's": fixes}, {"fixes": fixes, "hints": hints}):
        source = following_the_advice(json.dumps(document))
        assert (first(source)[:2], "not used: hints" in said(source)) == ([1, 2], True)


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
    assert (first(source, channel)[-2:], "unchanged" in said(source)) == (values, False)


def test_advice_on_a_device_with_a_long_name():
    name = "the van's " + "very " * 20 + "long name"
    text = "device,time,lat,lon\n" + "".join(f"{name},{t},1,2\nb,{t},3,4\n" for t in range(5))
    assert first(following_the_advice(text))[:2] == [1, 2]


@pytest.mark.parametrize("text", [b"$GNTXT,01,01,02,RECEIVER*7C", b"$GNGSV,1,1,00*65"])
def test_a_binary_log_is_called_one(text):
    with pytest.raises(scproxy.InputError, match=r"binary.*gpsdecode") as refusal:
        load(text + b"\r\n" + (b"\xb5\x62\x01\x07" + bytes(range(92))) * 9)
    assert "--column" not in str(refusal.value)


def test_a_routing_reply_is_never_a_table():
    reply = {"trip": {"locations": [{"lat": 1, "lon": 2}, {"lat": 2, "lon": 2}], "legs": [{"shape": "_hu_H"}]}}
    with pytest.raises(scproxy.InputError, match="routing engine's reply"):
        load(json.dumps(reply), format="json", ground_speed="50km/h")
    assert times(load(json.dumps({"trip": {"legs": [{"time": t, "lat": 1, "lon": 2} for t in (0, 1)]}}), format="json"))


def test_a_repeated_point_of_an_untimed_track_is_no_fault_of_its_clock():
    source = load("lat,lng\n1,2\n1,2\n1.001,2\n", ground_speed="50km/h")
    assert (len(table(source)), source.notices) == (2, ["left out 1 point with a repeated position"])
