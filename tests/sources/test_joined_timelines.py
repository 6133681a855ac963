"""Joining, judged on the scenario files that come of it."""

import random
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scproxy.errors import InputError
from scproxy.sources.joining import joined
from scproxy.timeline.moving import moved
from scproxy.timeline.options import resolve_tolerances
from tests.timeline.scenarios import at, scenario, sent, sent_from_file, written


@pytest.mark.parametrize("tolerances", [None, resolve_tolerances()], ids=["kept", "compacted"])
@pytest.mark.parametrize("length", [4, 4.0005, 4.3])
def test_a_join_is_a_step_also_after_a_glide(length, tolerances):
    first = scenario(at(0, 0, 0), at(length, 0.001, 0) | {"note": "end"}, duration=length, name="A", tags=["a"])
    second = scenario(at(2, 50, 50) | {"note": "on"}, start=(40, 40), duration=3, name="B", tags=["b", "a"])

    timeline, offsets = joined([first, second])
    document = written(timeline, tolerances)

    assert offsets == [0, length]
    assert document["duration_s"] == length + 3
    assert document["name"] == "A + B"
    assert document["tags"] == ["a", "b"]
    notes = {frame["note"]: frame["at_s"] for frame in document["timeline"] if "note" in frame}
    assert notes == pytest.approx({"end": length - 0.002, "on": length + 2})
    assert all(a["at_s"] < b["at_s"] for a, b in pairwise(document["timeline"]))

    lats = {t: message["lat"] for t, message in sent_from_file()}
    assert lats[length] == 40
    assert lats[round(length + 2, 6)] == 50
    assert all(lat <= 0.001 for t, lat in lats.items() if t < length)
    assert all(lat in (40, 50) for t, lat in lats.items() if t >= length)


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
    keyframes = []
    t = 0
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


def test_one_part_stays_as_it_is():
    part = scenario(at(10, 1, 1))
    timeline, offsets = joined([part])
    assert offsets == [0]
    np.testing.assert_array_equal(timeline.channels["location"].t, part.channels["location"].t)


def test_expectations_are_merged_unless_they_disagree():
    parts = [scenario(expect={"a": 1}), scenario(), scenario(expect={"a": 1, "b": 2})]
    timeline, _ = joined(parts)
    assert timeline.expect == {"a": 1, "b": 2}
    with pytest.raises(InputError, match=r"cannot be joined: they give expect\.b different values"):
        joined([*parts, scenario(expect={"b": 3})])
    with pytest.raises(InputError, match="cannot be joined: together they last 40,000,000 s"):
        joined([scenario(duration=2e7)] * 2)
