"""Times and speeds as people type them."""

import pytest

from scproxy.errors import InputError
from scproxy.units import parse_ground_speed, parse_speed, parse_time


@pytest.mark.parametrize(
    ("text", "seconds"),
    {"90": 90, "90s": 90, "1.5m": 90, "250ms": 0.25, "1:30": 90, "1:02:03.5": 3723.5, "0": 0}.items(),
)
def test_times(text, seconds):
    assert parse_time(text) == seconds


def test_speeds():
    assert [parse_speed(text) for text in ("10", "10X", "0.5")] == [10, 10, 0.5]
    assert parse_ground_speed("36 km/h") == pytest.approx(10)


@pytest.mark.parametrize(
    ("parser", "text"),
    [
        (parse_time, "-1"),
        (parse_time, "nan"),
        (parse_time, "1:75"),
        (parse_speed, "0"),
        (parse_ground_speed, "50"),
    ],
)
def test_bad_quantities_are_named(parser, text):
    with pytest.raises(InputError, match=f"'{text}' is not"):
        parser(text)
