"""Moving and rewriting a scenario, judged on the files that come of it."""

import json
import math
import random
from itertools import pairwise
from pathlib import Path

import pytest

from scproxy.errors import InputError
from scproxy.timeline.moving import moved
from tests import oracle
from tests.support import ROOT, played, run
from tests.timeline.scenarios import OUT, at, read, scenario, sent, sent_from_file, times_and_notes, written

EXAMPLES = [*sorted((ROOT / "scenarios").glob("*.json")), ROOT / "tests/released/0.1.0/scenario.json"]


def legs(document, times):
    """Metres and compass degrees from the position at each time to that at the next."""
    reading = oracle.Reading(document)
    places = [{key: reading.value(key, t) for key in ("lat", "lng")} for t in times]
    for a, b in pairwise(place for place in places if place["lat"] is not None):
        east = oracle.turn(a["lng"], b["lng"]) * math.cos(math.radians(a["lat"] + b["lat"]) / 2)
        yield oracle.metres(a, b), math.degrees(math.atan2(east, b["lat"] - a["lat"]))


def assert_same_legs(before, after):
    times = [keyframe["at_s"] for keyframe in before["timeline"]]
    for (old_m, old_deg), (new_m, new_deg) in zip(legs(before, times), legs(after, times), strict=True):
        rounding_m = 0.0016  # A file has eight decimals.
        assert new_m == pytest.approx(old_m, rel=0.001, abs=rounding_m)
        assert abs(oracle.turn(old_deg, new_deg)) < max(0.1, math.degrees(math.atan2(rounding_m, old_m)))


def played_alike(ours, theirs):
    """But for the decimals of a coordinate after the eighth."""

    def loosely(message):
        place = {key: pytest.approx(message[key], abs=1e-8) for key in ("lat", "lng") if message.get(key)}
        return message | place

    return ours == [(t, loosely(message)) for t, message in theirs]


def wandering(seed):
    generator = random.Random(seed)
    lat = 0.0
    lng = 0.0
    for t in range(60):
        yield at(t, round(lat, 6), round(lng, 6))
        reach = generator.choice([0, 1e-6, 1e-4, 1e-2, 0.3])
        lat += generator.uniform(-reach, reach)
        lng += generator.uniform(-reach, reach)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("place", [(70, 25), (-85.5, -0.25), (12.3456789, 100)])
def test_a_move_keeps_every_leg_and_keyframe(seed, place):
    before = written(scenario(*wandering(seed), duration=60))
    after = written(moved(scenario(*wandering(seed), duration=60), *place))
    assert (after["baseline"]["location"]["lat"], after["baseline"]["location"]["lng"]) == place
    assert [keyframe["at_s"] for keyframe in after["timeline"]] == list(range(60))
    assert_same_legs(before, after)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_a_rewritten_scenario_plays_the_same_and_a_moved_one_stays_short(path):
    text = path.read_text("utf-8")
    before = json.loads(text)
    timeline = read(path)
    written(timeline)
    assert played_alike(sent_from_file(), sent(timeline))

    after = written(moved(timeline, 70, 25))
    assert_same_legs(before, after)
    assert times_and_notes(after["timeline"]) == times_and_notes(before["timeline"])
    assert len(OUT.read_text("utf-8").splitlines()) == len(text.splitlines())
    assert len(OUT.read_text("utf-8")) < 1.05 * len(text)


@pytest.mark.parametrize(
    "keyframes",
    [
        [],
        [at(2.5, 1, 1), {"at_s": 4, "barometer": [1000], "note": "late"}],
        [at(0, 0, 0, bearing_deg=350), at(4, 1, 1, bearing_deg=10), at(6, 1, 1, bearing_deg=190)],
        [{"at_s": 0}, at(2.5, 1, 1) | {"note": "a"}, at(2.5, 5, 5) | {"note": "b"}, at(9, 6, 6)],
        [at(0, None, None), at(3, 1, 1), {"at_s": 4, "location": {"speed_mps": 2}}, at(6, None, None)],
        [at(0, 3, 3), at(5, 4, 4)],
    ],
    ids=["empty", "baseline", "north", "one time", "losses", "baseline elsewhere"],
)
def test_odd_keyframes_are_kept(keyframes):
    timeline = scenario(*keyframes, expect={"odd": [1, None]})
    document = written(timeline)
    assert times_and_notes(document["timeline"]) == times_and_notes(keyframes)
    assert document["baseline"]["location"]["lat"] == 0
    assert document["expect"] == {"odd": [1, None]}
    assert sent_from_file() == sent(timeline)


def test_a_crossing_of_the_antimeridian_gains_one_pair():
    route = [
        at(0, 0, 0, bearing_deg=350, satellites=4),
        at(7, 0.01, 0.03, bearing_deg=20, satellites=9),
        at(9, 0, 0.04),
    ]
    before = written(scenario(*route))
    after = written(moved(scenario(*route), -17, 179.99))
    assert [keyframe["at_s"] for keyframe in after["timeline"]] == [0, 2.231, 2.232, 7, 9]
    assert_same_legs(before, after)
    plain = oracle.Reading(after, inherit=False)
    assert all(abs(plain.value("lng", t)) > 179.9 for t in range(10))


def test_a_loop_stays_closed_and_the_baseline_moves_too():
    corners = [(0, 0), (0.01, 0), (0.01, 0.01), (0, 0.01), (0, 0)]
    keyframes = [at(t, lat, lng) for t, (lat, lng) in enumerate(corners)]
    timeline = moved(scenario(*keyframes, start=(-0.5, 0)), 70, 25)
    assert timeline.channels["location"].values[[0, -1], :2].tolist() == [[70, 25], [70, 25]]
    assert timeline.baseline == (69.5, 25)


@pytest.mark.parametrize(
    ("timeline", "place", "cause"),
    [
        (scenario(start=None, baseline={"barometer": [1]}), (0, 0), "needs a source with a fix"),
        (scenario(at(0, None, None)), (0, 0), "needs a source with a fix"),
        (scenario(at(0, 0, 0), at(5, 0.2, 0)), (89.9, 0), "too near a pole"),
        (scenario(at(0, 0, 0), at(5, 0, 0.001)), (-90, 0), "too near a pole"),
        (scenario(at(0, 0, 0), at(5, 0, 0.001)), (89.999, 0), "too near a pole"),
    ],
)
def test_what_cannot_be_moved(timeline, place, cause):
    with pytest.raises(InputError, match=cause):
        moved(timeline, *place)


def test_moving_and_joining_from_the_command_line():
    first = ROOT / "scenarios/jamming.json"
    second = ROOT / "scenarios/urban-canyon.json"
    run("convert", first, "-o", OUT, "--move-to", "70,25")
    before = json.loads(first.read_text())
    after = json.loads(OUT.read_text())
    assert len(after["timeline"]) == len(before["timeline"])
    assert_same_legs(before, after)

    run("convert", OUT, second, "-o", "both.json")
    commands = dict(played(Path("both.json")))
    assert commands[0]["lat"] == 70
    assert commands[110]["lat"] == 41.8782
    assert max(commands) == 182
