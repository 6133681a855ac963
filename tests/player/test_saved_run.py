"""The recording that `-o` writes."""

import json
import sys
from pathlib import Path

import pytest

import scproxy
from scproxy.recording.reader import Recording
from scproxy.recording.tally import tally_recording
from tests import agents
from tests.player.helpers import SOURCE, climbing, lines_of, saved, slow_climb, target
from tests.support import delivered, plan, played, read_events, run


def test_the_saved_run_equals_its_source_and_plays_again():
    source = saved(slow_climb(20, barometer=[1000]))
    run("replay", source, "--to", "sim", "--speed", "max", "-o", "plain.jsonl")
    assert scproxy.diff(source, "plain.jsonl").same
    with agents.spy() as (port, first):
        faults = scproxy.Faults(noise=5, drop=0.3, seed=1)
        with scproxy.Replay(source, to=port, speed="max", faults=faults, loop=2, output="faulted.jsonl") as replay:
            replay.play_until(8)
            replay.seek(3)
            replay.finish()
    with agents.spy() as (port, second):
        scproxy.replay("faulted.jsonl", to=port, speed="max")
    assert second == first
    moves = [(line["t"], line["cause"], line["to"]) for line in lines_of("faulted.jsonl") if line["kind"] == "seek"]
    assert moves == [(0, "source", 0), (8, "seek", 3), (25.000001, "pass", 0)]


@pytest.mark.parametrize("speed", ["max", 100])
def test_a_delayed_command_is_saved_with_both_its_times_as_mutate_writes_it(speed):
    faults = plan({"delay": {"latency": 2.5, "jitter": 1}}, {"drop": {"probability": 0.3}}, start=2)
    assert scproxy.replay(climbing(20), to="sim", speed=speed, faults=faults, output="run.jsonl").ok
    commands = read_events(Path("run.jsonl"), "command")
    assert [line.get("asked_t", line["t"]) for line in commands] == list(range(21))
    assert delivered(Path("run.jsonl")) == played(SOURCE, faults)


def test_a_crash_is_at_the_first_command_that_was_left_unanswered():
    with target("dies", at=9) as dying:
        done = run("replay", climbing(70), "--to", dying.port, "--speed", "max", "-o", "run.jsonl", code=3)
    assert "9 accepted, 62 unanswered" in done.stdout
    assert "from 9 s on" in done.stderr
    [close] = read_events(Path("run.jsonl"), "close")
    assert close["t"] == 9


def test_the_replies_that_follow_a_crash_are_not_taken_for_those_of_unanswered_commands():
    faults = scproxy.Faults(drop=0.3, noise=5, seed=1)
    with target("returns", at=9) as returning:  # In time to be given its true value.
        result = scproxy.replay(climbing(70), to=returning.port, speed="max", faults=faults, output="run.jsonl")
    tally = tally_recording(Recording(Path("run.jsonl")))
    assert tally.accepted == result.commands_accepted == 9
    assert tally.unanswered == result.commands_unanswered > 0
    assert tally.skipped == result.commands_skipped > 0
    assert read_events(Path("run.jsonl"), "command")[-1]["restores"]


def test_an_outage_has_its_length_by_the_wall_clock_and_its_end():
    with target("returns", at=4) as returning:
        result = scproxy.replay(climbing(9), to=returning.port, speed="max", reconnect=True, output="run.jsonl")
    [outage] = result.outages
    [event] = read_events(Path("run.jsonl"), "outage")
    assert outage["t"] == event["t"] == 4
    assert outage["seconds"] == event["seconds"] > 0.1  # The wait before the next try.
    assert outage["returned"]
    assert event["state"] == "back"


@pytest.mark.parametrize("first", ["dropped", "delayed", "never in the source"])
def test_a_silence_at_the_start_is_kept(first):
    faults = plan({"delay": {"latency": 4}} if first == "delayed" else {"drop": {"probability": 1}}, duration=3.5)
    expected = played(climbing(9), faults)
    if first == "never in the source":
        scproxy.replay("played.jsonl", to="sim", speed="max", output="run.jsonl")
    else:
        scproxy.replay(SOURCE, to="sim", speed="max", faults=faults, output="run.jsonl")
    assert expected[0][0] >= 3.5
    assert played("run.jsonl") == expected
    assert tally_recording(Recording(Path("run.jsonl"))).skipped == (4 if first == "dropped" else 0)


def test_a_part_or_a_moved_run_does_not_name_the_areas_of_its_plan():
    faults = plan("loss", within={"lat": 1.234567, "lng": 11, "radius_m": 50})
    for read in ({"start": 5}, {"move_to": "10,20"}):
        source = scproxy.load(climbing(9), **read)
        with scproxy.Replay(source, to="sim", speed="max", faults=faults, output="run.jsonl", force=True) as replay:
            replay.control("faults", faults.plan)
            replay.finish()
        assert "1.234567" not in Path("run.jsonl").read_text()


def test_the_clocks_of_a_recorded_run_in_lockstep_are_not_played_again():
    with target() as first, scproxy.Proxy("run.jsonl", to=first.port) as proxy:
        assert scproxy.replay(climbing(3), to=proxy.port, speed="max", lockstep=True).ok
    with target() as second:
        assert scproxy.replay("run.jsonl", to=second.port, speed="max").ok
    assert "clock" in first.commands
    assert "clock" not in second.commands
    assert second.taken == first.taken


@pytest.mark.skipif(sys.platform != "linux", reason="needs a device that is always full")
def test_a_recording_that_cannot_be_written_fails_the_run_in_its_report_too():
    Path("full.jsonl").symlink_to("/dev/full")
    result = scproxy.replay(slow_climb(5), to="sim", speed="max", output="full.jsonl", report="report.json", force=True)
    assert result.exit_code == 3
    assert json.loads(Path("report.json").read_text())["exit_code"] == 3
    assert "full.jsonl: No space" in result.error


def test_a_jump_stays_a_step_in_the_saved_run():
    scproxy.replay(scproxy.route("goto 1,1\ngoto 1.0001,1"), to="sim", speed="max", output="run.jsonl")
    assert scproxy.load("run.jsonl").whole.jumps == [1]
