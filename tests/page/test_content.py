"""What Python tells the page's scripts of a run: the times, places, counts and distances."""

import json
from pathlib import Path

import numpy as np
import pytest

import scproxy
from tests.agents import GREETING, scripted
from tests.page.recordings import METRES_PER_STEP, RECORDING, drive, north, report
from tests.page.unpacking import unpacked
from tests.support import OK, encode, fix, plan

REPLAYED = Path("replayed.jsonl")


def content_of(*sources, **read):
    return unpacked(report(*sources, **read))


def events_of(content, kind):
    return [event for event in content["events"] if event["kind"] == kind]


def test_what_happens_between_the_seeks_of_a_pause_stays_where_it_was():
    with scproxy.Replay(north(duration=100), to="sim", speed="max", output=REPLAYED) as run:
        run.play_until(10)
        for second in (50, 70, 30):
            run.seek(second)
            run.control("note", f"at {second}")
        run.finish()

    content = content_of(REPLAYED)

    titles = [event["title"] for event in content["events"]]
    assert titles == ["Seek to 50 s", "at 50", "Seek to 70 s", "at 70", "Seek to 30 s", "at 30"]
    notes = events_of(content, "note")
    assert [note["t"] for note in notes] == [10, 10, 10]
    assert [note["moment"]["at"] for note in notes] == [50, 70, 30]
    assert [note["place"] for note in notes] == [[48.005, 11], [48.007, 11], [48.003, 11]]


@pytest.mark.parametrize("name", ["north.json", "renamed.json"])
def test_a_replay_beside_its_source_is_compared_with_what_it_played(name):
    source = north(duration=100, notes={20: "left out", 80: "shop"})
    east = plan({"offset": {"target": "position", "east": 17}})
    scproxy.replay(scproxy.load(source, start=60), to="sim", speed="max", loop=2, faults=east, output=REPLAYED)

    content = content_of(REPLAYED, source.rename(name))

    assert [(note["t"], note["title"]) for note in events_of(content, "note")] == [(20, "shop"), (60, "shop")]
    assert np.nanmax(content["layers"][-1]["distance"]["metres"]) == pytest.approx(17, abs=0.05)


def test_a_capture_beside_a_replay_keeps_its_clock_and_its_exchanges():
    scproxy.replay(drive(), to="sim", speed="max", output=REPLAYED)
    assert len(content_of(REPLAYED, RECORDING)["logs"]) == 2

    source = scproxy.load(north(duration=100), start=30)
    scproxy.replay(source, to="sim", speed="max", output="late.jsonl")
    scproxy.convert(source, "captured.jsonl")
    content = content_of("late.jsonl", "captured.jsonl")
    assert len(content["logs"]) == 2
    assert events_of(content, "difference") == []


def test_the_original_is_whole_when_the_first_fault_comes_late():
    east = plan({"offset": {"target": "position", "east": 17}}, start=2900)
    scproxy.mutate(north(duration=3000), "late.jsonl", east)

    sent, original = content_of("late.jsonl")["layers"]

    assert original["channels"]["location"]["t"].tolist() == sent["channels"]["location"]["t"].tolist()
    assert set(original["channels"]["location"]["values"][1]) == {11}


def test_a_delay_is_the_distance_that_the_agent_was_behind():
    scproxy.replay(north(duration=30), to="sim", speed="max", faults=plan({"delay": {"latency": 2}}), output=REPLAYED)

    content = content_of(REPLAYED)

    distance = content["layers"][1]["distance"]
    assert np.interp(15, distance["t"], distance["metres"]) == pytest.approx(2 * METRES_PER_STEP, abs=0.01)
    (log,) = content["logs"]
    assert log["t"][log["held_s"] > 0][0] == 2
    assert log["held_s"].max() == 2


def test_a_fault_that_leaves_the_position_alone_shows_no_distance():
    vague = plan({"override": {"target": "accuracy_m", "value": 25}}, start=4.8, duration=5)
    scproxy.replay(north(duration=20), to="sim", speed="max", faults=vague, output=REPLAYED)

    content = content_of(REPLAYED)

    assert [event["title"] for event in events_of(content, "difference")] == ["Worst accuracy difference: 20 m"]
    assert content["layers"][1]["distance"]["metres"].max() == 0


def test_a_target_that_dies_has_only_the_fixes_that_it_took():
    taken = []

    def take_nine(sock):
        with sock.makefile("rb") as lines:
            for line in lines:
                if b'"lat"' in line:
                    if len(taken) == 9:
                        return
                    taken.append(json.loads(line)["lat"])
                sock.sendall(encode(GREETING if b"ping" in line else OK))

    with scripted(take_nine) as port:
        result = scproxy.replay(north(duration=70), to=port, speed="max", output=REPLAYED)

    content = content_of(REPLAYED)

    assert content["layers"][0]["channels"]["location"]["values"][0].tolist() == taken
    (outage,) = events_of(content, "outage")
    assert outage["t"] == 9
    (target,) = content["targets"]
    assert target["tally"].startswith(f"9 accepted, {result.commands_unanswered} unanswered")
    assert target["failure"]


def test_each_outage_of_a_capture_has_its_start_and_its_length():
    lines = [{"scproxy": 1, "agent": "127.0.0.1:1"}]
    for t in (0, 45, 75):
        lines.append({"t": t, "conn": 1, "kind": "command", "msg": fix()})
        lines.append({"t": t, "conn": 1, "kind": "response", "msg": OK})
    lines += [
        {"t": 3, "kind": "outage", "state": "hanging", "error": "silent", "seconds": 2},
        {"t": 41, "kind": "outage", "state": "back", "seconds": 40},
        {"t": 50, "kind": "outage", "state": "gone", "error": "refused", "seconds": 0},
        {"t": 70, "kind": "outage", "state": "back", "seconds": 20},
        {"t": 72, "kind": "faults", "action": "noise 5", "faults": {"noise": 5}},
    ]
    RECORDING.write_bytes(encode(*sorted(lines, key=lambda line: line.get("t", -1))))

    content = content_of(RECORDING)

    outages = [(each["title"], each["t"], each["lasted_s"]) for each in events_of(content, "outage")]
    assert outages == [("No reply", 1, 40), ("No connection", 50, 20)]
    assert [event["t"] for event in events_of(content, "return")] == [41, 70]
    assert [event["title"] for event in events_of(content, "change")] == ["Faults changed: noise 5"]


def test_the_apps_log_has_its_places_and_leads_to_the_fix_before_it():
    lines = [
        {"scproxy": 1},
        {"t": 0, "conn": 1, "kind": "command", "msg": fix(48)},
        {"t": 0, "kind": "log", "level": "info", "text": "got it"},
        {"t": 0.5, "kind": "log", "level": "uncaught", "text": "TypeError", "origin": "app.js:3"},
        {"t": 1, "conn": 1, "kind": "command", "msg": fix(48.0001)},
    ]
    RECORDING.write_bytes(encode(*lines))

    content = content_of(RECORDING)

    (message,) = events_of(content, "app-log")
    (error,) = events_of(content, "app-error")
    assert message["title"] == "got it"
    assert error["aside"] == "app uncaught · app.js:3"
    assert error["place"] == [48.00005, 11]
    assert error["line"] == 2


def test_a_recording_that_was_cut_short_says_so():
    assert content_of(drive())["notices"] == []
    RECORDING.write_bytes(RECORDING.read_bytes()[:-100])
    (notice,) = content_of(RECORDING)["notices"]
    assert "cut short" in notice
