"""Several trips or devices in one table."""

import pytest

import scproxy
from scproxy.shell_words import quoted
from tests.traces.reading import first, load, said, table, times
from tests.traces.samples import north, rows


@pytest.mark.parametrize("column", ["device_id", "Vehicle", "colour"])
def test_devices_that_overlap_need_where(column):
    text = f"{column},time,lat,lon\n" + rows("red,{t},{lat},11\nblue,{t}.5,{lat},12")
    choice = quoted(f"{column}=red")
    with pytest.raises(scproxy.InputError, match=f"'{column}' tells apart .*red, blue.*--where {choice}"):
        load(text)
    source = load(text, where={column.upper(): "Blue"})
    assert len(table(source)) == 12
    assert first(source)[:2] == [48, 12]
    assert source.notices == []
    with pytest.raises(scproxy.InputError, match=r"no row has 'green'.*only red, blue"):
        load(text, where={column: "green"})
    with pytest.raises(scproxy.InputError, match="no header 'owner'"):
        load(text, where={"owner": "red"})


def test_phones_that_take_turns_need_where_too():
    with pytest.raises(scproxy.InputError, match=f"--where {quoted('phone=a')}"):
        load("phone,time,acc_x,acc_y,acc_z\n" + rows("a,{t},0,0,9.8\nb,{t},0,1,9.8"))


def test_a_column_that_changes_along_one_track_is_no_device():
    text = "activity,time,lat,lon\n" + "".join(
        f"{'walk' if t % 3 else 'run'},{t},{north(3 * t)},11\n" for t in range(30)
    )
    assert len(table(load(text))) == 30


@pytest.mark.parametrize(("header", "length"), [("trip,time,lat,lon", 2), ("leg,time,lat,lon", 5)])
def test_trips_are_put_in_order(header, length):
    lines = [header]
    for trip in (0, 4, 1, 3, 2):
        lines += [f"{trip},{trip * length + second},{48 + trip % 2},11" for second in range(length)]
    source = load("\n".join(lines) + "\n")
    assert times(source) == list(range(5 * length))
    assert "put in order" in said(source)
