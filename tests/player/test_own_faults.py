"""Faults in a replay: on the wire, by hand, and changed while it runs."""

import contextlib
import json
import math
from pathlib import Path

import pytest
import trio

import scproxy
from tests import agents
from tests.player.helpers import (
    DETACH,
    FAR,
    GATES,
    ONE_DEGREE_M,
    SOURCE,
    answering_fixes,
    climbing,
    climbing_slowly,
    latitude,
    latitudes,
    lines_of,
    received_from,
    slow_climb,
)
from tests.support import plan, run, write_scenario


@pytest.mark.parametrize(
    "faults",
    [
        plan("corrupt", duration=5),
        plan("refuse", duration=5),
        plan("stall", duration=8),
        plan("stall"),
        plan("split", duration=1),
        plan({"delay": {"latency": 0.8}}),
        plan(start=2, duration=3, call=DETACH),
    ],
    ids=lambda faults: str(faults.plan["scenarios"]["fault"])[:40],
)
def test_its_own_faults_do_not_fail_a_replay(faults):
    result = scproxy.replay(climbing(10), to="sim", speed=10, faults=faults, timeout=0.6, assert_no_crash=True)
    assert result.ok, result.error
    assert result.fault_events


def test_after_a_detachment_the_run_goes_on_from_the_current_state():
    faults = plan(start=2.5, duration=2, call=DETACH)
    assert latitudes(received_from(climbing(6), faults=faults)) == [0, 1, 2, 4, 5, 6]


def test_a_detachment_changes_no_draw_and_overlapping_ones_last_to_the_end_of_the_longest():
    clean = received_from(climbing(8), faults=scproxy.Faults(noise=5, seed=1))
    entries = {
        "long": {"start": 1.5, "duration": 4, "call": DETACH},
        "short": {"start": 2.5, "duration": 1, "call": DETACH},
    }
    detached = received_from(SOURCE, faults=scproxy.Faults(plan={"scenarios": entries}, noise=5, seed=1))
    assert detached == clean[:2] + clean[5:]


def test_a_run_that_ends_detached_still_needs_a_last_ping():
    greetings = iter([agents.GREETING])
    with agents.answering(lambda line: next(greetings, None) if b"ping" in line else {"ok": True}) as port:
        result = scproxy.replay(
            climbing(3), to=port, speed="max", faults=plan(start=1, call=DETACH), assert_no_crash=True, timeout=0.6
        )
    assert result.exit_code == 1


def test_starting_inside_a_detachment_sends_nothing_until_it_ends():
    entries = {
        "out": {"start": 1, "duration": 1, "call": {"path": "communication.a.detach"}},
        "back": {"start": 7, "call": {"path": "communication.a.attach"}},
    }
    with agents.spy() as (port, received):
        scproxy.replay(
            scproxy.load(climbing_slowly(9), start=4),
            to=port,
            speed="max",
            faults=scproxy.Faults(plan={"scenarios": entries}),
        )
    assert [round(json.loads(line)["lat"] * 100) for line in received] == [7, 8, 9]


def test_a_delay_neither_hides_a_silent_agent_nor_counts_against_a_quick_one():
    delay = plan({"delay": {"latency": 1}})
    with answering_fixes(None) as port:
        silent = scproxy.replay(climbing(5), to=port, speed=20, loop=math.inf, faults=delay, timeout=0.5)
    assert "no reply" in silent.error
    assert scproxy.replay(climbing(1), to="sim", speed=20, faults=delay).overrun_s < 1  # Less than the delay itself.


def test_a_stall_longer_than_the_window_does_not_hang():
    assert scproxy.replay(write_scenario(SOURCE, duration=70_000), to="sim", speed="max", faults=plan("stall")).ok


def test_a_line_that_takes_longer_than_the_timeout_to_leave_is_no_fault_of_the_agent():
    slow = plan({"throttle": {"bytes_per_second": 80}})
    assert scproxy.replay(write_scenario(SOURCE, duration=0), to="sim", faults=slow, timeout=0.6).ok


def test_a_seek_keeps_what_was_started_or_stopped_by_hand():
    entries = {
        "on": {"actions": ["loss"]},
        "drift": {"start": "manual", "duration": 5, "actions": [{"drift": {"north": ONE_DEGREE_M}}]},
    }
    with agents.spy() as (port, received):
        replay = scproxy.Replay(
            write_scenario(SOURCE, duration=100),
            to=port,
            speed="max",
            faults=scproxy.Faults(plan={"scenarios": entries}),
        )
        for action in (("seek", 80), ("stop", "on"), ("start", "drift"), ("seek", 0)):
            replay.control(*action)
        assert trio.run(replay.run).ok
    assert latitudes(map(json.loads, received))[:7] == [48, 49, 50, 51, 52, 48, 48]


def test_at_a_low_rate_a_pause_shows_its_moment_and_an_area_keeps_its_place(agent):
    faults = plan("loss", within={"lat": 30, "lng": 11, "radius_m": 250_000})
    with scproxy.Replay(GATES, to=agent.port, speed=500, natural=True, faults=faults) as replay:
        replay.play_until(15.5)
        assert latitude(agent) == 15.5
        assert [event["t"] for event in replay.finish().fault_events] == [28, 33]


def test_an_area_that_was_armed_by_hand_goes_by_the_position_after_a_seek(agent):
    faults = plan("loss", start="manual", within={"lat": 30, "lng": 11, "radius_m": 250_000})
    with scproxy.Replay(GATES, to=agent.port, faults=faults) as replay:
        replay.control("start", "fault")
        for to, lost in ((30, True), (50, False), (29, True), (3, False)):
            replay.seek(to)
            assert (agent.status()["location"] is None) == lost


def test_a_fault_that_starts_after_the_end_is_named_before_the_run(caplog):
    with scproxy.Replay(slow_climb(5), to="sim", speed="max", faults=plan("loss", start=6)) as replay:
        assert "never came due" in caplog.text
        replay.finish()
    assert caplog.text.count("never came due") == 1


def test_faults_and_notes_share_the_clock_of_the_source():
    with scproxy.Replay(
        slow_climb(10), to="sim", speed="max", loop=2, faults=plan("loss", start=14, duration=5)
    ) as replay:
        replay.play_until(10)
        replay.play_until(4)
        replay.control("note", "dark")
        replay.seek(1)
    when = [(each["t"], each["pass"], each["played_s"]) for each in (*replay.result.fault_events, *replay.result.notes)]
    assert when == [(4, 2, 14)] * 3


@pytest.mark.parametrize(
    "wait", [lambda replay: replay.finish(), lambda replay: replay.play_until(2)], ids=["finish", "until"]
)
def test_the_error_of_a_custom_action_reaches_the_call_that_waits(wait):
    faults = scproxy.Faults(custom=[lambda command, t, random: 1 / 0])
    with (
        contextlib.suppress(ZeroDivisionError),
        scproxy.Replay(climbing_slowly(3), to="sim", speed="max", faults=faults, control=0) as replay,
    ):
        try:
            raised = wait(replay)
        except Exception as error:
            raised = error
    assert isinstance(raised, ZeroDivisionError)


@pytest.mark.parametrize("action", ["corrupt", "refuse"])
def test_a_run_in_which_faults_leave_the_target_no_value_fails(action):
    result = scproxy.replay(climbing(2), to="sim", speed="max", faults=plan(action, seed=3))
    assert result.exit_code == 3
    assert result.commands_accepted == 0
    assert result.refusals == result.refusals_by_faults == 3
    assert result.refusal_reasons == {}


def test_faults_are_changed_while_the_run_goes_on(agent):
    Path("north.json").write_text(json.dumps(plan({"offset": {"north": ONE_DEGREE_M}}, start=2).plan))
    with scproxy.Replay(climbing(60), to=agent.port, speed="max", output="run.jsonl") as replay:
        replay.play_until(10)
        replay.control("faults", "north.json")
        replay.play_until(11)
        assert latitude(agent) == 11
        replay.play_until(12)
        assert latitude(agent) == 13

        with pytest.raises(scproxy.InputError):
            replay.control("faults", "absent.yaml")
        replay.seek(30)
        assert latitude(agent) == 31

        replay.control("faults", "none")
        replay.pause()
        assert latitude(agent) == 30
        replay.control("drop", 1)
        result = replay.finish()
    assert latitude(agent) == 30
    changes = [(line["t"], line["action"]) for line in lines_of("run.jsonl") if line["kind"] == "faults"]
    assert changes == [(10, "faults north.json"), (12, "faults none"), (12, "drop 1")]
    assert result.commands_skipped == 30


def test_a_seed_is_printed_only_with_faults_and_a_start_only_once():
    arguments = ["replay", climbing(3), "--to", "sim", "--speed", "max"]
    plain = run(*arguments)
    assert "seed" not in plain.stdout + plain.stderr
    Path("plan.json").write_text(json.dumps(plan(FAR).plan))
    faulted = run(*arguments, "--faults", "plan.json", "--seed", 7)
    assert "seed 7" in faulted.stderr
    assert faulted.stderr.count("started") == 1
