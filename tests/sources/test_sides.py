"""A recording has the client's side and the agent's, and one time 0 for both."""

from pathlib import Path

import pytest

import scproxy
from tests.support import OK, encode, fix, plan, played, read_events, write_recording

RECORDING = Path("run.jsonl")
ROUTE = "goto 48,11\ntravel 700m@0 36km/h"
DELAY = plan({"delay": {"latency": 3}})


def times(source, **read):
    return [t for t, _ in played(source, **read)]


def wire(t, kind, message, **marks):
    return {"t": t, "conn": 1, "kind": kind, "msg": message, **marks}


def write_held_run(count):
    """As `record` writes a fix a second under a delay of 2.5 s."""
    events = []
    for n in range(count):
        message = fix(48 + n / 1e4)
        events.append(wire(5 + n, "command", message, held=True))
        events.append(wire(7.5 + n, "released", message))
        events.append(wire(7.5 + n, "response", OK))
    events.sort(key=lambda event: event["t"])
    RECORDING.write_bytes(encode({"scproxy": 1}, *events, {"t": 7.5 + count, "kind": "end"}))


def test_a_live_delay_is_late_as_sent_and_on_time_as_asked():
    write_held_run(4)
    assert times(RECORDING) == [2.5, 3.5, 4.5, 5.5]
    assert times(RECORDING, original=True) == [0, 1, 2, 3]
    assert scproxy.load(RECORDING).timeline.track.t.tolist() == [2.5, 3.5, 4.5, 5.5]
    assert scproxy.load(RECORDING, original=True).timeline.track.t.tolist() == [0, 1, 2, 3]


def test_a_live_delay_can_be_moved_and_mutated():
    write_held_run(4)
    for original in (False, True):
        moved = played(RECORDING, move_to="10,10", original=original)
        assert [round(message["lat"], 6) for _, message in moved] == [10, 10.0001, 10.0002, 10.0003]
    scproxy.mutate(RECORDING, "later.jsonl", DELAY)
    assert times("later.jsonl") == [5.5, 6.5, 7.5, 8.5]
    assert times("later.jsonl", original=True) == [0, 1, 2, 3]


@pytest.mark.parametrize("is_recording", [False, True])
def test_mutate_writes_both_sides_of_a_delay(is_recording):
    source = scproxy.route(ROUTE)
    if is_recording:
        source = scproxy.convert(source, RECORDING).output
    scproxy.mutate(source, "late.jsonl", DELAY)
    assert times("late.jsonl") == list(range(3, 74))
    assert played("late.jsonl", original=True) == played(source)

    scproxy.mutate("late.jsonl", "later.jsonl", DELAY)
    assert times("later.jsonl") == list(range(6, 77))
    assert played("later.jsonl", original=True) == played(source)


def test_a_part_of_the_clients_side_is_found_in_a_long_file():
    write_recording(RECORDING, [(n / 10, fix(48 + n / 1e5)) for n in range(3000)])
    scproxy.mutate(RECORDING, "late.jsonl", plan({"delay": {"latency": 50}}))
    for start in range(0, 300, 37):
        part = {"start": start, "end": start + 20}
        assert played("late.jsonl", original=True, **part) == played(RECORDING, **part)


@pytest.mark.parametrize("start", [0, 5, 5.5])
def test_a_silence_at_the_start_outlasts_every_conversion(start):
    source = scproxy.route(ROUTE, start=start)
    scproxy.mutate(source, "slow.jsonl", scproxy.Faults(plan="slow-first-fix", seed=1))
    wanted = [event["t"] for event in read_events(Path("slow.jsonl"), "command") if event.get("sent", True)]
    assert wanted[0] > 20

    scproxy.convert("slow.jsonl", "once.jsonl")
    assert scproxy.convert("once.jsonl", "twice.json").left_out == {}
    scproxy.convert("twice.json", "thrice.jsonl")
    for name in ("slow.jsonl", "once.jsonl", "twice.json", "thrice.jsonl"):
        assert times(name)[0] == wanted[0]
        assert scproxy.load(name).timeline.duration == 70 - start
    assert played("once.jsonl", original=True) == played("once.jsonl")


def test_clocks_are_no_part_of_a_source():
    clock = {"cmd": "clock", "unix_ms": 1_800_000_000_000}
    write_recording(RECORDING, [(0, clock), (0, fix(1)), (1, clock), (1, fix(2))])
    assert scproxy.convert(RECORDING, "out.json").left_out == {}
    scproxy.convert(RECORDING, "out.jsonl")
    assert [event["msg"] for event in read_events(Path("out.jsonl"), "command")] == [fix(1), fix(2)]


def test_a_replay_and_a_hunt_keep_a_silence_at_the_start():
    scproxy.mutate(scproxy.route(ROUTE), "slow.jsonl", scproxy.Faults(plan="slow-first-fix", seed=1))
    scproxy.replay("slow.jsonl", to="sim", speed="max", output="replayed.jsonl")
    assert played("replayed.jsonl") == played("slow.jsonl")
    assert scproxy.diff("slow.jsonl", "replayed.jsonl").same

    def fails_on_noise(source):
        assert played(source) == played("slow.jsonl")

    scproxy.hunt("slow.jsonl", scproxy.Faults(noise=5, seed=1), fails_on_noise, output="hunted.jsonl")
    assert times("hunted.jsonl") == times("slow.jsonl")
