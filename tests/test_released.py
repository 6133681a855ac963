"""Files that a release wrote play as they did then, with the same values for the same seed."""

import json
import sys

import pytest

import scproxy
from tests.support import ROOT, played

RELEASED = ROOT / "tests/released"
PLAYED = sorted(RELEASED.glob("*/played/*"))


def nearly(message):
    numbers = {key: value for key, value in message.items() if isinstance(value, float | list)}
    return message | {key: pytest.approx(value, rel=1e-12) for key, value in numbers.items()}


@pytest.mark.parametrize("expected", PLAYED, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_it_plays_the_same(expected):
    release = expected.parent.parent
    faults = None
    if expected.stem.endswith(".faulted"):
        faults = scproxy.Faults(plan=release / "plan.yaml", noise=3, drop=0.1, seed=7)
    commands = [tuple(json.loads(line)) for line in expected.read_text().splitlines()]
    actual = played(release / expected.stem.removesuffix(".faulted"), faults)
    if faults and sys.platform != "linux":
        # The files were written on Linux, and each system's sine and logarithm round their last bit in their own way.
        commands = [(t, nearly(message)) for t, message in commands]
    assert actual == commands


def test_the_recording_opens_whole():
    summary = scproxy.info(RELEASED / "0.1.0/recording.jsonl")
    assert summary["complete"]
    assert summary["notes"] == 1
    assert summary["refused"] == 1
    assert summary["faults"]["dropped"] == 11


def test_a_jump_of_a_few_metres_stays_a_step():
    scproxy.convert(RELEASED / "0.2.0/by-hand.jsonl", "scenario.json")
    track = scproxy.load("scenario.json").timeline.channels["location"]
    arrival = (track.values[:, 0] > 48.1361).argmax()
    assert track.t[arrival] - track.t[arrival - 1] == pytest.approx(0.001)


def test_the_recording_of_a_replay_opens_whole():
    summary = scproxy.info(RELEASED / "0.3.0/replayed.jsonl")
    assert summary["complete"]
    assert summary["connections"] == 2
    assert summary["notes"] == 1
    assert summary["losses"] == 2


def test_a_capture_with_both_sides_opens_whole():
    capture = RELEASED / "0.4.0/capture.jsonl"
    summary = scproxy.info(capture)
    assert summary["complete"]
    assert summary["notes"] == 1
    assert summary["refused_by_faults"] == 3
    assert len(played(capture, original=True)) == summary["commands"] == 32
