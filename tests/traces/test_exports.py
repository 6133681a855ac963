"""What we write as a field trace: it suits other programs, and reads back as the same run."""

import io
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scproxy
from scproxy.traces.export import write_export
from scproxy.traces.export.cells import decimals
from tests.support import LOSS, ROOT, fix, played, reading, run, write_recording

RELEASED = ROOT / "tests/released/0.1.0"


def exported(commands, format, end=None):
    file = io.BytesIO()
    write_export(scproxy.load(write_recording(Path("run.jsonl"), commands, end)).timeline, format, file)
    return ElementTree.fromstring(file.getvalue())


@pytest.mark.parametrize("suffix", [".gpx", ".geojson", ".csv", ".jsonl"])
@pytest.mark.parametrize("name", ["recordings/manual-test.jsonl", "scenarios/tunnel-multi-sensor.json", "dateline"])
def test_what_we_export_we_read_back(name, suffix):
    dateline = [
        (0, reading("barometer", 1000)),
        (0.5, LOSS),
        (0.75, fix(1, 179.9999)),
        (1, fix(1e-7, -179.9999, altitude_m=-3)),
        (2, LOSS),
        (3, fix()),
        (90, fix(2, 2)),
        (91, LOSS),
    ]
    source = write_recording(Path("run.jsonl"), dateline, end=95) if name == "dateline" else ROOT / name
    output = scproxy.convert(source, f"out{suffix}").output

    carried = "all" if suffix in (".csv", ".jsonl") else "location"
    assert scproxy.diff(source, output, tolerance={"all": 1e-6}, only=carried).same
    before = scproxy.load(source).timeline
    after = scproxy.load(output).timeline
    assert after.duration == before.duration
    assert after.notes == before.notes


@pytest.mark.parametrize("suffix", [".gpx", ".geojson", ".csv"])
def test_what_a_logger_would_mean_as_absent_is_kept_in_our_exports(suffix):
    commands = [(0, fix(0, 0)), (5, fix(55, 12, altitude_m=-9999)), (6, fix(0, 0))]
    commands += [(7, fix(55, 12) | {"accuracy_m": None})]
    source = write_recording(Path("run.jsonl"), commands)
    output = scproxy.convert(source, f"out{suffix}").output
    assert scproxy.diff(source, output, tolerance={"all": 1e-6}).same
    assert scproxy.info(output)["losses"] == 0


@pytest.mark.parametrize("suffix", [".gpx", ".geojson", ".csv"])
def test_a_null_accuracy_stays_null(suffix):
    source = write_recording(Path("run.jsonl"), [(t, fix(55, 12) | {"accuracy_m": None}) for t in range(3)])
    output = scproxy.convert(source, f"out{suffix}").output
    assert [message["accuracy_m"] for _, message in played(output)] == [None] * 3


@pytest.mark.parametrize("name", ["export.csv", "export.geojson", "export.gpx"])
def test_exports_of_the_first_release_play_the_same(name):
    then = [json.loads(line) for line in (RELEASED / f"played/{name}.jsonl").read_text("utf-8").splitlines()]
    assert [[t, message] for t, message in played(RELEASED / name)] == then
    assert scproxy.load(RELEASED / name).notices == []


@pytest.mark.parametrize("format", ["gpx", "xcode-gpx"])
def test_gpx_has_no_longitude_of_180(format):
    root = exported([(0, fix(1, 179.9999)), (1, fix(1, 180)), (2, fix(1, -179.9999))], format)
    assert [point.get("lon") for point in root.iter() if point.get("lon")][:3] == ["179.9999", "-180", "-179.9999"]


def test_xcode_gets_waypoints_on_whole_seconds_that_keep_holds():
    root = exported([(0, fix(1, 1)), (9.5, fix(2, 2)), (12, LOSS), (20, fix(3, 3))], "xcode-gpx", end=30)
    assert {point.tag.partition("}")[2] for point in root} == {"wpt"}
    assert [(point.findtext("{*}time")[-3:], point.get("lat")) for point in root] == [
        ("00Z", "1"), ("09Z", "1"), ("10Z", "2"), ("19Z", "2"), ("20Z", "3"), ("30Z", "3"),
    ]  # fmt: skip


def test_convert_writes_for_xcode():
    run("convert", ROOT / "recordings/manual-test.jsonl", "-o", "xcode.gpx", "--xcode")
    assert {point.tag.partition("}")[2] for point in ElementTree.parse("xcode.gpx").getroot()} == {"wpt"}
    assert scproxy.info("xcode.gpx")["losses"] == 0


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=5))
def test_decimals_are_exact_and_have_no_exponent(values):
    *cells, for_nan = decimals(np.array([*values, np.nan]))
    assert [float(cell) for cell in cells] == values
    assert "e" not in "".join(cells)
    assert for_nan == ""
