"""When an entry starts and stops, and what is sent then."""

import statistics
from itertools import pairwise
from pathlib import Path

import pytest

import scproxy
from tests.faults.driving import climbing, standing
from tests.support import plan, played, read_events

OUTPUT = Path("out.jsonl")


def switch_times(faults, seconds=100):
    scproxy.mutate(standing(seconds), OUTPUT, faults, force=True)
    return [event["t"] for event in read_events(OUTPUT, "fault")]


@pytest.mark.parametrize(
    ("timing", "switches"),
    [
        ({}, [0]),
        ({"enabled": False}, []),
        ({"start": "manual"}, []),
        ({"start": "1:05", "duration": "2500ms"}, [65, 67.5]),
        ({"period": 40}, [40, 41, 80, 81]),
        ({"schedule": {"period": 10, "run_limit": 2}, "start": 0, "duration": 3}, [0, 3, 10, 13]),
        ({"period": 30, "duration": 45}, [30, 75, 90]),
        ({"period": 30, "duration": None}, [30]),
        ({"duration": -1}, [0]),
        ({"run_limit": 0}, []),
    ],
)
def test_scheduling(timing, switches):
    assert switch_times(plan("loss", **timing)) == switches


def test_jitter_is_uniform_around_the_period():
    starts = switch_times(plan("loss", period=10, jitter=4), seconds=5000)[::2]
    gaps = [later - earlier for earlier, later in pairwise(starts)]
    assert 6 <= min(gaps) < 6.2
    assert 13.8 < max(gaps) <= 14
    assert statistics.mean(gaps) == pytest.approx(10, abs=0.3)


@pytest.mark.parametrize(
    ("action", "during"),
    [
        ("loss", [(2.5, None)]),
        ("freeze", [(3, 2), (4, 2)]),
        ({"override": {"target": "#attr(lat)", "value": 9}}, [(2.5, 9), (3, 9), (4, 9)]),
        ({"offset": {"north": 111_195}}, [(2.5, 3), (3, 4), (4, 5)]),
        ({"drift": {"north": 111_195}}, [(3, 3.5), (4, 5.5)]),
    ],
)
def test_stateful_actions_start_and_are_undone_between_fixes(action, during):
    commands = played(climbing(6), plan(action, start=2.5, duration=2))
    latitudes = [(t, message["lat"] and round(message["lat"], 3)) for t, message in commands]
    assert latitudes == [(0, 0), (1, 1), (2, 2), *during, (4.5, 4), (5, 5), (6, 6)]


def test_a_fault_that_starts_on_a_tick_adds_nothing_and_none_is_undone_after_the_end():
    commands = played(climbing(4), plan("loss", start=1, period=2, duration=1.5))
    assert [(t, message["lat"]) for t, message in commands] == [(0, 0), (1, None), (2.5, 2), (3, None)]


def test_delay_shifts_times_and_keeps_order():
    commands = played(climbing(50), plan({"delay": {"latency": 2, "jitter": 1.5}}))
    assert [message["lat"] for _, message in commands] == pytest.approx(list(range(51)))
    times = [t for t, _ in commands]
    assert times == sorted(times)
    assert all(0.5 <= t - message["lat"] <= 3.5 for t, message in commands)
