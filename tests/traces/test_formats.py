"""Which format a file is read as, in any encoding, archive or folder; and the files that are refused."""

import gzip
import json
from pathlib import Path

import pytest

import scproxy
from tests.traces.reading import load, said, table
from tests.traces.samples import SAMPLES, WALK, fit_file, zipped


@pytest.mark.parametrize("format", SAMPLES)
def test_the_content_decides_the_format(format):
    source = load(SAMPLES[format])
    assert source.format == format
    assert table(source) == WALK

    gzipped = gzip.compress(Path("trace.txt").read_bytes())
    assert table(load(gzipped, "trace.gz")) == WALK
    assert table(load(zipped({"folder/trace": SAMPLES[format]}), "trace.zip")) == WALK


@pytest.mark.parametrize("format", [name for name, content in SAMPLES.items() if isinstance(content, str)])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_text_saved_on_windows(format, encoding):
    with_blank_lines = ("\n" + SAMPLES[format]).replace("\n", "\r\n\r\n")
    assert table(load(with_blank_lines.encode(encoding))) == WALK


def test_a_folder_may_hold_what_a_file_manager_left():
    Path("export/walk").mkdir(parents=True)
    for name in ("export/.DS_Store", "export/walk/.DS_Store", "export/walk/._walk.gpx"):
        Path(name).write_bytes(b"\0\0\0\1Bud1")
    Path("export/walk/walk.gpx").write_text(SAMPLES["gpx"], "utf-8")
    assert table(scproxy.load("export")) == WALK


@pytest.mark.parametrize(("format", "limit"), [("fit", 64), ("geojson", 128), ("gpx", 512)])
def test_a_file_past_the_limit_of_its_format_is_refused(format, limit):
    load(SAMPLES[format])
    with Path("trace.txt").open("r+b") as file:
        file.truncate(limit * 1024**2 + 1)
    with pytest.raises(scproxy.InputError, match=f"^[^:]*trace.txt.* limit of {limit * 1024**2:,} bytes"):
        scproxy.load("trace.txt")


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


def test_folders_with_several_traces_or_none():
    walk = SAMPLES["gpx"]
    with pytest.raises(scproxy.InputError, match="several traces"):
        load(zipped({"a.gpx": walk, "b.gpx": walk}))
    with pytest.raises(scproxy.InputError, match="no trace"):
        load(zipped({"a.png": "", "b.png": ""}))
    with pytest.raises(scproxy.InputError, match="reads one file"):
        load(zipped({"a.csv": SAMPLES["csv"], "b.csv": SAMPLES["csv"]}), format="gpx")

    assert table(load(zipped({"a.gpx": walk, "a.png": ""}))) == WALK
    assert "not used: a.gpx" in said(load(zipped({"a.gpx": walk, "a.csv": SAMPLES["csv"]})))


def test_options_that_do_not_fit_the_format():
    assert "change nothing" in said(load(SAMPLES["gpx"], columns={"lat": "1"}))
    with pytest.raises(scproxy.InputError, match="did you mean 'gpx'"):
        load(SAMPLES["gpx"], format="gpxx")


def test_a_single_place_is_a_trace():
    pin = "<kml><Placemark><Point><coordinates>11,48,0</coordinates></Point></Placemark></kml>"
    point = json.dumps({"type": "Point", "coordinates": [11, 48]})
    for text in (pin, point, '<gpx><wpt lat="48" lon="11"/></gpx>', "lat,lon\n48,11\n", '[{"lat": 48, "lon": 11}]'):
        assert table(load(text)) == [[0, 48, 11]]


@pytest.mark.parametrize("text", [b"$GNTXT,01,01,02,RECEIVER*7C", b"$GNGSV,1,1,00*65"])
def test_a_binary_log_is_called_one(text):
    with pytest.raises(scproxy.InputError, match=r"binary.*gpsdecode") as refusal:
        load(text + b"\r\n" + (b"\xb5\x62\x01\x07" + bytes(range(92))) * 9)
    assert "--column" not in str(refusal.value)
