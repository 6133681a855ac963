"""Coordinates in a note or a description."""

import pytest

from scproxy.timeline.told_places import without_coordinates

DEGREES = frozenset([0, 1, 11, 48, 51])


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("home at 51.5074,-0.1278", "home at …"),
        ("lat=48.137 lng=-11.575.", "lat=… lng=…."),
        ("near 48.13, 11.57", "near …"),
        ("48,1374; 11,5755", "…; …"),
        ("48°08'14.6\"N 11°34.53'E", "…N …E"),
    ],
)
def test_coordinates_are_taken_out(text, left):
    assert without_coordinates(text, DEGREES) == left


@pytest.mark.parametrize(
    "text", ["paid 11.50", "after 1.250 s", "at 12.702", "at 0.0005", "1:01.500", "1,000 steps", "turn 48°", "v2.1.345"]
)
def test_other_numbers_stay(text):
    assert without_coordinates(text, DEGREES) == text
