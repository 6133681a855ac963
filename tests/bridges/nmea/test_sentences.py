import pynmea2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scproxy.bridges.driver import Fix
from scproxy.bridges.nmea.sentences import cycle


@given(
    st.floats(-90, 90), st.floats(-180, 180), st.floats(0, 1e4), st.none() | st.integers(0, 200), st.floats(0, 359.999)
)
def test_any_fix_is_valid_nmea(lat, lng, accuracy, satellites, bearing):
    fix = Fix(lat, lng, accuracy, satellites, altitude_m=10, speed_mps=300, bearing_deg=bearing)
    lines = cycle(fix, unix_ms=1_800_000_000_999).decode().split("\r\n")
    *sky, rmc, _, gga = (pynmea2.parse(line, check=True) for line in lines[:-1])
    assert {each.sentence_type for each in sky} == {"GSA", "GSV"}
    assert max(map(len, lines)) <= 80
    for sentence in (rmc, gga):
        assert (sentence.latitude, sentence.longitude) == pytest.approx((lat, lng), abs=1e-8)
        assert float(sentence.lat[2:]) < 60
        assert float(sentence.lon[3:]) < 60
    assert rmc.true_course < 360
    assert rmc.datetime.timestamp() == pytest.approx(1_800_000_000.999, abs=1e-4)
