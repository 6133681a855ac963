"""Clients whose commands are valid and still wrong, live and afterwards."""

import codecs
import json
from pathlib import Path

import pytest

import scproxy
from tests.support import PING, Client, encode, fix, run, started, wait_until, write_recording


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
        if n >= 300:
            lat = round(lat, 3)
        speed = 43.2 if 120 <= n < 180 else 12
        return fix(lat, speed_mps=speed, bearing_deg=0)

    order = list(range(400))
    for n in range(4, 60, 10):
        order[n : n + 2] = [n + 1, n]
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


def test_a_missing_newline_does_not_hide_a_bom_on_its_line(proxy):
    indented = json.dumps(fix(), indent=2).encode() + b"\n"
    with Client(proxy.port) as client:
        client.finish(encode(PING) + indented + codecs.BOM_UTF8 + encode(fix()).rstrip())
    wait_until(lambda: proxy.control("status")["connections"] == 0)
    assert {finding.rule for finding in scproxy.lint(proxy.path)} == {"pretty-printed", "bom", "missing-newline"}


def test_a_check_of_no_traffic_does_not_pass(recording_proxy):
    with pytest.raises(AssertionError, match="no-commands"):
        recording_proxy.assert_lint_clean(strict=False)
    run("lint", write_recording(Path("empty.jsonl"), []), code=1)


def test_blank_lines_alone_do_not_pass(proxy):
    with Client(proxy.port) as client:
        client.finish(b"\n\n\n")
    assert [finding.rule for finding in scproxy.lint(proxy.path)] == ["no-commands", "blank-line"]
