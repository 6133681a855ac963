"""`show`."""

import json
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

import scproxy
from tests.support import (
    PING,
    ROOT,
    SCPROXY,
    Client,
    encode,
    fix,
    plan,
    read_events,
    reading,
    run,
    started,
    wait_until,
    write_recording,
    write_scenario,
)

RECORDING = Path("run.jsonl")


def shown(*filters):
    return [json.loads(line) for line in run("show", RECORDING, "--json", *filters).stdout.splitlines()]


def test_it_pairs_and_filters(proxy):
    with Client(proxy.port) as first, Client(proxy.port) as second:
        first.ask(PING)
        second.finish(encode(fix(), fix(lat=99), reading("gyroscope", 0, 0, 1)))

    [refused] = shown("--errors")
    assert refused["msg"]["lat"] == 99
    assert refused["reply"]["ok"] is False
    assert refused["latency_ms"] > 0
    assert [item["msg"]["cmd"] for item in shown("--cmd", "gyroscope", "--cmd", "ping")] == ["ping", "sensor"]
    assert {item["conn"] for item in shown("--conn", 2)} == {2}
    assert shown("--start", "1:00") == []
    assert "location lat=99 lng=11.0 accuracy_m=5  -> refused: lat must be" in run("show", RECORDING).stdout


def test_a_client_has_the_wait_that_a_delay_gave_it():
    faults = plan({"delay": {"latency": 0.3}})
    with scproxy.Proxy(RECORDING, to="sim", faults=faults) as proxy, Client(proxy.port) as client:
        client.ask(fix())

    [late] = shown("--cmd", "location")
    assert late["latency_ms"] >= 299
    assert " s late)  -> ok" in run("show", RECORDING).stdout


def test_a_reply_that_a_stall_kept_back_is_not_shown_as_given_and_the_client_is_not_blamed():
    with scproxy.Proxy(RECORDING, to="sim", faults=plan({"stall": {}}, start="manual")) as proxy:
        with Client(proxy.port) as client:
            client.ask(PING)
            proxy.control("start", "fault")
            client.socket.sendall(encode(fix()))
            wait_until(lambda: len(read_events(RECORDING, "response")) == 2)
        wait_until(lambda: read_events(RECORDING, "close"))

    [withheld] = shown("--errors", "--cmd", "location")
    assert withheld["reply"] is None
    assert "reply withheld" in run("show", RECORDING).stdout
    assert scproxy.lint(RECORDING) == []


def test_it_follows_to_the_end_mark_with_an_empty_line_after_it():
    write_recording(RECORDING, [(1, fix())])
    RECORDING.write_bytes(RECORDING.read_bytes() + b"\n")
    with started("show", RECORDING, "--follow") as process:
        assert process.wait() == 0


def test_it_follows_a_live_recording_to_its_end():
    with ExitStack() as stack:
        with scproxy.Proxy(RECORDING, to="sim") as proxy, Client(proxy.port) as client:
            follower = stack.enter_context(started("show", RECORDING, "--follow"))
            client.ask(PING)
            follower.expect("ping +-> ok")
        assert follower.wait() == 0


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_it_ends_quietly_when_its_reader_does(options):
    command = [*SCPROXY, "show", str(ROOT / "scenarios/tunnel-multi-sensor.json"), *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b"location" in process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
        assert process.wait() == 0


def test_it_has_a_scenario_s_notes():
    scenario = write_scenario(Path("s.json"), [{"at_s": 1.5, "note": "at the gate"}, {"at_s": 5, "note": "late"}])

    lines = run("show", scenario, "--start", 1, "--end", 2).stdout.splitlines()

    assert [line.split()[0] for line in lines] == ["1.000", "1.500", "2.000"]
    assert lines[1].endswith("note: at the gate")


@pytest.mark.parametrize(("part", "has_area"), [([], True), (["--start", 1], False), (["--end", 3], False)])
def test_a_part_leaves_out_the_areas_of_a_change_of_faults(part, has_area):
    faults = {"plan": {"scenarios": {"home": {"within": {"lat": 51.234, "lng": 7, "radius": 50}}}}}
    change = {"t": 2, "kind": "faults", "action": "faults home.yaml", "faults": faults}
    first, last = ({"t": t, "conn": 1, "kind": "command", "msg": fix()} for t in (0, 4))
    Path("run.jsonl").write_bytes(encode({"scproxy": 1}, first, change, last))

    shown = run("show", "run.jsonl", "--json", *part).stdout

    assert "home.yaml" in shown
    assert ("51.234" in shown) == has_area
