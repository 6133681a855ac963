"""The player's side of lockstep: when it moves a target's clock, and when values arrive by that clock."""

import time
from itertools import pairwise

import pytest

import scproxy
from tests import agents
from tests.player.helpers import DATE, DATE_MS, DETACH, SOURCE, YEAR_2100_MS, climbing, target
from tests.support import plan, run, write_scenario

LOCKSTEP = {"speed": "max", "lockstep": True, "date": DATE}
ONLY_A_CLOCK = {"clock": True}


def timed_fixes(logging):
    """`(seconds, latitude)`. A value must never come while the clock stands."""
    assert all(running for _, running in logging.taken_at)
    return [(seconds, round(fix["lat"], 6)) for (seconds, _), fix in zip(logging.taken_at, logging.taken, strict=True)]


def heard(source, **options):
    with target() as logging:
        assert scproxy.replay(source, to=logging.port, **LOCKSTEP | options).ok
    clocks = logging.clocks
    assert all(0 <= round(later - earlier, 3) <= 1 for (earlier, _), (later, _) in pairwise(clocks))
    assert clocks[0] == (0, False)
    assert clocks[-1][1] is False
    return [(round(seconds, 3), lat) for seconds, lat in timed_fixes(logging)]


@pytest.mark.parametrize("speed", ["max", 15])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [(0, 0), (1, 1), (2, 2), (3, 3)]),
        ({"rate": 0.4}, [(0, 0), (2.5, 2.5), (3, 3)]),
        ({"faults": plan({"delay": {"latency": 1.5}})}, [(1.5, 0), (2.5, 1), (3.5, 2), (4.5, 3)]),
        ({"faults": plan("stall", start=0.5, duration=2)}, [(0, 0), (2.5, 1), (2.5, 2), (3, 3)]),
        ({"faults": plan("stall", start=1.5)}, [(0, 0), (1, 1), (3, 2), (3, 3)]),
        ({"faults": plan(start=0.5, duration=2, call=DETACH)}, [(0, 0), (2.5, 2), (3, 3)]),
    ],
    ids=["plain", "rate", "delay", "stall", "endless stall", "detach"],
)
def test_values_arrive_by_the_clock_of_the_run_at_any_speed(options, expected, speed):
    assert heard(climbing(3), speed=speed, **options) == expected


def test_passes_and_sources_add_no_time():
    assert heard([climbing(1)] * 2, loop=2) == [(0, 0), (1, 1), (1, 0), (2, 1), (2, 0), (3, 1), (3, 0), (4, 1)]


def test_time_stands_where_the_run_does_and_a_seek_adds_none():
    with target() as logging, scproxy.Replay(climbing(60), to=logging.port, **LOCKSTEP) as replay:
        assert logging.clocks == [(0, False)]
        for steer, to, clock, last_fix in [
            (replay.play_until, 7.5, 7.5, (7, 7)),
            (replay.seek, 50, 7.5, (7.5, 50)),
            (replay.play_until, 52, 9.5, (9.5, 52)),
        ]:
            steer(to)
            assert logging.clocks[-1] == (clock, False)
            assert timed_fixes(logging)[-1] == last_fix


@pytest.mark.parametrize("speed", ["max", 500])
def test_targets_stay_within_a_second_and_are_level_at_a_pause(speed):
    source = write_scenario(SOURCE, duration=60, update_intervals_ms={"location": 700})
    leads = []
    with target() as quick, target("is slow") as slow:
        quick.on_clock = lambda: leads.append(quick.now - slow.now)
        with scproxy.Replay(source, to=[quick.port, slow.port], **LOCKSTEP | {"speed": speed}) as replay:
            replay.play_until(30.2)
            assert quick.clocks[-1] == slow.clocks[-1] == (30.2, False)
            assert replay.finish().ok
    assert max(leads) <= 1.00001


def test_a_run_begins_at_the_latest_of_now_and_the_clocks_of_its_targets():
    def begins_at(unix_ms):
        capabilities = {"location": True, "clock": True, "unix_ms": unix_ms}
        with target() as plain, target(capabilities=capabilities) as dated:
            assert scproxy.replay(climbing(1), to=[plain.port, dated.port], speed="max", lockstep=True).ok
        assert plain.clocks[0] == dated.clocks[0]
        return DATE_MS + 1000 * plain.clocks[0][0]

    before_ms = 1000 * time.time()
    assert begins_at(YEAR_2100_MS) == YEAR_2100_MS
    assert before_ms <= begins_at(5) < YEAR_2100_MS
    assert before_ms <= begins_at("junk") < YEAR_2100_MS


def test_a_target_with_only_a_clock_gets_the_clock_alone_and_passes():
    options = {"faults": scproxy.Faults(drop=0.3, seed=1), "assert_max_position_error_km": 9999, **LOCKSTEP}
    with target(capabilities=ONLY_A_CLOCK) as server, target() as phone:
        result = scproxy.replay(climbing(9), to=[server.port, phone.port], **options)
    assert result.ok
    assert server.clocks == phone.clocks
    assert set(server.commands) == {"ping", "capabilities", "clock"}
    assert result.runs[0].commands_skipped == 0


def test_a_target_with_only_a_clock_is_told_what_it_needs():
    with target(capabilities=ONLY_A_CLOCK) as server, target() as phone:
        alone = scproxy.replay(climbing(1), to=server.port, **LOCKSTEP)
        assert "nothing can be delivered" in alone.error
        assert "needs another target" in alone.error
        assert "needs --lockstep" in scproxy.replay(climbing(1), to=[phone.port, server.port], speed="max").error


def test_clocks_alone_deliver_nothing():
    with target(capabilities=ONLY_A_CLOCK) as one, target(capabilities=ONLY_A_CLOCK) as other:
        result = scproxy.replay(climbing(1), to=[one.port, other.port], **LOCKSTEP)
    assert "nothing can be delivered" in result.error


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--lockstep", "--natural"], "--natural contradicts"),
        (["--lockstep", "--scale-speed"], "--scale-speed contradicts"),
        (["--lockstep", "--to", "ios-simulator"], "ios-simulator has no clock"),
        (["--lockstep", "--date", "soon"], "not 'soon'"),
        (["--date", DATE], "add --lockstep"),
    ],
)
def test_what_contradicts_lockstep_is_refused(options, cause):
    assert cause in run("replay", climbing(1), "--to", "sim", *options, code=2).stderr


def test_sim_takes_lockstep_and_an_agent_without_a_clock_is_refused_by_name():
    assert scproxy.replay(climbing(5), to="sim", speed="max", lockstep=True).commands_sent == 6
    with agents.spy() as (port, received), pytest.raises(scproxy.InputError, match=f"{port} has no clock"):
        scproxy.replay(SOURCE, to=port, lockstep=True)
    assert not received


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"frame_rate": 60}, "add --lockstep"),
        ({"frame_rate": 5000, "lockstep": True}, "--frame-rate is from"),
        ({"frame_rate": "often", "lockstep": True}, "a rate such as"),
    ],
)
def test_a_frame_rate_that_cannot_be_used_is_refused(options, cause):
    with pytest.raises(scproxy.InputError, match=cause):
        scproxy.Replay(scproxy.route("goto 48,11\nwait 2"), to="sim", **options)
