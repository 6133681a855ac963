"""Clients whose commands are valid and still wrong, live and afterwards."""

import json
from pathlib import Path

import pytest

import scproxy
from tests.support import LOSS, PING, Client, encode, fix, reading, run, started, wait_until, write_recording


def test_a_wrong_unit_is_found_live_and_afterwards_with_its_evidence():
    fixes = [fix(48 + n * 10 / 111_195, speed_mps=36, bearing_deg=0) for n in range(30)]
    with started("record", "--listen", 0, "--to", "sim", "-o", "run.jsonl") as process:
        with Client(process.port) as client:
            for message in (PING, *fixes):
                client.ask(message)
        process.expect("speed-unit")
        assert process.stop() == 0
    assert process.output.count("warning speed-unit") == 1
    (finding,) = json.loads(run("lint", "run.jsonl", "--strict", "--json", code=1).stdout)["findings"]
    assert "3.6 times" in finding["message"]


def test_each_of_a_clients_bugs_is_found_in_its_own_part_of_the_run():
    def at(n):
        lat = 48 + n * 12 / 111_195
        return fix(round(lat, 3) if n >= 300 else lat, speed_mps=43.2 if 120 <= n < 180 else 12, bearing_deg=0)

    order = [n ^ 1 if n < 60 and n % 10 in (4, 5) else n for n in range(400)]
    path = write_recording(Path("run.jsonl"), [(0, PING), *((t, at(n)) for t, n in enumerate(order))])
    assert [finding.rule for finding in scproxy.lint(path)] == ["out-of-order", "speed-unit", "rounded-coordinates"]


@pytest.mark.parametrize(
    ("connections", "fixes", "rules"), [(12, 1, ["reconnect-per-command"]), (5, 1, []), (12, 2, [])]
)
def test_reconnecting_for_every_command(proxy, connections, fixes, rules):
    for _ in range(connections):
        with Client(proxy.port) as client:
            client.finish(encode(PING, *[fix()] * fixes))
    wait_until(lambda: proxy.control("status")["connections"] == 0)
    assert [finding.rule for finding in scproxy.lint(proxy.path)] == rules


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        (b'{"cmd":"location","lat":55,67,"lng":-12,5,"accuracy_m":5}', "decimal-comma"),
        (b'{"cmd": "location", "lat": 55,67, "lng": 12,5, "accuracy_m": 5,0}', "decimal-comma"),
        (b'{"cmd":"sensor","type":"accelerometer","values":[0,1,-9,7,0,3]}', "decimal-comma"),
        (b'{"cmd":"sensor","type":"accelerometer","values":[0,05,9,81,0,30]}', "decimal-comma"),
        (b'{"cmd":"sensor","type":"barometer","values":[1013,25]}', "decimal-comma"),
        (b'{"cmd":"sensor","type":"gyroscope","values":[0.1,0.2,0.3,0,0,0]}', "vector-length"),
        (b'{"cmd":"sensor","type":"gyroscope","values":[1,2,3],}', "invalid-json"),
    ],
)
def test_decimal_commas(proxy, line, rule):
    with Client(proxy.port) as client:
        client.finish(encode(PING) + line + b"\n")
    assert [finding.rule for finding in scproxy.lint(proxy.path)] == [rule]


def test_a_busy_sensor_hides_no_fix_no_loss_and_no_refusal():
    with started("record", "--listen", 0, "--to", "sim", "-o", "run.jsonl") as process:
        with Client(process.port) as client:
            noise = [reading("gyroscope", 0, 0, 0)] * 100
            events = [*(fix(48, satellites=n) for n in range(14)), LOSS, reading("gyroscope", 0, 0)]
            client.finish(encode(PING, *(message for event in events for message in (*noise, event))))
        assert process.stop() == 0
    assert (process.output.count("satellites="), process.output.count("lat=null")) == (14, 1)
    assert "-> refused" in process.output
    assert "more gyroscope lines" in process.output
    assert process.output.count("sensor gyroscope") < 200


def test_a_check_of_no_traffic_does_not_pass(recording_proxy):
    with pytest.raises(AssertionError, match="no-commands"):
        recording_proxy.assert_lint_clean(strict=False)
    run("lint", write_recording(Path("empty.jsonl"), []), code=1)
