"""Small clients, each with one mistake that people make, through the real proxy."""

import json
import math
import socket
from pathlib import Path

import pytest

import scproxy
from tests import agents
from tests.support import (
    LOSS,
    OK,
    PING,
    STATUS,
    Client,
    encode,
    fix,
    read_events,
    reading,
    run,
    wait_until,
    write_recording,
)

RECORDING = Path("run.jsonl")


def renamed(message, **names):
    return {names.get(key, key): value for key, value in message.items()}


def polite(*messages):
    return encode(PING, *messages * 3)


def spelled(spell):
    return b"".join(spell(message) for message in (PING, fix(), reading("gyroscope", 0, 0, 0)))


def findings_for(data, to=None):
    with (
        scproxy.Agent() as android,
        scproxy.Proxy(RECORDING, to=to or android.port) as proxy,
        Client(proxy.port) as client,
    ):
        client.finish(data)
    return scproxy.lint(RECORDING)


@pytest.mark.parametrize(
    ("data", "rule", "words"),
    [
        (polite(renamed(fix(), lng="lon")), "misspelled-field", "'lon' should be 'lng'"),
        (polite(renamed(fix(), lat="latitude", lng="longitude")), "misspelled-field", "'latitude' should be 'lat'"),
        (polite(renamed(fix(), cmd="command")), "misspelled-field", "'command' should be 'cmd'"),
        (polite(fix("48.1", "11.5")), "wrong-type", "drop the quotes"),
        (polite(fix(speed_mps=math.nan)), "nan", "NaN"),
        (spelled(lambda message: json.dumps(message).encode()), "missing-newline", "newline"),
        (spelled(lambda message: json.dumps(message).encode() + b"\\n"), "missing-newline", "backslash"),
        (spelled(lambda message: json.dumps(message, indent=2).encode() + b"\n"), "pretty-printed", "indented"),
        (spelled(lambda message: json.dumps(message).encode()) + b"\n", "multiple-objects", "share a line"),
        (spelled(lambda message: encode(message) + b"\n"), "blank-line", "blank line"),
        (spelled(lambda message: f"{message}\n".encode()), "invalid-json", "single quotes"),
        (spelled(lambda message: encode(json.dumps(message))), "not-an-object", "JSON object"),
        (b"\xef\xbb\xbf" + polite(fix()), "bom", "byte order mark"),
        (polite(fix()).decode().encode("utf-16"), "encoding", "not UTF-8"),
        (encode(PING) + "\xa0\n".encode(), "invalid-json", "not valid JSON"),
        (b"POST / HTTP/1.1\r\nHost: x\r\n\r\n", "invalid-json", "HTTP request"),
        (polite(fix(bearing_deg=-90)), "out-of-range", "modulo 360"),
        (polite(fix(151.2, -33.9)), "out-of-range", "swapped"),
        (polite({"cmd": "location", "lat": 1, "lng": 2}), "missing-field", "accuracy_m"),
        (polite(fix() | {"cmd": "gps"}), "unknown-command", "'location'"),
        (polite(reading("gyro", 0, 0, 0)), "unknown-sensor", "'gyroscope'"),
        (polite(reading("barometer") | {"values": 1013}), "wrong-type", "values must be a list"),
        (polite(reading("gyroscope", 0, 0)), "vector-length", "length 3"),
        (polite(reading("accelerometer", 0, 0.1, 1)), "unit-slip", "in g"),
        (polite(reading("gyroscope", 0, 0, 45)), "unit-slip", "degrees"),
        (polite(fix(speed=3)), "unknown-field", "'speed_mps'"),
        (polite(fix(lat=None)), "partial-null", "signal loss"),
        (encode(fix(), fix()), "no-ping", "ping"),
        (polite({"cmd": "wifi", "results": []}), "reserved-command", "wifi"),
        (polite(reading("barometer", 1013)), "refused", "not supported on Android"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_mistake_is_one_finding(data, rule, words):
    (finding,) = findings_for(data)
    assert finding.rule == rule
    assert words in finding.message


def test_pascals(agent):
    (finding,) = findings_for(polite(reading("barometer", 101_325)), agent.port)
    assert finding.rule == "unit-slip"
    assert finding.count == 3
    assert "Pa" in finding.message


def test_an_indented_command_hides_no_later_mistake():
    indented = json.dumps(reading("gyroscope", 0, 0, 0), indent=2).encode() + b"\n"
    with_bom = b"\xef\xbb\xbf" + encode(fix())
    unfinished = encode(fix()).rstrip()

    findings = findings_for(encode(PING) + indented + with_bom + unfinished)

    assert [finding.rule for finding in findings] == ["pretty-printed", "bom", "missing-newline"]


@pytest.mark.parametrize("commands", [1, 4])
def test_an_agent_that_answers_blank_lines_is_not_blamed_for_them(commands):
    def answer_every_line(sock):
        with sock.makefile("rb") as lines:
            for line in lines:
                sock.sendall(encode(OK if line.strip() else {"ok": False, "error": "not JSON"}))

    with agents.scripted(answer_every_line) as port:
        [finding] = findings_for(encode(PING) + (encode(fix()) + b"\n") * commands, port)

    assert finding.rule == "blank-line"
    assert finding.count == commands


def test_a_channel_that_the_agent_said_it_lacks():
    with scproxy.Agent() as android, scproxy.Proxy(RECORDING, to=android.port) as proxy, Client(proxy.port) as client:
        for message in (PING, {"cmd": "capabilities"}, reading("barometer", 1013)):
            client.ask(message)
    assert [(finding.rule, finding.line) for finding in scproxy.lint(RECORDING)] == [("unsupported-channel", 7)]


@pytest.mark.parametrize("lingers", [True, False])
def test_a_client_that_never_reads(lingers):
    with scproxy.Agent(delay=0.02) as agent, scproxy.Proxy(RECORDING, to=agent.port) as proxy:
        with socket.create_connection(proxy.address) as client:
            client.sendall(polite(fix()))
            if lingers:
                client.recv(1, socket.MSG_PEEK)
        wait_until(lambda: read_events(RECORDING, "close"))
    assert [finding.rule for finding in scproxy.lint(RECORDING)] == ["unread-replies"]


@pytest.mark.parametrize(
    ("reply", "rule"),
    [
        (None, "missing-reply"),
        (encode(OK, OK), "extra-reply"),
        (b"OK\n", "malformed-reply"),
        ({"ok": 1}, "malformed-reply"),
    ],
)
def test_an_agent_that_breaks_the_protocol(reply, rule):
    with agents.answering(lambda line: OK if b"ping" in line else reply) as port:
        assert [finding.rule for finding in findings_for(encode(PING, fix()), port)] == [rule]


def test_an_absent_agent():
    with agents.nobody() as port:
        assert [finding.rule for finding in findings_for(polite(fix()), port)] == ["connection-failed"]


def test_the_advice_fits_a_replay_that_failed_on_a_surplus_reply():
    source = write_recording(Path("source.jsonl"), [(0, fix())])
    greeting = {"ok": True, "version": "0.1.0"}
    with agents.answering(lambda line: encode(OK, OK) if b'"lat"' in line else greeting) as port:
        run("replay", source, "--to", port, "-o", RECORDING, code=3)
    [finding] = scproxy.lint(RECORDING)
    assert "more replies than it got commands" in finding.message
    assert "If it answers wrongly" in finding.remedy


def test_a_bare_carriage_return_is_only_space_in_a_command_or_a_reply():
    odd = encode(fix(provider="gps")).replace(b",", b",\r", 1)
    with agents.answering(lambda line: b'{"ok":true}\r\r\n') as port:
        assert [finding.rule for finding in findings_for(encode(PING) + odd, port)] == ["unknown-field"]
    scproxy.mutate(RECORDING, "shifted.jsonl", scproxy.Faults(noise=50, seed=1))
    assert scproxy.diff(RECORDING, "shifted.jsonl").fields["position"].max_error > 1


def test_a_correct_client_with_an_odd_moment_has_no_findings():
    readings = [reading("accelerometer", 0, 0, z) for z in (9.8, 9.8, 9.8, 1)]
    assert findings_for(polite(fix(satellites=12), LOSS | {"satellites": 0}, STATUS, *readings) + b"\r\n") == []


def test_several_recordings():
    findings_for(polite(fix(bearing_deg=400)))
    clean = write_recording(Path("clean.jsonl"), [(0, PING), (1, fix())])

    found = json.loads(run("lint", clean, RECORDING, "--json", code=1).stdout)["findings"]

    assert [(each["file"], each["rule"]) for each in found] == [("run.jsonl", "out-of-range")]


def test_exit_codes_and_json():
    findings_for(encode(fix(), fix(bearing_deg=400), fix(bearing_deg=500)))
    found = json.loads(run("lint", RECORDING, "--json", code=1).stdout)["findings"]
    assert [(each["rule"], each["severity"], each["line"], each["count"]) for each in found] == [
        ("no-ping", "warning", 3, 1),
        ("out-of-range", "error", 4, 2),
    ]
    assert "run.jsonl:3: warning no-ping" in run("lint", RECORDING, "--ignore", "out-of-range").stdout
    run("lint", RECORDING, "--ignore", "out-of-range", "--strict", code=1)
    assert "did you mean 'no-ping'" in run("lint", RECORDING, "--ignore", "noping", code=2).stderr
