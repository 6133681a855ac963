"""The times in a table, in all their spellings, and the guesses about them."""

import pytest

import scproxy
from scproxy.timeline.samples import SPEED
from tests.traces.reading import first, load, said, table, times
from tests.traces.samples import NOON, WALK, drive, north, rows, stamp


def test_two_unnamed_columns_of_times_are_a_doubt():
    with pytest.raises(scproxy.InputError, match="time could be 'sent' or 'received'"):
        load("sent,received,lat,lon\n" + rows("{time},2027-02-01 00:00:{t:02},{lat},11"))


@pytest.mark.parametrize(
    ("columns", "start", "step", "unit", "duration"),
    [
        ("acc_x,acc_y,acc_z", 328_551_511, 20, "ms", 0.2),
        ("acc_x,acc_y,acc_z", 1_328_551_511, 10, "ms", 0.1),
        ("acc_x,acc_y,acc_z", 90_551_511, 10_000, "us", 0.1),
        ("acc_x,acc_y,acc_z", 1_551_511_918_592, 10_000_000, "ns", 0.1),
        ("acc_x,acc_y,acc_z", 91_551_511_918_592, 20_000_000, "ns", 0.2),
        ("acc_x,acc_y,acc_z", 551_511.5, 0.02, "s", 0.2),
        ("lat,lon,alt", 328_551_511, 1000, "ms", 10),
        ("lat,lon,alt", 1_328_551_511, 1000, "ms", 10),
        ("lat,lon,alt", 0, 200, "ms", 2),
        ("lat,lon,alt", 1_551_511_918_592, 10**9, "ns", 10),
        ("lat,lon,alt", 0, 60, "s", 600),
        ("lat,lon,alt", 0, 1, None, 10),
        ("lat,lon,alt", 1_700_000_000, 600, None, 6000),
    ],
)
def test_the_unit_of_a_counter_is_guessed_aloud(columns, start, step, unit, duration):
    source = load(f"timestamp,{columns}\n" + "".join(f"{start + n * step},{north(10 * n)},11,1\n" for n in range(11)))
    assert source.timeline.duration == pytest.approx(duration)
    if unit:
        assert f"read as {unit}," in said(source)
    else:
        assert source.notices == []


@pytest.mark.parametrize(
    "clock",
    [
        lambda t: f"9{41 + (55 + t) // 60}{(55 + t) % 60:02}500",
        lambda t: f"10{41 + (55 + t) // 60}{(55 + t) % 60:02}50",
        lambda t: f"08:12:{t:02}:0200",
        lambda t: f"8:2:{t}",
        lambda t: f"Mar 12 07:30:{t:02}",
    ],
    ids=["HHMMSSmmm", "HHMMSScc", "four decimals", "unpadded", "no year"],
)
def test_clocks_without_a_date_get_none(clock):
    source = load(drive("time", clock))
    assert times(source) == list(range(20))
    assert source.timeline.started is None
    assert source.notices == []


@pytest.mark.parametrize(
    ("header", "cell"),
    [("millisSinceGpsEpoch", lambda t: 1_298_894_418_000 + 1000 * t), ("time", lambda t: f"2021-3-4T12:0:{t}Z")],
)
def test_dated_times(header, cell):
    source = load(drive(header, cell))
    assert times(source) == list(range(20))
    assert source.timeline.started == NOON


@pytest.mark.parametrize(
    "cell", [lambda t: 7 * t, lambda t: "2021-03-04 12:00", lambda t: stamp(t) if t > 15 else "-"], ids=range(3)
)
def test_times_that_another_column_contradicts_or_that_lose_most_rows_are_not_taken(cell):
    source = load(drive("time,received", lambda t: f"{cell(t)},{NOON + t}"))
    assert times(source) == list(range(20))
    assert "taken from 'received'" in said(source)


def test_a_count_from_another_epoch_takes_its_date_from_a_column_of_dates():
    source = load(drive("gps_time,utc", lambda t: f"{1_298_894_418 + t},2021-03-04T12:00:{t:02}Z"))
    assert source.timeline.started == NOON


def test_units_in_the_cells_of_times_and_a_row_of_units_with_gaps():
    assert times(load(drive("time", lambda t: f"{1000 * t} ms", 3))) == [0, 1, 2]
    assert first(load("time,lat,lng,speed (km/h)\ns,-,-,-\n0,1,2,36\n"))[SPEED] == 10


def test_times_that_cannot_be_read_are_shown():
    with pytest.raises(scproxy.InputError, match="times such as 'noon 0' cannot be read"):
        load(drive("time", lambda t: f"noon {t}"))


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("t_ms", ["500000", "501000", "503000"]),
        ("sensor_timestamp_us", ["7000000", "8000000", "10000000"]),
        ("SampleTime", ["0", "1", "3"]),
        ("ms", ["0", "1000", "3000"]),
        ("hour,min,sec", ["23,59,59", "0,0,0", "0,0,2"]),
        ("year,month,day,hour,minute,second", ["2026,1,31,23,59,59", "2026,2,1,0,0,0", "2026,2,1,0,0,2.0"]),
    ],
)
def test_other_ways_to_give_the_time(header, cells):
    lines = [f"{time},{lat},{lng}" for time, (_, lat, lng) in zip(cells, WALK, strict=True)]
    assert table(load("\n".join([f"{header},lat,lng", *lines]))) == WALK


@pytest.mark.parametrize(("header", "cells"), [("wait_time", (5, 2, 9)), ("wind_ms", (1, 2, 3)), ("th", (1, 2, 3))])
def test_not_every_column_is_a_clock(header, cells):
    with pytest.raises(scproxy.InputError, match="no usable times"):
        load(f"{header},lat,lng\n" + "".join(f"{cell},1,2.{cell}\n" for cell in cells))


def in_zones(*clocks):
    return "time,lat,lon\n" + "".join(f"4 Apr 2027 {clock},{north(n)},11\n" for n, clock in enumerate(clocks))


@pytest.mark.parametrize(
    ("zone", "started"),
    [("IST", "12:00"), ("JST", "03:00"), ("ACST", "02:30"), ("GMT+0530 (IST)", "06:30"), ("GMT", "12:00")],
)
def test_only_an_unknown_zone_is_read_as_utc_and_that_is_said(zone, started):
    source = load(in_zones(f"12:00:00 {zone}", f"12:00:01 {zone}"))
    assert scproxy.info(source)["started"].startswith(f"2027-04-04T{started}")
    assert ("zone 'IST' is not known" in said(source)) if zone == "IST" else not source.notices


def test_a_change_of_zone_needs_both_offsets():
    assert times(load(in_zones("02:59:59 NZDT", "02:00:00 NZST"))) == [0, 1]
    with pytest.raises(scproxy.InputError, match=r"zone 'IST' is not known.*another zone"):
        load(in_zones("00:59:59 GMT", "02:00:00 IST"))
