"""Moving and joining, judged on the scenario files that come of them."""

import json
import math
import random
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scproxy.errors import InputError
from scproxy.outputs.scenario_file import write_scenario
from scproxy.scenario.document import parse_scenario, read_scenario
from scproxy.sources.joining import joined
from scproxy.timeline.moving import moved
from scproxy.timeline.options import resolve_tolerances
from scproxy.timeline.ticks import tick_commands
from tests import oracle
from tests.support import ROOT, played, run

OUT = Path("out.json")
EXAMPLES = [*sorted((ROOT / "scenarios").glob("*.json")), ROOT / "tests/released/0.1.0/scenario.json"]


def at(t, lat, lng, **fields):
    return {"at_s": t, "location": {"lat": lat, "lng": lng, **fields}}


def scenario(*keyframes, duration=10, start=(0, 0), **head):
    baseline = {"location": {"lat": start[0], "lng": start[1], "accuracy_m": 5}} if start else {}
    document = {"duration_s": duration, "baseline": baseline | head.pop("baseline", {}), "timeline": keyframes}
    return read_scenario(document | head, "it")[0]


def written(timeline, tolerances=None):
    count, _ = write_scenario(timeline, OUT, tolerances, as_authored=True)
    document = json.loads(OUT.read_text("utf-8"))
    assert count == len(document["timeline"])
    return document


def sent(timeline):
    commands = tick_commands(timeline, 0, timeline.duration, timeline.channels)
    return [(command.t, json.loads(command.line)) for command in commands]


def sent_from_file():
    return sent(parse_scenario(OUT.read_bytes(), "it")[0])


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
    generator, lat, lng = random.Random(seed), 0.0, 0.0
    for t in range(60):
        yield at(t, round(lat, 6), round(lng, 6))
        reach = generator.choice([0, 1e-6, 1e-4, 1e-2, 0.3])
        lat, lng = lat + generator.uniform(-reach, reach), lng + generator.uniform(-reach, reach)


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
    before, timeline = json.loads(text), parse_scenario(path.read_bytes(), "it")[0]
    written(timeline)
    assert played_alike(sent_from_file(), sent(timeline))

    after = written(moved(timeline, 70, 25))
    assert_same_legs(before, after)
    outline = [[(frame["at_s"], frame.get("note")) for frame in each["timeline"]] for each in (before, after)]
    assert outline[0] == outline[1]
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
    assert [(frame["at_s"], frame.get("note")) for frame in document["timeline"]] == [
        (frame["at_s"], frame.get("note")) for frame in keyframes
    ]
    assert (document["baseline"]["location"]["lat"], document["expect"]) == (0, {"odd": [1, None]})
    assert sent_from_file() == sent(timeline)


def test_a_crossing_of_the_antimeridian_gains_one_pair():
    route = [
        at(0, 0, 0, bearing_deg=350, satellites=4),
        at(7, 0.01, 0.03, bearing_deg=20, satellites=9),
        at(9, 0, 0.04),
    ]
    before, after = written(scenario(*route)), written(moved(scenario(*route), -17, 179.99))
    assert [keyframe["at_s"] for keyframe in after["timeline"]] == [0, 2.231, 2.232, 7, 9]
    assert_same_legs(before, after)
    plain = oracle.Reading(after, inherit=False)
    assert all(abs(plain.value("lng", t)) > 179.9 for t in range(10))


def test_a_loop_stays_closed_and_the_baseline_moves_too():
    corners = [(0, 0), (0.01, 0), (0.01, 0.01), (0, 0.01), (0, 0)]
    timeline = moved(scenario(*(at(t, *corner) for t, corner in enumerate(corners)), start=(-0.5, 0)), 70, 25)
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


@pytest.mark.parametrize("tolerances", [None, resolve_tolerances()], ids=["kept", "compacted"])
@pytest.mark.parametrize("length", [4, 4.0005, 4.3])
def test_a_join_is_a_step_also_after_a_glide(length, tolerances):
    first = scenario(at(0, 0, 0), at(length, 0.001, 0) | {"note": "end"}, duration=length, name="A", tags=["a"])
    second = scenario(at(2, 50, 50) | {"note": "on"}, start=(40, 40), duration=3, name="B", tags=["b", "a"])
    timeline, offsets = joined([first, second])
    document = written(timeline, tolerances)
    assert (offsets, document["duration_s"]) == ([0, length], length + 3)
    assert (document["name"], document["tags"]) == ("A + B", ["a", "b"])
    notes = {frame["note"]: frame["at_s"] for frame in document["timeline"] if "note" in frame}
    assert notes == pytest.approx({"end": length - 0.002, "on": length + 2})
    assert all(a["at_s"] < b["at_s"] for a, b in pairwise(document["timeline"]))
    lats = {t: message["lat"] for t, message in sent_from_file()}
    assert (lats[length], lats[round(length + 2, 6)]) == (40, 50)
    assert all(lat <= 0.001 if t < length else lat in (40, 50) for t, lat in lats.items())


def test_channels_ticks_and_losses_across_seams():
    parts = [
        scenario(at(0, 0, 0, speed_mps=3), at(2, None, None), duration=2),
        scenario(start=None, baseline={"barometer": [1000], "update_intervals_ms": {"sensors": 1000}}, duration=2),
        scenario(start=(5, 5), baseline={"update_intervals_ms": {"location": 500}}, duration=0),
        scenario(start=(6, 6), duration=1),
    ]
    timeline, offsets = joined(parts)
    assert offsets == [0, 2, 4, 4.5]
    written(timeline)
    commands = sent_from_file()
    assert commands == sent(timeline)
    fixes = [(t, message["lat"], message.get("speed_mps")) for t, message in commands if "lat" in message]
    assert fixes[3:] == [(1.5, 0, 3), (1.998, None, None), (4, 5, None), (4.5, 6, None), (5, 6, None), (5.5, 6, None)]
    assert [t for t, message in commands if "values" in message] == [2, 3, 4, 5, 5.5]


def hand_written(generator):
    """Partial keyframes, losses, fields and channels that come and go, and times that coincide or nearly do."""
    keyframes, t = [], 0
    for _ in range(generator.randrange(7)):
        t = round(t + generator.choice([0, 0.0005, 0.001, 0.7, 1, 2]), 6)
        place = {"lat": generator.randrange(9) / 100, "lng": generator.randrange(9) / 100}
        choices = [place, place, {"lat": None}, {"speed_mps": generator.choice([None, 1, 5])}, {"satellites": 7}, {}]
        keyframes.append({"at_s": t, "location": generator.choice(choices)})
        if generator.random() < 0.3:
            keyframes[-1] |= {"gyroscope": [0, generator.randrange(3), 0], "note": f"100% at {t}"}
    ticks = {"update_intervals_ms": {"sensors": 250}}
    return scenario(*keyframes, duration=t + generator.choice([0, 1]), baseline=ticks)


@settings(max_examples=40)
@given(st.integers(0, 10**9))
def test_any_scenario_is_rewritten_to_play_the_same_and_can_be_moved_and_joined(seed):
    parts = [hand_written(random.Random(seed + n)) for n in range(3)]
    written(parts[0])
    assert sent_from_file() == sent(parts[0])

    timeline, _ = joined(parts)
    for tolerances in (None, resolve_tolerances(), resolve_tolerances({"all": 0})):
        edited = timeline if timeline.channels["location"].lost.all() else moved(timeline, 60, 179.95)
        document = written(edited, tolerances)  # Which checks the bound.
        notes = "; ".join(frame["note"] for frame in document["timeline"] if "note" in frame)
        assert notes == "; ".join(note.text for part in parts for note in part.notes)


def test_moving_and_joining_from_the_command_line():
    first, second = ROOT / "scenarios/jamming.json", ROOT / "scenarios/urban-canyon.json"
    run("convert", first, "-o", OUT, "--move-to", "70,25")
    before, after = (json.loads(path.read_text()) for path in (first, OUT))
    assert len(after["timeline"]) == len(before["timeline"])
    assert_same_legs(before, after)

    run("convert", OUT, second, "-o", "both.json")
    commands = dict(played(Path("both.json")))
    assert (commands[0]["lat"], commands[110]["lat"], max(commands)) == (70, 41.8782, 182)


def test_one_part_stays_as_it_is():
    part = scenario(at(10, 1, 1))
    timeline, offsets = joined([part])
    assert offsets == [0]
    np.testing.assert_array_equal(timeline.channels["location"].t, part.channels["location"].t)


def test_expectations_are_merged_unless_they_disagree():
    parts = [scenario(expect={"a": 1}), scenario(), scenario(expect={"a": 1, "b": 2})]
    assert joined(parts)[0].expect == {"a": 1, "b": 2}
    with pytest.raises(InputError, match=r"cannot be joined: they give expect\.b different values"):
        joined([*parts, scenario(expect={"b": 3})])
    with pytest.raises(InputError, match="cannot be joined: together they last 40,000,000 s"):
        joined([scenario(duration=2e7)] * 2)
