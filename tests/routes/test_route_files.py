"""Routes that are written by hand."""

import gzip
from pathlib import Path

import numpy as np
import pytest

import scproxy
from scproxy import route
from tests.routes.measuring import Fixes, vectors
from tests.support import LOSS, ROOT, played, run

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ERRAND = """
# There and back.
goto 48,11
travel 100m@0 50m@90 36km/h
note at the door
wait 1m
lose
travel 25m@270 10m/s
accuracy 30
recover
wait 1.5
"""


def written(text, name="test.route"):
    Path(name).write_text(text)
    return name


def brief(text):
    """What a route sends: a time with a place, a speed and a bearing, or with None for a loss."""
    sent = []
    for t, fix in played(written(text)):
        if fix == LOSS:
            sent.append((t, None))
        else:
            sent.append((t, *(round(fix[key], 5) for key in ("lat", "lng", "speed_mps", "bearing_deg"))))
    return sent


def test_each_action_waits_for_the_one_before():
    sent = dict(played(written(ERRAND)))
    assert list(sent) == [*range(76), 77.5, 78, 79]
    motion = {t: (sent[t]["speed_mps"], sent[t]["bearing_deg"]) for t in (0, 9, 11, 15, 74, 78)}
    assert motion == {0: (10, 0), 9: (10, 0), 11: (10, 90), 15: (0, 90), 74: (0, 90), 78: (0, 270)}
    assert sent[74]["accuracy_m"] == 5
    assert sent[75] == LOSS
    assert sent[77.5]["accuracy_m"] == 30
    assert route(ERRAND).timeline.notes == [(15, "at the door")]
    assert scproxy.diff(route(ERRAND), "test.route").same


def test_an_arrival_between_ticks_has_a_fix_of_its_own():
    fixes = Fixes(written("goto 1,2\ntravel 1.0001,2\nwait 2"))
    assert fixes.t.tolist() == [*range(8), 7.943, 8, 9, 9.943]
    assert fixes.places[8] == (1.0001, 2)
    assert fixes.speeds[7:9].tolist() == [1.4, 0]


def test_nothing_hides_a_place_that_was_reached():
    assert brief("goto 1,2\nnote here\ngoto 3,4\ngoto 5,6") == [(0, 1, 2, 0, 0), (1, 3, 4, 0, 0), (2, 5, 6, 0, 0)]
    assert brief("goto 1,2\ntravel 10m@0 10m/s\ngoto 3,4")[1:] == [(1, 1.00009, 2, 0, 0), (1.002, 3, 4, 0, 0)]
    assert brief("goto 1,2\nlose\nwait 5") == [(0, 1, 2, 0, 0), (0.002, None)]
    assert brief("lose\ngoto 1,2\nwait 5\nrecover") == [(0, None), (5, 1, 2, 0, 0)]


@pytest.mark.parametrize("arrival", ["", "travel 15m@0 10m/s\n"])
def test_a_note_keeps_its_side_of_a_loss(arrival):
    source = route(f"goto 1,2\n{arrival}note before\nlose\nnote in tunnel\nwait 5")
    sent = dict(played(source))
    before, in_tunnel = source.timeline.notes
    assert sent[before.t] != LOSS
    assert sent[in_tunnel.t] == LOSS


@pytest.mark.parametrize("smooth", [False, True])
def test_a_route_is_the_same_as_what_it_plays(smooth):
    text = "goto 1,2\ntravel 25m@0 10m/s\nlose\nwait 2\nrecover\ntravel 9m@9\naccuracy 40\nwait 0.3\ngoto 5m@0\nwait 2"
    played(written(text), smooth=smooth)
    assert scproxy.diff(route(text, smooth=smooth), "played.jsonl").same


def test_in_a_scenario_a_goto_is_a_step_and_the_file_is_short():
    scproxy.convert(route("goto 48,11\ntravel 1km@45 50km/h\nwait 1h\ngoto 48,11\nwait 5"), "trip.json")
    assert len(Path("trip.json").read_text().splitlines()) < 30
    assert scproxy.validate("trip.json").warnings == []
    assert {round(fix["lat"], 4) for t, fix in played("trip.json") if t > 73} == {48.0064, 48}


@pytest.mark.parametrize(
    "place",
    ["-33.85,151.2", "−33.85, 151.2", "-33.85 151.2", "33.85° S, 151.2° E", "33.85s 151.2e"],
)
def test_a_place_as_people_write_it(place):
    assert route(f"GoTo\t{place}").timeline.first_fix == (-33.85, 151.2)


def test_places_with_spaces_in_a_travel():
    timeline = route("goto 0,0\ntravel 0.001° N, 0° E  0.001, 0.001  1.5 km @ -90  3.6 km/h").timeline
    assert timeline.duration == pytest.approx(2 * 111.195 + 1500, abs=0.01)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it(encoding):
    Path("errand.txt").write_bytes(ERRAND.replace("\n", " \r\n").encode(encoding))
    Path("errand.route.gz").write_bytes(gzip.compress(ERRAND.encode(encoding)))
    expected = played(written(ERRAND))
    assert played("errand.txt") == expected
    assert played("errand.route.gz") == expected


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("travle 1,2", "did you mean 'travel'"),
        ("travel 1,2 50", "a speed with its unit"),
        ("travel 1,2 0km/h", "a speed with its unit"),
        ("travel 50km/h", "not a place"),
        ("travel 1,2 50km/h 3,4", "the speed comes last"),
        ("travel 300@90", "300m@90"),
        ("travel 3m@400", "up to 360"),
        ("goto 151.2,-33.9", "latitude comes first"),
        ("goto 48,1 11,5", "decimals have a point"),
        ("wait", "wait needs TIME"),
        ("wait -1", "not a time"),
        ("lose 5s", "lose takes nothing"),
        ("undo", "unknown action"),
    ],
)
def test_a_mistake_is_named_with_its_line(line, problem):
    with pytest.raises(scproxy.InputError, match=f"line 3: .*{problem}"):
        route(f"goto 1,2\n\n{line}")


def test_validate_lists_every_mistake_once():
    done = run("validate", written("# Late\ntravel 1,2\ntravel 3,4\nwait soon"), code=1)
    assert [line.split(": ")[2] for line in done.stdout.splitlines()] == ["line 2", "line 4"]
    assert "begin with goto" in done.stdout
    assert "begin with goto" in scproxy.validate(written("# Nothing yet")).errors[0]


@pytest.mark.parametrize("example", sorted((ROOT / "scenarios").glob("*.route")), ids=lambda path: path.stem)
def test_the_examples_are_valid_and_leave_lint_quiet(example):
    validation = scproxy.validate(example)
    assert validation.kind == "route"
    assert validation.errors == []
    for smooth in (False, True):
        played(example, smooth=smooth, derive_sensors=True)
        assert scproxy.lint("played.jsonl") == []
        played(example, smooth=smooth, reverse=True)
        assert scproxy.lint("played.jsonl") == []


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize(
    ("places", "metres"),
    [("0,179.999 0,-179.999", 222.39), ("89.999,0 89.999,180", 222.39), ("-90,0 -89.999,77", 111.2), ("1,2 1,2", 0)],
    ids=["antimeridian", "over a pole", "from a pole", "no length"],
)
def test_the_short_way_at_a_steady_pace(places, metres, smooth):
    start, end = places.split()
    fixes = Fixes(written(f"goto {start}\ntravel {start} {end} {end} 10m/s"), smooth=smooth)
    assert fixes.metres == pytest.approx(metres, abs=0.01)
    assert np.linalg.norm(fixes.points[-1] - vectors([end.split(",")])) < 0.01
    if not smooth:
        assert fixes.t[-1] == pytest.approx(metres / 10, abs=0.002)


def test_a_long_leg_follows_the_great_circle():
    fixes = Fixes(written("goto 60,0\ntravel 60,10 1000m/s"))
    assert (fixes.bearings[0], fixes.bearings[-1]) == pytest.approx((85.67, 94.33), abs=0.01)
    assert max(fixes.places)[0] == pytest.approx(60.0944, abs=0.0001)


def test_the_reading_options_act_on_a_route():
    fixes = Fixes(written(ERRAND), ground_speed="5m/s", move_to="10,20", end=30)
    assert fixes.places[0] == (10, 20)
    assert fixes.speeds.max() == 5
    assert fixes.metres == pytest.approx(150, abs=0.1)


@pytest.mark.parametrize("option", ["--column=lat=2", "--where=trip=7"])
def test_the_options_for_tables_are_refused_unless_a_table_is_read_too(option):
    assert "are for tables" in run("info", written(ERRAND), option, code=2).stderr
    written("time,lat,lng,trip\n0,48,11,7\n9,48.001,11,7\n", "table.csv")
    run("diff", "test.route", "table.csv", option, code=1)


@pytest.mark.parametrize(("line", "times"), [("travel 0,90", 1), ("wait 999h", 1), ("halt", 1_000_001)])
def test_a_route_past_a_limit_is_refused(line, times):
    with pytest.raises(scproxy.InputError, match="limit"):
        route("goto 0,0" + f"\n{line}" * times)
