"""A time means the same moment in every command, and a recording's steps stay steps."""

import json
from pathlib import Path

import pytest

import scproxy
from tests.support import LOSS, PING, SHARED, fix, needs_shared, played, reading, run, write_recording, write_scenario

RECORDING = Path("run.jsonl")


def shown(*options):
    return [json.loads(line) for line in run("show", RECORDING, "--json", *options).stdout.splitlines()]


def test_show_and_convert_count_from_the_first_injection():
    write_recording(RECORDING, [(7, PING), (12, fix(1)), (17, fix(2)), (25, fix(3))], end=40)
    assert [(each["t"], each["msg"]["lat"]) for each in shown("--start", 13, "--end", 20)] == [(25, 3)]
    assert played(RECORDING, start=13, end=20) == [(0, fix(3))]
    times = [line.split()[0] for line in run("show", RECORDING).stdout.splitlines()]
    assert times[1:4] == ["-5.000", "0.000", "5.000"]
    assert [each["msg"] for each in shown("--start", "-5", "--end", "-1")] == [PING]


def test_a_part_that_begins_in_a_loss_has_that_loss():
    write_recording(RECORDING, [(3, fix()), (6, LOSS), (20, fix()), (21, fix())])
    summary = scproxy.info(scproxy.load(RECORDING, start=5))
    assert summary["losses"] == 1
    assert summary["lost_s"] == 12
    assert summary["commands"] == 2


@pytest.mark.parametrize(("speed", "places"), [({}, 3), ({"speed_mps": 1}, 3), ({"speed_mps": 110}, 9)])
def test_a_long_leg_is_a_step_unless_the_speed_explains_it(speed, places):
    write_recording(RECORDING, [(2 * n, fix(48 + n / 500, **speed)) for n in range(3)])
    scproxy.convert(RECORDING, "out.json", tolerance={"all": 0})
    scenario = json.loads(Path("out.json").read_text())
    assert scenario["baseline"]["update_intervals_ms"] == {"location": 2000}
    scenario["baseline"]["update_intervals_ms"]["location"] = 500
    assert len({message["lat"] for _, message in played(scenario)}) == places


def test_diff_sees_a_source_that_goes_on_after_the_other_has_ended():
    still = write_scenario(Path("still.json"), duration=600)
    scproxy.convert(scproxy.load(still, end=1), "second.json")
    assert "goes on sending for 599 s" in run("diff", still, "second.json", code=1).stdout
    scproxy.convert(still, "whole.jsonl")
    assert scproxy.diff(still, "whole.jsonl").same


def test_a_recording_is_moved_and_given_motion_and_keeps_its_other_keys():
    fixes = [(n, fix(48 + n / 11_119.5, provider="gps")) for n in range(8)]
    write_recording(RECORDING, [*fixes, (7, reading("barometer", 990)), (8, LOSS)])
    sent = [message for _, message in played(RECORDING, move_to="-33.9,151.2", derive_motion=True, derive_sensors=True)]
    track = [each for each in sent if each["cmd"] == "location"]
    assert (track[0]["lat"], track[0]["lng"]) == (-33.9, 151.2)
    assert track[0]["provider"] == "gps"
    assert track[-1] == LOSS
    assert track[3]["speed_mps"] == pytest.approx(10, rel=0.01)
    assert [each["values"] for each in sent if each.get("type") == "barometer"] == [[990]]
    assert {each.get("type") for each in sent} >= {"accelerometer", "gyroscope", "magnetometer"}


@needs_shared
def test_the_shared_cases():
    runs = SHARED / "cases/runs"

    def latitudes(name, plan=None, **read):
        faults = plan and scproxy.Faults(plan=runs / plan)
        return [(t, round(message["lat"], 6)) for t, message in played(runs / name, faults, **read)]

    assert latitudes("clock.jsonl", start=30, end=40) == [(0, 3)]
    scproxy.convert(runs / "hops.jsonl", "hops.json")
    assert {message["lat"] for _, message in played("hops.json")} == {55.67, 55.675, 55.68}
    assert [lat for _, lat in latitudes("missing-reply.jsonl")] == [1, 2, 3, 4, 5, 7, 8, 9]
    assert scproxy.info(scproxy.load(runs / "start-in-loss.jsonl", start=10))["lost_s"] == 20
    assert latitudes("line.json", "delay.yaml")[2:6] == [(4, 2), (4, 3), (4, 4), (5, 5)]
    assert latitudes("line.json", "freeze.yaml", start=6)[0] == (0, 2)
    assert [lat for _, lat in latitudes("baseline-and-expect.json")] == [1, 1, 1, 4, 4]


def test_fixes_that_share_a_millisecond_are_each_moved():
    write_recording(RECORDING, [(1 + n / 1e5, fix(48 + n / 1000)) for n in range(5)])
    latitudes = [round(each["lat"], 6) for _, each in played(RECORDING, move_to="10,10")]
    assert latitudes == [10 + n / 1000 for n in range(5)]


def test_speed_is_derived_for_a_fast_vehicle():
    write_recording(RECORDING, [(n, fix(48 + n / 1000)) for n in range(8)])
    assert {round(each["speed_mps"]) for _, each in played(RECORDING, derive_motion=True)} == {111}
