"""CSV tables: their spellings, the headers of known apps, and the ways out of a doubt."""

import json

import pytest

import scproxy
from scproxy.timeline.samples import ALTITUDE, LAT, SATELLITES, SPEED
from tests.support import run
from tests.traces.reading import EVERY_COLUMN, first, latitudes, load, said, table
from tests.traces.samples import WALK, north, rows, stamp


@pytest.mark.parametrize(
    "text",
    [
        "time,lat,lng\n195959,48.1,11.5\n200000,48.1001,11.5002\n200002,48.1002,11.5004\n",
        "time,lat,lng\n27/03/01 23:59:59,48.1,11.5\n27/03/02 0:00:00,48.1001,11.5002\n"
        "27/03/02 0:00:02,48.1002,11.5004\n",
        "time,lat,lng\n2027:03:28 01:59:59 CET,48.1,11.5\n2027:03:28 03:00:00 CEST,48.1001,11.5002\n"
        "2027:03:28 03:00:02 CEST,48.1002,11.5004\n",
        "sep=;\nMy walk, with latitude and longitude;;\n\nTIME;Latitude [°];LONGITUDE\n0;48,1;11,5\n;;\n"
        "1;48,1001;11,5002\n3;48,1002;11,5004\n",
        'time,lat,lon\n"0","48,1","11,5"\n"1,0","48,1001","11,5002"\n3,"48,1002","11,5004"',
        "Long\tGPS Lat\ttime_ms\n11.5\t48.1\t0\n11.5002\t48.1001\t1000\n11.5004\t48.1002\t3000\n",
        "time lat lng\n1700000000000 48.1 11.5\n1700000001000  48.1001 11.5002\n1700000003000 48.1002 11.5004\n",
        "date,time,lat,lng\n31.12.2026,23:59:59,48.1,11.5\n01.01.2027,00:00:00,48.1001,11.5002\n"
        "01.01.2027,00:00:02,48.1002,11.5004\n",
        "time,lat,lng\n1/2/2027 11:59:59 PM,48.1,11.5\n1/3/2027 12:00:00 AM,48.1001,11.5002\n"
        "1/3/2027 12:00:02 AM,48.1002,11.5004\n",
        'time,lat,lng\n"2 Jan 2027, 10:00:00 CET",48.1,11.5\n"2 Jan 2027, 10:00:01 CET",48.1001,11.5002\n'
        '"2 Jan 2027, 10:00:03 CET",48.1002,11.5004\n',
        "time,lat,lng\n23:59:59,48.1N,11.5 E\n00:00:00,N48.1001,11.5002E\n00:00:02,48°06'00.72N,11°30.024'E\n",
        "time,lat,lng\nms,deg,deg\n3000,48.1002,11.5004\n1000,48.1001,11.5002\n0,48.1,11.5\n",
        "time,lat,lng\n46389.5,48.1,11.5\n46389.50001157407,48.1001,11.5002\n46389.50003472222,48.1002,11.5004\n",
    ],
    ids=[
        "packed clock",
        "year first",
        "daylight saving",
        "semicolons",
        "quoted commas",
        "tabs",
        "spaces",
        "split date",
        "US dates",
        "spelled month",
        "clock and DMS",
        "units row",
        "serial dates",
    ],
)
def test_csv_as_people_save_it(text):
    assert table(load(text)) == WALK


def test_csv_units_and_sentinels():
    header = "t,lat,lon,Speed (km/h),heading,Altitude_ft,HDOP,"
    header += "acc_x (g),acc_y (g),acc_z (g),gyro_z [deg/s],gyro_y [deg/s],gyro_x [deg/s],pressure_pa"
    source = load(f'{header}\n0,1,2,36,-1,"1,000.0",2,0,0,1,180,0,0,101325\n1,1,2,-1,90,,99.99,,,,,,,\n')
    assert table(source, columns=slice(2, 7)) == [[0, 10, None, 304.8, 10, None], [1, 5, None, None, None, 90]]
    sensors = [table(source, name, EVERY_COLUMN) for name in ("accelerometer", "gyroscope", "barometer")]
    assert sensors == [[[0, 0, 0, 9.80665]], [[0, 0, 0, 3.14159]], [[0, 1013.25]]]


def test_hemisphere_columns_and_units_in_cells_or_unknown():
    source = load("time,latitude,N/S,longitude,E/W,height,speed (furlongs)\n0,33.5,S,70.5,W,100 ft,3\n")
    assert table(source, columns=slice(0, 6)) == [[0, -33.5, -70.5, 5, None, 30.48, None]]
    assert "'speed (furlongs)' was left out" in source.notices[0]


def test_column_takes_any_script_and_must_match():
    text = "time,lat,lng,высота,скорость\n0,1,2,300,4\n"
    assert table(load(text, columns={"speed": "Скорость"}), columns=[ALTITUDE, SPEED]) == [[0, None, 4]]
    with pytest.raises(scproxy.InputError, match="no header 'ng'"):
        load(text, columns={"speed": "ng"})


def test_column_settles_an_ambiguous_header():
    text = "time,true_lat,raw_lat,east\n0,1,2,3\n"
    with pytest.raises(scproxy.InputError, match=r"'true_lat' or 'raw_lat'; choose with --column lat=HEADER"):
        load(text)
    done = run("info", "trace.txt", "--column", "lat=raw_lat", "--column", "lon=East", "--json")
    assert json.loads(done.stdout)["first"] == [2, 3]


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("t,lat,lon,GPS Speed (Meters/second),sat_used,sat_inview", "{t},{lat},11,10,7,12", [5, 7, None, 10, None]),
        (
            "t,GPS (Lat.) [deg],GPS (Long.) [deg],GPS (Alt.) [ft],GPS (2D speed) [m/s]",
            "{t},{lat},11,100,10",
            [5, None, 30.48, 10, None],
        ),
        ("t,pos_lat,pos_lon,pos_speed,wind_speed,satellites", "{t},{lat},11,10,3,9 / 14", [5, 9, None, 10, None]),
        (
            "t,lat,lon,dest_lat,dest_lon,Speed (GPS),Speed (OBD)(m/s)",
            "{t},{lat},11,1,1,10,9",
            [5, None, None, 10, None],
        ),
        (
            "t,Latitude,Longitude,GPS Latitude,accuracy,altitude_msl,elevation",
            "{t},{lat},11,{lat}0,0,,3",
            [5, None, 3, None, None],
        ),
        ("t,lat,lon,Height (ellipsoid) (m),geoid separation", "{t},{lat},11,547,47", [5, None, 500, None, None]),
        ("t,lat,lon,altitude,geoid separation", "{t},{lat},11,547,47", [5, None, 547, None, None]),
        ("time,lat,lon,elevation,geoidheight", "{time},{lat},11,10,-30", [5, None, 40, None, None]),
        ("#s,deg,deg,ft msl,kt\ntime,lat,lon,AltMSL,GndSpd", "{t},{lat},11,100,19.43844", [5, None, 30.48, 10, None]),
        ("t,lat,lon,height", "{t}\0\0,{lat}N\0,011.0E,600\0\0", [5, None, 600, None, None]),
        ("export,seen_at,lat,lon", "2027-02-01 00:00:00,{time},{lat},11", [5, None, None, None, None]),
        ("day,clock,lat,lon", "2027-02-01,10:00:{t:02}:000,{lat},11", [5, None, None, None, None]),
        ("row_id,created,lat,lon", "17000000{t:02},17000000{t:02}000,{lat},11", [5, None, None, None, None]),
        (
            "protocol,serverTime,fixTime,latitude,longitude,speed",
            "x,0,{time},{lat},11,19.43844",
            [5, None, None, 10, None],
        ),
        (
            "Device Time,Latitude,Longitude,Horizontal Dilution of Precision",
            "{time},{lat},11,14",
            [14, None, None, None, None],
        ),
        (
            "LOCATION Latitude,LOCATION Longitude,LOCATION ORIENTATION,Time since start in ms",
            "{lat},11,1,{ms}",
            [5, None, None, None, 1],
        ),
    ],
)
def test_headers_of_other_loggers(header, row, expected):
    source = load(f"{header}\n{rows(row)}")
    assert first(source) == [48, 11, *expected]
    assert source.timeline.duration == 11


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,gFx,gFy,gFz,ax,ay,az,wx,wy,wz,p,Bx,By,Bz", "0,0,0.5,2,9,9,9,1,2,3,950,4,5,6"),
        (
            "loggingTime(txt),accelerometerAccelerationX(G),accelerometerAccelerationY(G),accelerometerAccelerationZ(G),"
            "gyroRotationX,gyroRotationY,gyroRotationZ,magnetometerX(µT),magnetometerY(µT),magnetometerZ(µT),altimeterPressure",
            "2027-01-02 10:00:00.000 +0100,0,-0.5,-2,1,2,3,4,5,6,95",
        ),
    ],
    ids=["Physics Toolbox", "SensorLog"],
)
def test_sensors_of_known_apps(header, row):
    source = load(f"{header}\n{row}\n")
    readings = [first(source, name) for name in ("accelerometer", "gyroscope", "magnetometer", "barometer")]
    assert readings == [[0, 4.90332, 19.6133], [1, 2, 3], [4, 5, 6], [950]]


def test_one_notice_lists_the_columns_that_were_not_read():
    source = load("time,lat,lon,rpm,empty,spin_a,spin_b\n" + rows("{t},{lat},11,900,,1,2"))
    assert source.notices == ["columns that were not read: rpm, spin_a, spin_b"]


def test_one_error_lists_every_doubt_and_numbers_settle_them():
    text = "time,lat,lon,lat,lon,speed,Speed\n" + rows("{t},1,2,{lat},11,3,10")
    with pytest.raises(scproxy.InputError) as refusal:
        load(text)
    for doubt in ("lat could be column 2 ('lat') or column 4 ('lat')", "--column lng=NUMBER", "'speed' or 'Speed'"):
        assert doubt in str(refusal.value)
    assert first(load(text, columns={"lat": "4", "lng": "5", "speed": "Speed"})) == [48, 11, 5, None, None, 10, None]
    with pytest.raises(scproxy.InputError, match="no header '9'"):
        load("time,lat,lon\n0,1,2\n", columns={"speed": "9"})


@pytest.mark.parametrize("top", ["", "My log\n1,2,3\nv2\n", "Breite,Länge,Höhe,Zeit\n"])
@pytest.mark.parametrize("separator", [",", ";", " "])
def test_columns_by_number_with_a_unit(top, separator):
    text = (top + rows("{lat},11.0,100.0,{ms}")).replace(",", separator)
    text = text.replace(".", ",") if separator == ";" else text
    source = load(text, columns={"lat": "1", "lng": "2", "altitude": "3 (ft)", "time": "4 (ms)"})
    assert first(source)[:5] == [48, 11, 5, None, 30.48]
    assert source.timeline.duration == 11


def test_a_header_that_is_written_again_is_passed_over():
    source = load("time,lat,lon\n0,1,2\ntime,lat,lon\n1,1,2\n")
    assert len(table(source)) == 2
    assert source.notices == []


@pytest.mark.parametrize("sensor", ["acc_x,acc_y,acc_z", "rpm,load,gear"])
def test_a_repeated_position_is_one_fix_and_a_stop_stays_a_stop(sensor):
    metres = [0, 10, 20, 30, 30, 30, 30, 40, 50]
    text = "".join(f"{n / 20},{north(metres[n // 20])},11,0,0,9.8\n" for n in range(20 * len(metres)))
    text = text.replace("\n2.5,", "\n,")
    source = load(f"time,lat,lon,{sensor}\n{text}")
    assert table(source, columns=[LAT]) == [[t, round(north(m), 5)] for t, m in enumerate(metres)]


@pytest.mark.parametrize(("name", "expected"), [("horizontalAccuracy", [1, None, 1]), ("accuracy", [1, 9, 1])])
def test_a_negative_accuracy_is_no_fix_only_under_apples_name(name, expected):
    assert latitudes(load(f"time,lat,lon,{name}\n0,1,2,4\n1,9,2,-1\n2,1,2,4\n")) == expected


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
    row = {"loggingTime": stamp(0)}
    for axis in "XYZ":
        row[f"motionMagneticField{axis}"] = 0
        row[f"locationHeading{axis}"] = 20
    assert first(load(json.dumps([row])), "magnetometer") == [20] * 3

    source = load("time,mx,my,mz\n0,0,0,0\n1,20,0,40\n")
    assert table(source, "magnetometer") == [[0, 20, 0]]
    assert "1 magnetometer reading of 0, 0, 0" in said(source)


def test_odd_cells_are_understood_or_counted():
    source = load("time,lat,lng,is_valid,nsat,course\n0,1,2,t,8(10),35990\n1,9,2,f,0(0),0\n2,1,2,t,8(10),5\n")
    assert latitudes(source) == [1, None, 1]
    assert first(source)[SATELLITES] == 8
    assert "1 bearing of over 360°" in said(source)


@pytest.mark.parametrize(("header", "good", "bad"), [("hAcc", 4, -1), ("Fix Mode", "3D", "No Fix")])
def test_other_marks_of_an_invalid_position(header, good, bad):
    source = load(f"time,lat,lng,{header}\n0,1,2,{good}\n1,9,2,{bad}\n2,1,2,{good}\n")
    assert latitudes(source) == [1, None, 1]
