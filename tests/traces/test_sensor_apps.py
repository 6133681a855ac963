"""The exports of GnssLogger, Sensor Logger and phyphox."""

from pathlib import Path

import pytest

import scproxy
from scproxy.timeline.samples import ALTITUDE, LAT, SPEED
from tests.traces.reading import EVERY_COLUMN, first, load, said, table, times
from tests.traces.samples import SAMPLES, zipped


def test_gnsslogger_takes_one_provider_and_removes_the_bias():
    source = load(SAMPLES["gnsslogger"])
    assert table(source, "gyroscope", EVERY_COLUMN) == [[0, 0.9, 1.8, 2.7]]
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
    assert table(source, "accelerometer", EVERY_COLUMN) == [[0, sign, 2 * sign, 9.5 * sign]]
    assert table(source, "gyroscope", EVERY_COLUMN) == [[0, 1, 2, 3]]
    assert table(source, columns=[ALTITUDE, SPEED]) == [[0, 8, None]]
    assert source.timeline.notes == [(0, "go")]


def test_phyphox_tells_gravity_by_header_or_file_name():
    bare = '"Time (s)";"X (m/s^2)";"Y (m/s^2)";"Z (m/s^2)"\n0,0E0;0;0;{}\n'
    Path("export").mkdir()
    Path("export/Linear Accelerometer.csv").write_text(bare.format("1,0E-1"))
    with pytest.raises(scproxy.InputError, match="without gravity"):
        scproxy.load("export")
    Path("export/Accelerometer.csv").write_text(bare.format("9,81E0"))
    assert table(scproxy.load("export"), "accelerometer", EVERY_COLUMN) == [[0, 0, 0, 9.81]]
    with pytest.raises(scproxy.InputError, match="file name"):
        load(bare.format(1), "Raw Data.csv")
    raw = "Time (s),Magnetic field x (µT),Magnetic field y (µT),Magnetic field z (µT),Absolute field (µT)\n0,1,2,3,4\n"
    assert table(load(raw, "Raw Data.csv"), "magnetometer", EVERY_COLUMN) == [[0, 1, 2, 3]]


def test_gnsslogger_places_sensors_by_the_time_since_boot():
    source = load(
        "# Fix,Provider,LatitudeDegrees,LongitudeDegrees,AltitudeMeters,UnixTimeMillis,elapsedRealtimeNanos\n"
        "# Gyro,utcTimeMillis,elapsedRealtimeNanos,GyroXRadPerSec,GyroYRadPerSec,GyroZRadPerSec\n"
        "Fix,GPS,1,2,3,1700000000000,50000000000\n"
        "Gyro,1700000040000,50250000000,1,2,3\n"
        "Fix,GPS,1,2,3,1700000001000,51000000000\n"
        "Gyro,1700000041000,51250000000,1,2,3\n"
    )
    assert times(source, "gyroscope") == [0.25, 1.25]
    assert "above the ellipsoid" in said(source)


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
    assert table(source, columns=[LAT, ALTITUDE]) == [[0, 1, 500], [1, None, None], [2, 1, 502]]
    assert first(source, "accelerometer") == [-5.88399, 0, 9.80665]
    assert "not used: WatchLocation.csv" in said(source)


def test_a_sensor_logger_file_without_a_table_is_named_unless_it_is_empty():
    files = {
        "Location.csv": "seconds_elapsed,latitude,longitude\n0,1,2\n",
        "Gyroscope.csv": "0,1,2,3\n",
        "Gravity.csv": "",
    }
    assert load(zipped(files), "export.zip").notices == ["not used: Gyroscope.csv"]
