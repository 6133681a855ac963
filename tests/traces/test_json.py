"""JSON that is neither a scenario nor a line in GeoJSON is a table."""

import json
from pathlib import Path

import polyline
import pytest

import scproxy
from scproxy.shell_words import quoted
from scproxy.sources.detect import detect_kind
from scproxy.timeline.samples import SPEED
from tests.traces.reading import QUOTE, first, following_the_advice, latitudes, load, said, table, times
from tests.traces.samples import NOON, WALK, north, stamp


def lines(objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def point(lat, lng, **properties):
    return {"type": "Feature", "geometry": {"type": "Point", "coordinates": [lng, lat]}, "properties": properties}


# Each makes one fix at 2 m/s, and the document around a list of them.
SHAPES = {
    "Google": (
        lambda t, lat, lng: {
            "latitudeE7": round(lat * 1e7),
            "longitudeE7": round(lng * 1e7),
            "timestampMs": f"170000000{t}000",
            "velocity": 2,
            "activity": [{"timestampMs": "1", "activity": [{"type": "STILL"}]}],
        },
        lambda fixes: json.dumps({"locations": fixes}),
    ),
    "Google on the phone": (
        lambda t, lat, lng: {
            "position": {"LatLng": f"{lat}°, {lng}°", "timestamp": stamp(t), "speedMetersPerSecond": 2}
        },
        lambda fixes: json.dumps({"rawSignals": fixes}),
    ),
    "browser": (
        lambda t, lat, lng: {
            "coords": {"latitude": lat, "longitude": lng, "speed": 2, "heading": float("nan")},
            "timestamp": t,
        },
        json.dumps,
    ),
    "OwnTracks": (
        lambda t, lat, lng: {"_type": "location", "lat": lat, "lon": lng, "tst": 1700000000 + t, "vel": 7.2},
        lines,
    ),
    "history with a plan": (
        lambda t, lat, lng: {"event_timestamp": 1700000000 + t, "location": {"lat": lat, "lon": lng, "speed": 2}},
        lambda fixes: json.dumps(
            {"duration_s": 3, "stops": [{"lat": 1, "lon": 1}], "log": {"events": fixes}}, indent=1
        ),
    ),
    "trips": (
        lambda t, lat, lng: {"t": t, "lat": lat, "lng": lng, "speed": 2},
        lambda fixes: json.dumps([{"trip_id": 2, "points": fixes[2:]}, {"trip_id": 1, "points": fixes[:2]}]),
    ),
    "features": (
        lambda t, lat, lng: point(lat, lng, recorded_at=stamp(t), speed_kmh=7.2),
        lambda fixes: json.dumps({"type": "FeatureCollection", "features": fixes}),
    ),
    "features in lines": (lambda t, lat, lng: point(lat, lng, timestamp=stamp(t), speed=2), lines),
}


@pytest.mark.parametrize("suffix", [".json", ".jsonl"])
@pytest.mark.parametrize("shape", SHAPES)
def test_lists_of_fixes(shape, suffix):
    make_fix, make_document = SHAPES[shape]
    source = load(make_document([make_fix(*row) for row in WALK]), f"trace{suffix}")
    assert table(source) == WALK
    assert first(source)[SPEED] == 2


def test_gpsd_with_other_reports_a_loss_and_a_cut_line():
    def report(t, **fields):
        return {"class": "TPV", "device": "/dev/gps0", "time": stamp(t), **fields}

    fix = {"mode": 3, "lat": 1, "lon": 2, "altHAE": 547, "altMSL": 500, "track": 90, "eph": 7}
    sky = {"class": "SKY", "satellites": [{"PRN": 1}]}
    source = load(lines([{"class": "VERSION"}, report(0, **fix), sky, report(1, mode=1), report(2, **fix)]) + '{"cla')
    assert first(source) == [1, 2, 7, None, 500, None, 90]
    assert latitudes(source) == [1, None, 1]
    assert "1 row cut short" in said(source)


def test_sensor_logger_json_is_read_as_its_folder_is():
    def row(sensor, **fields):
        return {"sensor": sensor, "time": "1700000000000000000", "seconds_elapsed": "0", **fields}

    rows = [
        {"sensor": "Metadata", "platform": "ios"},
        row("Accelerometer", z="0.5", y="0", x="1"),
        row("Gravity", z="9", y="2", x="0"),
        row("GyroscopeUncalibrated", z="9", y="9", x="9"),
        row("Gyroscope", z="3", y="2", x="1"),
        row("Location", latitude="1", longitude="2"),
        row("Annotation", text="go"),
    ]
    source = load(json.dumps(rows), "export.json")
    assert first(source, "accelerometer") == [-1, -2, -9.5]
    assert first(source, "gyroscope") == [1, 2, 3]
    assert table(source) == [[0, 1, 2]]
    assert source.timeline.notes == [(0, "go")]
    assert source.notices == ["not used: GyroscopeUncalibrated"]


@pytest.mark.parametrize(
    "document",
    [
        {"gps": [{"t": 0, "lat": 1, "lon": 2}], "gyroscope": [{"t": 0, "x": 1, "y": 2, "z": 3}]},
        [{"t": 0, "lat": 1, "lon": 2, "gyro": [1, 2, 3]}],
        [{"t": 0, "lat": 1, "lon": 2, "rotationRate": {"x": 1, "y": 2, "z": 3}}],
        [{"t": 0, "type": "gps", "lat": 1, "lon": 2}, {"t": 0, "type": "gyro", "values": [1, 2, 3]}],
    ],
)
def test_readings_beside_fixes(document):
    source = load(json.dumps(document), "log.json")
    assert table(source) == [[0, 1, 2]]
    assert first(source, "gyroscope") == [1, 2, 3]


def test_an_untimed_list_needs_a_ground_speed():
    text = json.dumps({"route": [{"lat": lat, "lon": lng} for _, lat, lng in WALK]})
    with pytest.raises(scproxy.InputError, match="--ground-speed"):
        load(text, "route.json")
    assert len(table(load(text, "route.json", ground_speed="5km/h"))) == 3


def test_half_a_surrogate_pair_is_replaced_and_a_whole_one_kept():
    source = load(json.dumps([{"t": 0, "lat": 1, "lon": 2, "note": "\udc00 \ud800 😀", "\ud800": 1}]), "log.json")
    assert source.timeline.notes == [(0, "\ufffd \ufffd 😀")]
    assert source.notices == ["columns that were not read: \ufffd"]


def test_a_list_that_is_not_read_is_named():
    document = {"gps": [{"t": 0, "lat": 1, "lon": 2}], "imu": [{"t": 0, "x": 1, "y": 2, "z": 3}]}
    assert "not used: imu" in said(load(json.dumps(document), "log.json"))


def test_several_devices_need_where():
    def fixes(lng):
        return [{"t": t, "lat": lat, "lng": lng} for t, lat, _ in WALK]

    nested = json.dumps({"devices": [{"id": "a", "fixes": fixes(1)}, {"id": "b", "fixes": fixes(2)}]})
    keyed = json.dumps({"a": fixes(1), "b": fixes(2)})
    for text, key in ((nested, "devices.id"), (keyed, "table")):
        with pytest.raises(scproxy.InputError, match=f"--where {QUOTE}{key}="):
            load(text, "fleet.json")
        assert first(load(text, "fleet.json", where={key: "b"}))[:2] == [48.1, 2]


@pytest.mark.parametrize(
    "document",
    [
        {"time": [0, 1, 2, 3], "lat": [1, 1, 1, 1], "lon": [2, 2, 2, 2]},
        {"name": "a package"},
        [1, 2],
    ],
)
def test_any_other_json_is_not_a_known_format(document):
    with pytest.raises(scproxy.InputError, match=r"not a known format.*gpx"):
        load(json.dumps(document), "other.json")


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("a.json", '{"baseline": {"location": {"lat": 1}}}', "scenario"),
        ("a.json", '{"timeline": [{"at_s": 0, "location": {"lat": 1}}]}', "scenario"),
        ("a.json", '{"name": "unfinished", "duration_s": 5}', "scenario"),
        ("a.json", '{"timeline": [{"time": 0, "lat": 1, "lon": 2, "baseline": 0.5}]}', "trace"),
        ("a.json", '// mine\n{"baseline": {}}', "scenario"),
        ("a.jsonl", '{"scpro', "recording"),
        ("a.jsonl", '{"t":0,"conn":1,"kind":"open"}\n', "recording"),
    ],
)
def test_what_json_is_taken_for(name, text, kind):
    Path(name).write_text(text)
    assert detect_kind(Path(name), None) == kind


@pytest.mark.parametrize("separator", ",;\t")
def test_a_column_of_json_makes_no_log_of_json(separator):
    assert first(load('time,lat,lng,more\n0,1,2,{"a":1}\n1,1,2,{"a":1}\n'.replace(",", separator)))[:2] == [1, 2]


@pytest.mark.parametrize("prefix", ["{}\t*      \t", "[{}] INFO gps: ", "owntracks/jo/phone "])
def test_json_after_a_prefix(prefix):
    fixes = [{"_type": "location", "lat": north(100 * n), "lon": 11, "tst": NOON + 10 * n, "vel": 36} for n in range(4)]
    fixes.insert(2, {"_type": "waypoint", "lat": 1, "lon": 1, "tst": NOON + 15})
    lines = [prefix.format(stamp(t)) + json.dumps(fix) for t, fix in enumerate(fixes)]
    source = load("\n".join([*lines[:2], prefix.format(stamp(2)) + "reconnected", *lines[2:]]), "2021-03.rec")
    assert times(source) == [0, 10, 20, 30]
    assert first(source)[SPEED] == 10


def test_the_prefix_gives_the_time_that_the_json_lacks():
    assert times(load("".join(f'{stamp(t)} fix {{"lat": 1, "lon": 2}}\n' for t in range(3)))) == [0, 1, 2]


def test_google_timeline_from_an_iphone():
    def path(start, *minutes):
        points = [{"point": f"geo:48.{m},11", "durationMinutesOffsetFromStartTime": str(m)} for m in minutes]
        return {"startTime": f"2021-03-04T{start}:00:00.000+01:00", "endTime": stamp(0), "timelinePath": points}

    visit = {"startTime": stamp(0), "visit": {"topCandidate": {"placeLocation": "geo:1,2"}}}
    source = load(json.dumps([visit, path(13, 0, 118), path(15, 1)]), "location-history.json")
    assert times(source) == [0, 7080, 7260]
    assert source.timeline.started == NOON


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
    assert len(times(source)) == 9
    assert "change nothing" not in said(source)


def test_a_routing_reply_is_never_a_table():
    reply = {"trip": {"locations": [{"lat": 1, "lon": 2}, {"lat": 2, "lon": 2}], "legs": [{"shape": "_hu_H"}]}}
    with pytest.raises(scproxy.InputError, match="routing engine's reply"):
        load(json.dumps(reply), format="json", ground_speed="50km/h")

    log = {"trip": {"legs": [{"time": t, "lat": 1, "lon": 2} for t in (0, 1)]}}
    assert times(load(json.dumps(log), format="json")) == [0, 1]


def test_a_pair_in_json_is_a_position_if_its_key_gives_the_order():
    assert table(load(json.dumps([{"time": t, "latlng": [lat, lng]} for t, lat, lng in WALK]))) == WALK
    text = json.dumps([{"time": t, "at": [lng, lat], "speed": {"value": 3}} for t, lat, lng in WALK])
    source = load(text, columns={"lat": "at.y", "lng": "at.x"})
    assert table(source) == WALK
    assert first(source)[SPEED] == 3


@pytest.mark.parametrize("above", ["// my walk", "```json"])
def test_a_line_above_json_is_named_as_the_fault(above):
    with pytest.raises(scproxy.InputError, match=r"line 1.*not valid JSON"):
        load(above + "\n" + json.dumps([{"time": t, "lat": lat, "lng": lng} for t, lat, lng in WALK]))


PATH = [(round(48.1 + n / 1000, 3), 11.5) for n in range(8)]
MARKERS = [{"lat": lat, "lng": lng} for lat, lng in PATH[1::3]]
PHOTOS = [marker | {"time": stamp(99 * n)} for n, marker in enumerate(MARKERS)]
UNREAD_LINES = {
    "polyline": {"encoded": polyline.encode(PATH)},
    "polylines": {"parts": [polyline.encode(PATH[n : n + 2]) for n in range(7)]},
    "polyline in a list": {"tours": [{"overview": polyline.encode(PATH)}]},
    "HERE's polyline": {"polyline": "BFgllJwvmGoGAoGAoGAoGAoGAoGAoGA0123456789"},
    "WKT": {"wkt": "LINESTRING (" + ", ".join(f"{lng} {lat}" for lat, lng in PATH) + ")"},
    "text": {"data": ";".join(f"{lat},{lng}" for lat, lng in PATH)},
    "text with spaces": {"data": ";".join(f"{lat} {lng}" for lat, lng in PATH)},
    "JSON as text": {"data": json.dumps(PATH)},
    "texts": {"data": [f"{lat},{lng}" for lat, lng in PATH]},
    "numbers": {"data": [number for place in PATH for number in place]},
    "columns": {"lat": [lat for lat, _ in PATH], "lng": [lng for _, lng in PATH]},
    "x and y": {"shape": [{"x": lng, "y": lat} for lat, lng in PATH]},
    "whole numbers": {"path": [[round(lat * 1e6), round(lng * 1e6)] for lat, lng in PATH]},
    "long rows": {"points": [[*place, 500, 0, 0] for place in PATH]},
}


@pytest.mark.parametrize("markers", [MARKERS, PHOTOS], ids=["untimed", "timed"])
@pytest.mark.parametrize("form", UNREAD_LINES)
def test_markers_never_stand_in_for_a_line_that_cannot_be_read(form, markers):
    line = UNREAD_LINES[form]
    text = json.dumps(line | {"markers": markers})
    with pytest.raises(scproxy.InputError, match=f"line seems to be in {next(iter(line))}.*LineString"):
        load(text, ground_speed=10)
    source = following_the_advice(text, after="to play markers", ground_speed=10)
    assert latitudes(source) == [48.101, 48.104, 48.107]


@pytest.mark.parametrize("more", [{}, MARKERS[0]], ids=["alone", "beside one place"])
def test_a_line_that_cannot_be_read_is_named_as_the_cause(more):
    with pytest.raises(scproxy.InputError, match=r"line .*in path.*LineString") as refusal:
        load(json.dumps({"name": "tour", "path": polyline.encode(PATH), **more}), ground_speed=10)
    assert "--column" not in str(refusal.value)


def test_a_line_that_is_given_twice_is_played():
    assert len(table(load(json.dumps({"latlngs": PATH, "polyline": polyline.encode(PATH)}), ground_speed=10))) == 8


def test_timed_markers_never_stand_in_for_a_line_without_times():
    text = json.dumps({"latlngs": [None, *PATH], "photos": PHOTOS})
    assert len(table(following_the_advice(text, after="to play the line", ground_speed=10))) == 8
    assert times(following_the_advice(text, after="to play photos")) == [0, 99, 198]
    with pytest.raises(scproxy.InputError, match=f"{quoted('table=latlngs')} --ground-speed"):
        load(text)


@pytest.mark.parametrize("plan", [PATH * 50, polyline.encode(PATH * 50)], ids=["pairs", "polyline"])
@pytest.mark.parametrize(("rows", "fields"), [(3, {"accuracy": 4}), (101, {})])
def test_a_log_is_played_beside_a_plan_of_more_points(plan, rows, fields):
    fixes = [{"t": t, "lat": north(t), "lng": 11, **fields} for t in range(rows)]
    assert len(times(load(json.dumps({"latlngs": plan, "fixes": fixes})))) == rows


@pytest.mark.parametrize(
    "text", ["[UNKNOWN]", "/logs/today", "1.0,0.0,0.0,0.0,1.0,0.0", "48.1, 11.5", "van_north_loop"]
)
def test_other_text_is_no_line(text):
    fixes = [{"t": t, "lat": lat, "lng": lng, "more": text} for t, lat, lng in WALK]
    assert load(json.dumps(fixes)).notices == ["columns that were not read: more"]


SECONDS = [20 * n for n in range(8)]


@pytest.mark.parametrize(
    "document",
    [
        {"latlng": {"data": PATH}, "time": {"data": SECONDS}},
        {"points": [{"lat": lat, "lng": lng} for lat, lng in PATH], "time": SECONDS},
        {"ok": True, "data": {"geometry": {"latlngs": PATH}, "properties": {"coordTimes": list(map(stamp, SECONDS))}}},
        [{"latlngs": PATH[:5], "time": SECONDS[:5]}, {"latlngs": PATH[5:], "time": SECONDS[5:]}],
    ],
    ids=["streams", "objects", "wrapped", "in parts"],
)
def test_a_list_of_times_beside_a_list_of_places(document):
    assert table(load(json.dumps(document))) == [[t, *place] for t, place in zip(SECONDS, PATH, strict=True)]


def test_only_keys_that_could_hold_the_times_are_offered():
    text = json.dumps({"latlngs": PATH, "when": SECONDS})
    with pytest.raises(scproxy.InputError, match=r"one of when holds.*--column time=KEY"):
        load(text)
    assert times(load(text, columns={"time": "when"})) == SECONDS
    with pytest.raises(scproxy.InputError, match=r"--ground-speed 50km/h$"):
        load(json.dumps({"latlngs": PATH, "when": SECONDS[1:]}))
