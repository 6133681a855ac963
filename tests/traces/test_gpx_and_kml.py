"""The formats in XML."""

import pytest

import scproxy
from scproxy.timeline.samples import ACCURACY, ALTITUDE, BEARING, LAT
from tests.traces.reading import first, latitudes, load, said, table, times
from tests.traces.samples import SAMPLES, WALK, gpx, north, stamp


def test_a_cut_gpx_file_keeps_its_points():
    source = load(SAMPLES["gpx"][:-40] + "\0" * 50)
    assert table(source) == WALK[:2]
    assert "cut short" in source.notices[0]


@pytest.mark.parametrize(
    ("creator", "extensions", "accuracy"),
    [("any", "", 20), ("OsmAnd+", "", 4), ("any", "<extensions><x:hAcc>1.5</x:hAcc></extensions>", 1.5)],
)
def test_gpx_accuracy(creator, extensions, accuracy):
    point = f'<trkpt lat="1" lon="2"><hdop>4</hdop>{extensions}</trkpt>'
    source = load(f'<gpx creator="{creator}"><trk><trkseg>{point}</trkseg></trk></gpx>')
    assert first(source)[ACCURACY] == accuracy


@pytest.mark.parametrize(
    ("name", "accuracies", "expected"),
    [
        ("horizontalAccuracy", [4, -1, 4], [1, None, 3]),
        ("hAcc", [-1, -1, -1], [1, 2, 3]),
        ("accuracy", [4, -1, 4], [1, 2, 3]),
    ],
    ids=["invalid", "never known", "unknown"],
)
def test_a_negative_accuracy_is_no_fix_only_under_apples_name(name, accuracies, expected):
    points = "".join(
        f'<trkpt lat="{t}" lon="2"><time>{stamp(t)}</time><extensions><{name}>{accuracy}</{name}></extensions></trkpt>'
        for t, accuracy in enumerate(accuracies, start=1)
    )
    assert latitudes(load(f"<gpx><trk><trkseg>{points}</trkseg></trk></gpx>")) == expected


@pytest.mark.parametrize(("creator", "altitude"), [("any", 547), ("GPSLogger 131", 500)])
def test_only_gpslogger_has_heights_above_the_ellipsoid_in_gpx(creator, altitude):
    point = '<wpt lat="1" lon="2"><ele>547</ele><geoidheight>47</geoidheight></wpt>'
    assert first(load(f'<gpx creator="{creator}">{point}</gpx>'))[ALTITUDE] == altitude


def test_kml_lines_with_a_time_span_and_heights_above_the_ground():
    def line(mode):
        coordinates = f"<coordinates>11,48,2 11,{north(100)},2\n11, {north(400)}, 2</coordinates>"
        return f"<LineString><altitudeMode>{mode}</altitudeMode>{coordinates}</LineString>"

    span = f"<TimeSpan><begin>{stamp(0)}</begin><end>{stamp(400)}</end></TimeSpan>"
    source = load(f"<kml><Placemark>{span}{line('absolute')}</Placemark></kml>")
    assert times(source) == pytest.approx([0, 100, 400], abs=0.01)
    assert first(source)[ALTITUDE] == 2

    source = load(f"<kml><Placemark>{line('relativeToGround')}{span}</Placemark></kml>")
    assert first(source)[ALTITUDE] is None
    assert "3 heights above the ground" in said(source)

    with pytest.raises(scproxy.InputError, match="--ground-speed"):
        load(f"<kml><Folder>{span}<Placemark>{line('')}</Placemark></Folder></kml>")


def test_kml_points():
    def marker(t, lat, lng):
        point = f"<Point><coordinates>{lng},{lat}</coordinates></Point>"
        return f"<Placemark><TimeStamp><when>{stamp(t)}</when></TimeStamp>{point}</Placemark>"

    markers = "".join(marker(*point) for point in WALK)
    assert table(load(f"<kml>{markers}</kml>")) == WALK


def test_a_cut_kml_track_keeps_its_points():
    source = load(SAMPLES["kml"][:-50])
    assert table(source) == WALK[:2]
    assert "cut short" in said(source)


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "windows-1252"])
def test_xml_keeps_the_accents_of_the_encoding_that_it_declares(encoding):
    assert load(SAMPLES["gpx"].replace("UTF-8", encoding).encode(encoding)).timeline.name == "Café"


def test_a_long_xml_file_is_read_across_its_blocks():
    timed = [[t, 48 + t % 4 / 8] for t in range(3000)]
    assert table(load(gpx(timed)), columns=[LAT]) == timed


def test_gpx_marks_no_fix_and_lets_the_compass_stand_in():
    text = gpx([(0, 48), (1, 48), (2, 48)]).replace("</time>", "</time><heading>7</heading>", 1)
    source = load(text.replace(f"{stamp(1)}</time>", f"{stamp(1)}</time><fix>none</fix>"))
    assert first(source)[BEARING] == 7
    assert latitudes(source) == [48, None, 48]
