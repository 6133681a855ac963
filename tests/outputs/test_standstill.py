"""What `convert` makes of a recording's silences and of its unanswered commands."""

import json
from pathlib import Path

import pytest

import scproxy
from tests.support import LOSS, OK, delivered, encode, fix, played, run, write_recording, write_scenario

RECORDING = Path("run.jsonl")
SCENARIO = Path("run.json")
METRE = 1 / 111_195


def write_pausing_run(end=None):
    """At 12 m/s, with a pause from 10 s to 53 s."""
    times = [*range(11), *range(53, 63)]
    fixes = [(t, fix(round(48 + 12 * n * METRE, 7), speed_mps=12, bearing_deg=0)) for n, t in enumerate(times)]
    return write_recording(RECORDING, fixes, end)


def assert_standing_in_the_pause(commands):
    speeds = {t: message["speed_mps"] for t, message in commands}
    assert {speed for t, speed in speeds.items() if 10 < t < 53} == {0}
    assert speeds[10] == speeds[53] == 12


def test_a_scenario_has_no_speed_in_a_pause_and_says_that_it_filled_it():
    done = run("convert", write_pausing_run(), "-o", SCENARIO, "--json")
    assert "fills 1 silence with the last values, the longest 43 s from 10 s" in done.stderr
    assert "the recording itself replays them" in done.stderr
    assert json.loads(done.stdout)["samples"] == 21

    commands = played(SCENARIO)
    assert [t for t, _ in commands] == list(range(63))
    assert_standing_in_the_pause(commands)
    assert commands[10] == played(RECORDING)[10]
    assert scproxy.diff(RECORDING, SCENARIO).same
    assert [finding.rule for finding in scproxy.lint("played.jsonl")] == []


def test_every_way_of_filling_a_pause_has_no_speed():
    write_pausing_run()
    scproxy.replay(RECORDING, to="sim", speed=500, rate=1000, output="rate.jsonl")
    assert_standing_in_the_pause(delivered(Path("rate.jsonl")))
    assert_standing_in_the_pause(delivered(scproxy.convert(RECORDING, "only.jsonl", only="location").output))
    assert_standing_in_the_pause(played(scproxy.mutate(RECORDING, "noisy.json", scproxy.Faults(noise=1)).output))
    joined = scproxy.convert([RECORDING, write_scenario(Path("other.json"))], "joined.json")
    assert joined.silences == 1
    assert_standing_in_the_pause(played(joined.output, end=60))


def test_a_part_that_begins_in_a_pause_and_the_time_after_the_last_fix_have_no_speed():
    written = scproxy.convert(scproxy.load(write_pausing_run(end=80), start=30), SCENARIO)
    assert written.longest_silence_s == 23
    speeds = [message["speed_mps"] for _, message in played(SCENARIO)]
    assert speeds == [0] * 23 + [12] * 10 + [0] * 18


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_an_output_that_can_be_silent_makes_up_nothing(suffix):
    written = scproxy.convert(write_pausing_run(), f"out{suffix}")
    assert written.silences == 0
    assert written.samples == 21


def test_a_loss_is_no_silence():
    write_recording(RECORDING, [*((t, fix()) for t in range(9)), (9, LOSS), (60, fix())])
    assert scproxy.convert(RECORDING, SCENARIO).silences == 0


@pytest.mark.parametrize("suffix", [".json", ".jsonl", ".route", ".gpx"])
def test_unanswered_commands_are_kept_and_counted(suffix, caplog):
    events = []
    for t in range(10):
        events.append({"t": t, "conn": 1, "kind": "command", "msg": fix(48 + t / 1e4)})
        if t < 7:
            events.append({"t": t, "conn": 1, "kind": "response", "msg": OK})
    RECORDING.write_bytes(encode({"scproxy": 1}, *events, {"t": 9, "kind": "end"}))
    written = scproxy.convert(RECORDING, f"out{suffix}")
    assert written.samples == 10
    assert written.unanswered == 3
    assert "keeps 3 unanswered commands" in caplog.text
    assert scproxy.convert(scproxy.load(RECORDING, end=7), f"part{suffix}").unanswered == 1
    assert scproxy.convert(scproxy.load(RECORDING, cut="6.5..7.5"), f"cut{suffix}").unanswered == 2
    assert scproxy.convert([RECORDING, RECORDING], f"twice{suffix}").unanswered == 6
