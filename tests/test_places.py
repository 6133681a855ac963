"""Places as people type and paste them, wherever one is asked for."""

import pytest

import scproxy
from scproxy.places import parse_place
from scproxy.routes.actions import parse_action

MUNICH = (48.1375, 11.575)
SANTIAGO = (-33.45, -70.6625)
SPELLINGS = {
    "48.1375,11.575": MUNICH,
    "48.1375, 11.575": MUNICH,
    "48.1375 11.575": MUNICH,
    "48.1375\t\xa011.575": MUNICH,
    "\ufeff48.1375; 11.575\u200e": MUNICH,
    "(48.1375, 11.575)": MUNICH,
    "geo:48.1375,11.575": MUNICH,
    "geo:48.1375,11.575?z=15": MUNICH,
    "geo:48.1375,11.575;u=35": MUNICH,
    "48,1375, 11,575": MUNICH,
    "48.1375° N, 11.575° E": MUNICH,
    "48,1375° N, 11,575° E": MUNICH,
    "48.1375n11.575e": MUNICH,
    "11.575°E 48.1375°N": MUNICH,
    "N48.1375 E11.575": MUNICH,
    "48°08'15.0\"N 11°34'30.0\"E": MUNICH,
    "48° 8\u2032 15\u2033 N, 11° 34\u2032 30\u2033 E": MUNICH,
    "48°08\u201915,0\u201dN 11°34'30''E": MUNICH,
    "48°08'15\" 11°34'30\"": MUNICH,
    "48 08 15 N 11 34 30 E": MUNICH,
    "48:08:15N 11:34:30E": MUNICH,
    "N 48° 08.250 E 011° 34.500": MUNICH,
    "48°08.25'N 11°34.5'E": MUNICH,
    "\u201333.45, \u201370.6625": SANTIAGO,
    "-33.45 −70.6625": SANTIAGO,
    "33°27'S 70°39'45\"W": SANTIAGO,
    "-33°27', -70°39'45\"": SANTIAGO,
    "S 33.45 W 70.6625": SANTIAGO,
    "0°30'S 0°15'W": (-0.5, -0.25),
    "1e-05,.5": (0.00001, 0.5),
}


@pytest.mark.parametrize(("text", "place"), SPELLINGS.items(), ids=range(len(SPELLINGS)))
def test_a_place_means_the_same_everywhere(text, place):
    found = parse_place(text)
    assert found == pytest.approx(place, abs=1e-9)
    assert parse_action(f"goto {text}").places == (found,)

    travel = parse_action(f"travel {text} {text} 36 km/h")
    assert travel.places == (found, found)
    assert travel.amount == 10

    moved = scproxy.route("goto 1,2", move_to=text)
    assert moved.timeline.first_fix == pytest.approx(place)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("48", "not LAT,LNG"),
        ("48,12 49,12", "not LAT,LNG"),
        ("48,12, 49,12", "not LAT,LNG"),
        ("48.1 N 11.5 N", "not LAT,LNG"),
        ("48.1° N, 11.5° O", "not LAT,LNG"),  # East in German, and west in French.
        ("[11.5, 48.1]", "not LAT,LNG"),
        ("nan,0", "not LAT,LNG"),
        ("48°61'N 11°E", "under 60"),
        ("151.2 -33.9", "latitude comes first"),
        ("48°N 181°E", "longitude must be"),
    ],
)
def test_what_is_no_place_is_refused(text, problem):
    with pytest.raises(scproxy.InputError, match=problem):
        parse_place(text)


@pytest.mark.parametrize(
    ("text", "places", "pace"),
    [
        ("48,12 49,12", [(48, 12), (49, 12)], 1.4),
        ("48,123 49,123", [(48, 123), (49, 123)], 1.4),
        ("48,12 E 49 N 12", [(48, 12), (49, 12)], 1.4),
        ("48,12 7,5", [(48, 12), (7, 5)], 1.4),
        ("48,12 7,5m/s", [(48, 12)], 7.5),
        ("48 12 7,2 km/h", [(48, 12)], 2),
        ("48 12 100 m@0 5 m/s", [(48, 12), 100], 5),
    ],
)
def test_a_comma_parts_coordinates_except_in_a_pace(text, places, pace):
    travel = parse_action(f"travel {text}")
    assert list(travel.places) == places
    assert travel.amount == pytest.approx(pace)


def test_a_pace_whose_comma_may_group_thousands_is_refused():
    with pytest.raises(scproxy.InputError, match="not a speed"):
        parse_action("travel 48,12 1,000km/h")


def test_a_line_may_end_in_a_comment_but_a_note_keeps_its_text():
    lines = ["goto 1,2 # home", "travel 50m@0 5m/s  # to 48,11", "halt#here", "note door #2", "wait 5 # rest"]
    timeline = scproxy.route("\n".join(lines)).timeline
    assert timeline.duration == 15
    assert timeline.notes == [(10, "door #2")]
