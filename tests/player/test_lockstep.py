"""The player's side of lockstep: when it moves a target's clock, and when values arrive by that clock."""

import json
import time
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import pytest

import scproxy
from scproxy.protocol.device import Device
from tests import agents
from tests.support import plan, run, write_scenario

DATE, DATE_MS = "2027-01-01T00:00Z", 1_798_761_600_000
SOURCE = Path("source.json")
DETACH = {"path": "communication.a.detach", "stop_path": "communication.a.attach"}


def climbing(seconds):
    keyframes = [{"at_s": 0, "location": {"lat": 0}}, {"at_s": seconds, "location": {"lat": seconds}}]
    return write_scenario(SOURCE, keyframes, seconds)


@contextmanager
def clocked(delay=0):
    """Yields its port, each setting of its clock as (seconds, running), and each fix as (seconds, latitude)."""
    device, clocks, fixes = Device("any"), [], []

    def answer(line):
        message = json.loads(line)
        if message["cmd"] == "clock":
            clocks.append((round((message["unix_ms"] - DATE_MS) / 1000, 3), message["running"]))
            time.sleep(delay)
        elif message["cmd"] == "location":
            fixes.append((clocks[-1][0] if clocks[-1][1] else "while the clock stood", round(message["lat"], 6)))
        elif message["cmd"] == "capabilities":
            return {"ok": True, "capabilities": {"location": True, "sensor": True, "clock": True}}
        return device.answer(line) + b"\n" if message["cmd"] == "ping" else {"ok": True}

    with agents.answering(answer) as port:
        yield port, clocks, fixes


def heard(source, speed="max", **options):
    with clocked() as (port, clocks, fixes):
        assert scproxy.replay(source, to=port, speed=speed, lockstep=True, date=DATE, **options).ok
    assert all(0 <= round(later - earlier, 3) <= 1 for (earlier, _), (later, _) in pairwise(clocks))
    assert (clocks[0], clocks[-1][1]) == ((0, False), False)
    return fixes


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
    assert heard(climbing(3), speed, **options) == expected


def test_passes_and_sources_add_no_time():
    assert heard([climbing(1)] * 2, loop=2) == [(0, 0), (1, 1), (1, 0), (2, 1), (2, 0), (3, 1), (3, 0), (4, 1)]


def test_time_stands_where_the_run_does_and_a_seek_adds_none():
    with (
        clocked() as (port, clocks, fixes),
        scproxy.Replay(climbing(60), to=port, speed="max", lockstep=True, date=DATE) as replay,
    ):
        assert clocks == [(0, False)]
        replay.play_until(7.5)
        assert (clocks[-1], fixes[-1]) == ((7.5, False), (7, 7))
        replay.seek(50)
        assert (clocks[-1], fixes[-1]) == ((7.5, False), (7.5, 50))
        replay.play_until(52)
        assert (clocks[-1], fixes[-1]) == ((9.5, False), (9.5, 52))


def test_the_slowest_target_sets_the_pace():
    source = write_scenario(SOURCE, duration=300)
    with clocked() as (quick, quick_clocks, _), clocked(0.001) as (slow, slow_clocks, _):
        leads = []
        watch = scproxy.Faults(custom=[lambda fix, *_: leads.append(len(quick_clocks) - len(slow_clocks)) or fix])
        assert scproxy.replay(source, to=[quick, slow], speed="max", lockstep=True, date=DATE, faults=watch).ok
    assert max(leads) <= 32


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
