"""Garmin's FIT files."""

import struct

import pytest
from fitdecode.utils import compute_crc

from scproxy.timeline.samples import SPEED
from tests.traces.reading import first, load, table
from tests.traces.samples import SAMPLES, WALK, fit_file


@pytest.mark.parametrize("own_field", ["speed", "enhanced_speed", "position_lat"])
def test_an_apps_own_fit_field_replaces_nothing(own_field):
    source = load(fit_file(WALK, own_field))
    assert table(source) == WALK
    assert first(source)[SPEED] == 11


@pytest.mark.parametrize("mended", [False, True], ids=["damaged", "written so"])
def test_a_fit_field_of_an_unknown_type_is_survived(mended):
    speed_field = bytes([6, 2, 0x84])
    data = SAMPLES["fit"][:-2].replace(speed_field, bytes([6, 2, 0x5F]))
    checksum = compute_crc(data) if mended else 0
    assert table(load(data + struct.pack("<H", checksum))) == WALK


def test_a_cut_fit_file_keeps_its_records():
    source = load(SAMPLES["fit"][:-6])
    assert table(source) == WALK[:2]
    assert "cut short" in source.notices[0]
