"""Every trace format, on small files made here and on the real ones in ../shared."""

import gzip
import json
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from fitdecode.utils import compute_crc

import scproxy
from tests.support import SHARED, needs_shared, played, run
from tests.traces.samples import SAMPLES, WALK, first, fit_file, gpx, load, north, said, sentence, stamp, table, zipped

TRACES = SHARED / "traces"
MANIFEST = json.loads((TRACES / "manifest.json").read_text()) if SHARED.is_dir() else []


@pytest.mark.parametrize("format", SAMPLES)
def test_the_content_decides_the_format(format):
    source = load(SAMPLES[format])
    assert (source.format, table(source)) == (format, WALK)
    assert table(load(gzip.compress(Path("trace.txt").read_bytes()), "trace.gz")) == WALK
    assert table(load(zipped({"folder/trace": SAMPLES[format]}), "trace.zip")) == WALK


@pytest.mark.parametrize("format", [name for name, content in SAMPLES.items() if isinstance(content, str)])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_text_saved_on_windows(format, encoding):
    assert table(load(("\n" + SAMPLES[format]).replace("\n", "\r\n\r\n").encode(encoding))) == WALK


def test_tracks_out_of_order_a_cached_first_fix_and_a_cut_file():
    assert [row[0] for row in table(load(gpx([(t, 48) for t in (10, 11, 12, 13, 0, 1, 2, 3)])))] == [
        0,
        1,
        2,
        3,
        10,
        11,
        12,
        13,
    ]
    assert load("time,lat,lng\n0,1,1\n" + "".join(f"{90_000 + t}.5,2,2\n" for t in range(70))).timeline.duration == 69
    source = load(SAMPLES["gpx"][:-40] + "\0" * 50)
    assert (table(source), "cut short" in source.notices[0]) == (WALK[:2], True)


def test_nmea_noise_mixed_precision_repeats_and_a_long_pause():
    def gga(time, minutes="06.0"):
        return sentence(f"GPGGA,{time},48{minutes},N,01130.0,E,1,07,1.2,500,M,,M,,")

    rmc = sentence("GPRMC,010000,A,4806.0,N,01130.0,E,10,90,,,")
    source = load("\0" + "\n".join([gga("010000.6"), rmc, gga("010001.6"), gga("010001.6", "06.1"), gga("140000.6")]))
    assert table(source, columns=slice(6, 7)) == [[0, 90], [1, None], [46_800, None]]
    assert "1 point with a repeated" in source.notices[0]


def test_nothing_is_left_out_silently():
    rows = [
        "1970-01-01T00:00:00,1,1",
        *(
            f"2027-01-02T10:00:{second},{place}"
            for second, place in [
                ("00", "1,1"),
                ("01", "1,1"),
                ("01", "2,2"),
                ("59", "3,3"),
                ("02", "x,1"),
                ("03", "95,1"),
                ("04", "1,1"),
                ("05", "1,1"),
            ]
        ),
    ]
    source = load("time,lat,lng\n" + "\n".join(rows) + "\n")
    assert [row[0] for row in table(source)] == [0, 1, 4, 5]
    for reason in (
        "1 untimed point",
        "2 points with a repeated or backward time",
        "1 unreadable lat value (such as 'x')",
        "1 point with a position out of range",
    ):
        assert reason in source.notices[0]


def test_gaps_are_stops_or_losses():
    text = gpx([(0, 48), (1, 48), (2, 48), (100, 48.0001), (101, 48.0001), (200, 48.01), (201, 48.01)])
    assert [row[0] for row in table(load(text)) if row[1] is None] == [102]
    assert None not in [row[1] for row in table(load(text, loss_after="2m"))]


def test_a_trace_without_times_needs_a_ground_speed():
    route = '<gpx><wpt lat="9" lon="9"/><rte><rtept lat="0" lon="0"/><rtept lat="0.01" lon="0"/></rte></gpx>'
    with pytest.raises(scproxy.InputError, match="--ground-speed"):
        load(route)
    assert table(load(route, ground_speed="36km/h")) == [[0, 0, 0], [111.19508, 0.01, 0]]


def test_a_ground_speed_replaces_the_speeds_and_counts_the_losses():
    source = load("time,lat,lng,speed,fix\n0,1,2,1.4,1\n1,,,,0\n2,1.001,2,1.4,1\n", ground_speed="36km/h")
    assert ([row[1] for row in table(source, columns=[5])], "1 point without a fix" in said(source)) == ([10, 10], True)


def test_gpx_accuracy():
    point = '<gpx creator="{}"><trk><trkseg><trkpt lat="1" lon="2"><hdop>4</hdop>{}</trkpt></trkseg></trk></gpx>'
    cases = [("any", ""), ("OsmAnd+", ""), ("any", "<extensions><x:hAcc>1.5</x:hAcc></extensions>")]
    assert [table(load(point.format(*case)), columns=slice(2, 3))[0][1] for case in cases] == [20, 4, 1.5]


def test_only_gpslogger_has_heights_above_the_ellipsoid_in_gpx():
    point = '<gpx creator="{}"><wpt lat="1" lon="2"><ele>547</ele><geoidheight>47</geoidheight></wpt></gpx>'
    assert [first(load(point.format(creator)))[4] for creator in ("any", "GPSLogger 131")] == [547, 500]


def test_nmea_void_epochs_midnight_and_checksums():
    lines = [
        sentence("GPRMC,120000,V,8960.0,N,00000.0,E,0,0,060180,,"),
        sentence("GNGGA,235959,4806.0,S,01130.0,W,1,07,1.2,500,M,,M,,"),
        sentence("GNRMC,235959,A,4806.0,S,01130.0,W,10,90,311226,,"),
        sentence("GNGGA,000001,4806.0,S,01130.0,W,6,00,50,500,M,,M,,"),
        sentence("GNGGA,000002,4806.0,S,01130.0,W,1,07,1.2,500,M,,M,,").replace("4806", "1806"),
        "NMEA," + sentence("GPGLL,4806.0,S,01130.0,W,000004,A") + ",1700000000000",
    ]
    source = load("\n".join(lines))
    assert table(source, columns=slice(None)) == [
        [0, -48.1, -11.5, 6, 7, 500, 5.1444, 90],
        [2, *[None] * 7],
        [5, -48.1, -11.5, 5, *[None] * 4],
    ]
    assert "1 sentence with a bad checksum" in source.notices[0]


def test_gnsslogger_takes_one_provider_and_removes_the_bias():
    source = load(SAMPLES["gnsslogger"])
    assert table(source, "gyroscope", slice(None)) == [[0, 0.9, 1.8, 2.7]]
    assert "1 point from providers other than GPS" in source.notices[0]


@pytest.mark.parametrize(
    ("metadata", "sign"), [("platform\nios", -1), ("platform,standardisation\nios,true", 1), ("platform\nandroid", 1)]
)
def test_sensor_logger_gravity_and_signs(metadata, sign):
    head = "time,seconds_elapsed,z,y,x\n"
    files = {
        "Metadata.csv": metadata,
        "Accelerometer.csv": head + "1,0,0.5,0,1\n",
        "Gravity.csv": head + "1,0,9,2,0\n",
        "Gyroscope.csv": head + "1,0,3,2,1\n",
        "Magnetometer.csv": "",
        "Annotation.csv": "time,seconds_elapsed,text\n1,0,go\n",
        "Location.csv": "time,seconds_elapsed,altitude,altitudeAboveMeanSeaLevel,longitude,latitude,speed\n"
        "1,-100,9,8,2,1,0\n1,0,9,8,2,1,-1\n",
    }
    source = load(zipped(files), "export.zip")
    assert table(source, "accelerometer", slice(None)) == [[0, sign, 2 * sign, 9.5 * sign]]
    assert table(source, "gyroscope", slice(None)) == [[0, 1, 2, 3]]
    assert table(source, columns=slice(4, 6)) == [[0, 8, None]]
    assert source.timeline.notes == [(0, "go")]


def test_phyphox_tells_gravity_by_header_or_file_name():
    bare = '"Time (s)";"X (m/s^2)";"Y (m/s^2)";"Z (m/s^2)"\n0,0E0;0;0;{}\n'
    Path("export").mkdir()
    Path("export/Linear Accelerometer.csv").write_text(bare.format("1,0E-1"))
    with pytest.raises(scproxy.InputError, match="without gravity"):
        scproxy.load("export")
    Path("export/Accelerometer.csv").write_text(bare.format("9,81E0"))
    assert table(scproxy.load("export"), "accelerometer", slice(None)) == [[0, 0, 0, 9.81]]
    with pytest.raises(scproxy.InputError, match="file name"):
        load(bare.format(1), "Raw Data.csv")
    raw = "Time (s),Magnetic field x (µT),Magnetic field y (µT),Magnetic field z (µT),Absolute field (µT)\n0,1,2,3,4\n"
    assert table(load(raw, "Raw Data.csv"), "magnetometer", slice(None)) == [[0, 1, 2, 3]]


def test_a_segment_break_is_a_loss_or_a_stop_however_short():
    def segments(*parts):
        return "<gpx><trk>" + "".join(gpx(part)[10:-12] for part in parts) + "</trk></gpx>"

    source = load(segments([(0, 48), (1, 48)], [(5, north(60)), (6, north(60))], [(9, north(70))]))
    assert [row[0] for row in table(source) if row[1] is None] == [2]
    assert "1 break between segments became a loss" in said(source)


@pytest.mark.parametrize(("wrapper", "kind"), [("<rte>{}</rte>", "rtept"), ("{}", "wpt")])
def test_the_gaps_of_a_plan_are_never_losses(wrapper, kind):
    track = gpx([(0, 48), (1, 48), (2, 48), (900, 48.1), (901, 48.1)])
    assert "1 gap of over 30 s became a loss of signal; to glide across the gaps, raise --loss-after" in said(
        load(track)
    )
    plan = load(f"<gpx>{wrapper.format(track[18:-21].replace('trkpt', kind))}</gpx>")
    assert (scproxy.info(plan)["losses"], plan.notices) == (0, [])


@pytest.mark.parametrize(("speed", "unit"), [(36, "km/h"), (19.438, "knots"), (22.369, "mph")])
def test_speeds_are_checked_against_the_track(speed, unit):
    rows = "".join(f"{t},{north(10 * t)},11,{speed}\n" for t in range(40))
    source = load("time,lat,lng,speed\n" + rows)
    assert first(source)[5] == pytest.approx(10, abs=0.001)
    assert f"read as {unit}" in said(source)

    named = load("time,lat,lng,speed (m/s)\n" + rows)
    for kept in (named, *(scproxy.load(scproxy.convert(named, f"ours.{end}").output) for end in ("gpx", "geojson"))):
        assert first(kept)[5] == speed
        assert f"look like {unit}, and are unchanged" in said(kept)


@pytest.mark.parametrize(("seconds", "ticks"), [(1, 61), (10, 7)])
def test_a_slow_sensor_stays_slow(seconds, ticks):
    rows = (f"{n / 10},0,0,{n},{1000 + n if n % (10 * seconds) == 0 else ''}\n" for n in range(601))
    load("time,gyro_x,gyro_y,gyro_z,pressure\n" + "".join(rows))
    sent = [message["type"] for _, message in played("trace.txt")]
    assert (sent.count("barometer"), sent.count("gyroscope")) == (ticks, 601)


def test_kml_lines_with_a_time_span_and_heights_above_the_ground():
    line = f"<LineString>{{}}<coordinates>11,48,2 11,{north(100)},2\n11, {north(400)}, 2</coordinates></LineString>"
    span = f"<TimeSpan><begin>{stamp(0)}</begin><end>{stamp(400)}</end></TimeSpan>"
    source = load(f"<kml><Placemark>{span}{line.format('<altitudeMode>absolute</altitudeMode>')}</Placemark></kml>")
    assert [row[0] for row in table(source)] == pytest.approx([0, 100, 400], abs=0.01)
    assert first(source)[4] == 2

    source = load(
        f"<kml><Placemark>{line.format('<altitudeMode>relativeToGround</altitudeMode>')}{span}</Placemark></kml>"
    )
    assert (first(source)[4], "3 heights above the ground" in said(source)) == (None, True)
    with pytest.raises(scproxy.InputError, match="--ground-speed"):
        load(f"<kml><Folder>{span}<Placemark>{line.format('')}</Placemark></Folder></kml>")


def test_kml_points_and_a_cut_track():
    point = (
        "<Placemark><TimeStamp><when>{}</when></TimeStamp><Point><coordinates>{},{}</coordinates></Point></Placemark>"
    )
    assert table(load("<kml>" + "".join(point.format(stamp(t), lng, lat) for t, lat, lng in WALK) + "</kml>")) == WALK
    source = load(SAMPLES["kml"][:-50])
    assert (table(source), "cut short" in said(source)) == (WALK[:2], True)


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "windows-1252"])
def test_xml_keeps_the_accents_of_the_encoding_that_it_declares(encoding):
    assert load(SAMPLES["gpx"].replace("UTF-8", encoding).encode(encoding)).timeline.name == "Café"


def test_a_long_xml_file_is_read_across_its_blocks():
    timed = [[t, 48 + t % 4 / 8] for t in range(3000)]
    assert table(load(gpx(timed)), columns=slice(0, 1)) == timed


@pytest.mark.parametrize(
    "body", ["GPRMC,10000{},A,4806.0,N,01130.0,E,,,020127,,,{}", "GPGLL,4806.0,N,01130.0,E,10000{},A,{}"]
)
def test_nmea_mode_n_is_no_fix(body):
    source = load("\n".join(sentence(body.format(t, mode)) for t, mode in enumerate("AND")))
    assert [row[1] for row in table(source)] == [48.1, None, 48.1]


def test_gnsslogger_places_sensors_by_the_time_since_boot():
    text = "# Fix,Provider,LatitudeDegrees,LongitudeDegrees,AltitudeMeters,UnixTimeMillis,elapsedRealtimeNanos\n"
    text += "# Gyro,utcTimeMillis,elapsedRealtimeNanos,GyroXRadPerSec,GyroYRadPerSec,GyroZRadPerSec\n"
    text += "".join(
        f"Fix,GPS,1,2,3,170000000{t}000,5{t}000000000\nGyro,170000004{t}000,5{t}250000000,1,2,3\n" for t in (0, 1)
    )
    source = load(text)
    assert [row[0] for row in table(source, "gyroscope")] == [0.25, 1.25]
    assert "above the ellipsoid" in said(source)


@pytest.mark.parametrize("own_field", ["speed", "enhanced_speed", "position_lat"])
def test_an_apps_own_fit_field_replaces_nothing(own_field):
    source = load(fit_file(WALK, own_field))
    assert (table(source), first(source)[5]) == (WALK, 11)


@pytest.mark.parametrize("mended", [False, True], ids=["damaged", "written so"])
def test_a_fit_field_of_an_unknown_type_is_survived(mended):
    data = SAMPLES["fit"][:-2].replace(bytes([6, 2, 0x84]), bytes([6, 2, 0x5F]))
    assert table(load(data + struct.pack("<H", compute_crc(data) if mended else 0))) == WALK


def test_a_folder_may_hold_what_a_file_manager_left():
    Path("export/walk").mkdir(parents=True)
    for name in ("export/.DS_Store", "export/walk/.DS_Store", "export/walk/._walk.gpx"):
        Path(name).write_bytes(b"\0\0\0\1Bud1")
    Path("export/walk/walk.gpx").write_text(SAMPLES["gpx"], "utf-8")
    assert table(scproxy.load("export")) == WALK


def test_sensor_logger_invalid_fixes_heights_and_watches():
    head = "time,seconds_elapsed,latitude,longitude,horizontalAccuracy,altitude,altitudeAboveMeanSeaLevel\n"
    motion = "seconds_elapsed," + ",".join(
        name + axis for name in ("rotationRate", "gravity", "acceleration") for axis in "XYZ"
    )
    files = {
        "Metadata.csv": "platform\nios",
        "Location.csv": head + "1,0,1,2,4,547,500\n1,1,9,2,-1,547,500\n1,2,1,2,4,549,\n",
        "WatchLocation.csv": head + "1,0,7,7,4,0,0\n",
        "WristMotion.csv": motion + "\n0,1,2,3,0,0,-1,0.6,0,0\n",
    }
    source = load(zipped(files), "export.zip")
    assert table(source, columns=[0, 4]) == [[0, 1, 500], [1, None, None], [2, 1, 502]]
    assert first(source, "accelerometer") == [-5.88399, 0, 9.80665]
    assert "not used: WatchLocation.csv" in said(source)


def test_a_sensor_logger_file_without_a_table_is_named_unless_it_is_empty():
    files = {
        "Location.csv": "seconds_elapsed,latitude,longitude\n0,1,2\n",
        "Gyroscope.csv": "0,1,2,3\n",
        "Gravity.csv": "",
    }
    assert load(zipped(files), "export.zip").notices == ["not used: Gyroscope.csv"]


@pytest.mark.parametrize(("format", "limit"), [("fit", 64), ("geojson", 128), ("gpx", 512)])
def test_a_file_past_the_limit_of_its_format_is_refused(format, limit):
    load(SAMPLES[format])
    with Path("trace.txt").open("r+b") as file:
        file.truncate(limit * 1024**2 + 1)
    with pytest.raises(scproxy.InputError, match=f"^[^:]*trace.txt.* limit of {limit * 1024**2:,} bytes"):
        scproxy.load("trace.txt")


def test_a_cut_fit_file_keeps_its_records():
    source = load(SAMPLES["fit"][:-6])
    assert table(source) == WALK[:2]
    assert "cut short" in source.notices[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('<!DOCTYPE gpx [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><gpx>&b;</gpx>', "XML entity"),
        ("<gpx>" + "<a>" * 1000, "nested deeper"),
        ("<gpx>\n<trk></gpx>", "line 2 is not valid XML"),
        ('time,lat,lng,by\n0,1,2,"Jo\n1,1,2,\n2,1,2,\n', "quote in line 2 is not closed"),
        ("time (ticks),lat,lng\n0,1,2\n5,1,2\n", "unit of times"),
        ("when,lat,lng\n0,1,2\n5,1,2\n", "--column time=HEADER"),
        (zipped({"Location.csv": "0" * 20_000_000}), "unpacks to more"),
        (gzip.compress(b"0" * 20_000_000), "unpacks to more"),
        (b"PK\x03\x04 and no more", "damaged"),
        ("<gpx><trkpt>" + "<a/>" * 1_100_000, "a point of over"),
        ("<gpx>" + "".join(f"<a{n}/>" for n in range(20_000)), "different names"),
        ("time,lat,lng\n" + "\n" * 4_000_002, "limit of 4,000,000 rows"),
        ("time,lat,lng\n" + "1" * 300_000, "line that is longer"),
        ("[[" + "," * 16_000_000, "JSON keys and values"),
        ("[" * 100_000, "nested too deep"),
        ("Dear all,\nthe walk was fine.\n", "not a known format.*gpx"),
        ("", "empty"),
        ("a,b\n1,2\n", "--column"),
        ("time,lat,lng\n0,48,1,11,5\n", "decimal commas"),
        ("time,lat,lng\n10:00,1,2\n10:01,1,2\n", "hours or minutes"),
        (fit_file([(0, None, None)]), "nothing to replay"),
        ('{"type":"LineString","crs":{"properties":{"name":"EPSG:3857"}},"coordinates":[[1,2]]}', "WGS 84"),
    ],
    ids=lambda value: value[:16] if isinstance(value, str) else "bytes",
)
def test_refusals_name_their_cause(content, cause):
    with pytest.raises(scproxy.InputError, match=f"trace.txt: .*{cause}"):
        load(content)


@needs_shared
@pytest.mark.parametrize("entry", MANIFEST, ids=lambda entry: entry["path"])
def test_the_manifest(entry):
    path, expected = TRACES / entry["path"], entry["expected"]
    if not expected["fixes"] and not expected["imu"]:
        assert "nothing to replay" in run("info", path, code=2).stderr
        return
    untimed = expected["fixes"] > 1 and not expected["duration_s"]
    summary = scproxy.info(scproxy.load(path, ground_speed="5km/h" if untimed else None))
    explained = sum(
        int(number)
        for number in re.findall(
            r"(\d+) (?:stale point|untimed point|points? with a repeated)", " ".join(summary["notices"])
        )
    )
    # Readers differ on whether an NMEA log's first, partial epoch is a fix.
    assert summary["fixes"] + explained == pytest.approx(expected["fixes"], abs=summary["format"] == "nmea")
    if expected["fixes"]:
        assert summary["last"] == pytest.approx(expected["last"], abs=1e-6)
    if expected["duration_s"] and not explained:
        track = summary["channels"]["location"]
        assert summary["first"] == pytest.approx(expected["first"], abs=1e-6)
        assert track["last_s"] - track["first_s"] == pytest.approx(expected["duration_s"], abs=0.21)


@needs_shared
def test_the_traps_in_the_real_traces():
    ski = scproxy.load(TRACES / "sensorlogger/ios-ski").timeline
    assert ski.duration < 31
    assert np.median(ski.channels["accelerometer"].values, axis=0) == pytest.approx([-1.9, -9.5, 0.9], abs=0.4)
    assert scproxy.info(TRACES / "gpx/long-bus-limerick.gpx")["losses"] == 0
    assert [(t, message["lat"] is None) for t, message in played(TRACES / "nmea/garmin-10x.log")][2:5] == [
        (2, False),
        (3, True),
        (37, False),
    ]


@needs_shared
@pytest.mark.parametrize(
    "name", ["gpx/long-run-a.gpx", "nmea/telit-he910.log", "phyphox/ios-walk", "tcx/mapmyride.tcx"]
)
def test_our_replays_of_real_traces_are_lint_clean(name):
    with scproxy.Proxy("run.jsonl", to="sim") as proxy:
        assert scproxy.replay(TRACES / name, to=proxy.address, speed="max").ok
    assert scproxy.lint("run.jsonl") == []


def test_folders_with_several_traces_or_none():
    walk = SAMPLES["gpx"]
    for files, cause in (({"a.gpx": walk, "b.gpx": walk}, "several traces"), ({"a.png": "", "b.png": ""}, "no trace")):
        with pytest.raises(scproxy.InputError, match=cause):
            load(zipped(files))
    assert table(load(zipped({"a.gpx": walk, "a.png": ""}))) == WALK
    assert "not used: a.gpx" in said(load(zipped({"a.gpx": walk, "a.csv": SAMPLES["csv"]})))
    with pytest.raises(scproxy.InputError, match="reads one file"):
        load(zipped({"a.csv": SAMPLES["csv"], "b.csv": SAMPLES["csv"]}), format="gpx")


def test_options_that_do_not_fit_the_format():
    assert "change nothing" in said(load(SAMPLES["gpx"], columns={"lat": "1"}))
    with pytest.raises(scproxy.InputError, match="did you mean 'gpx'"):
        load(SAMPLES["gpx"], format="gpxx")


def test_zero_is_no_fix_far_from_the_track():
    assert [row[1] for row in table(load("time,lat,lng\n0,48,11\n1,0,0\n2,48,11\n"))] == [48, None, 48]


def test_gravity_is_added_to_an_acceleration_that_lacks_it():
    assert "seems to lack gravity" in said(load("time,ax,ay,az\n0,0,0.2,0\n"))
    source = load("time,ax,ay,az,gravity_x,gravity_y,gravity_z\n0,0,0.2,0,0,0,9.8\n")
    assert first(source, "accelerometer") == [0, 0.2, 9.8]


def test_gpx_marks_no_fix_and_lets_the_compass_stand_in():
    text = gpx([(0, 48), (1, 48), (2, 48)]).replace("</time>", "</time><heading>7</heading>", 1)
    source = load(text.replace(f"{stamp(1)}</time>", f"{stamp(1)}</time><fix>none</fix>"))
    assert (first(source)[6], [row[1] for row in table(source)]) == (7, [48, None, 48])
