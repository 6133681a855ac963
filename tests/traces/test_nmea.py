"""NMEA 0183, as receivers really write it."""

import pytest

from scproxy.timeline.samples import BEARING
from tests.traces.reading import EVERY_COLUMN, latitudes, load, table
from tests.traces.samples import sentence


def test_nmea_noise_mixed_precision_repeats_and_a_long_pause():
    def gga(time, minutes="06.0"):
        return sentence(f"GPGGA,{time},48{minutes},N,01130.0,E,1,07,1.2,500,M,,M,,")

    rmc = sentence("GPRMC,010000,A,4806.0,N,01130.0,E,10,90,,,")
    source = load("\0" + "\n".join([gga("010000.6"), rmc, gga("010001.6"), gga("010001.6", "06.1"), gga("140000.6")]))
    assert table(source, columns=[BEARING]) == [[0, 90], [1, None], [46_800, None]]
    assert "1 point with a repeated" in source.notices[0]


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
    assert table(source, columns=EVERY_COLUMN) == [
        [0, -48.1, -11.5, 6, 7, 500, 5.1444, 90],
        [2, *[None] * 7],
        [5, -48.1, -11.5, 5, *[None] * 4],
    ]
    assert "1 sentence with a bad checksum" in source.notices[0]


@pytest.mark.parametrize(
    "body", ["GPRMC,10000{},A,4806.0,N,01130.0,E,,,020127,,,{}", "GPGLL,4806.0,N,01130.0,E,10000{},A,{}"]
)
def test_nmea_mode_n_is_no_fix(body):
    source = load("\n".join(sentence(body.format(t, mode)) for t, mode in enumerate("AND")))
    assert latitudes(source) == [48.1, None, 48.1]
