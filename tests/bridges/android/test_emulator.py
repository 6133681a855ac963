"""The emulator's bridge against a fake console, and through it the behaviour that all bridges share."""

import json
import re
from contextlib import ExitStack
from pathlib import Path

import pytest
import trio

import scproxy
from scproxy.bridges.targets import open_target, parse_target
from tests.bridges.android.fake_console import SENSORS_AT_REST, console
from tests.bridges.bridged import FULL, bridged, errors, free_port, recording
from tests.support import LOSS, OK, STATUS, Client, encode, fix, reading, run, started, wait_until

TOKEN = "s3cr3t/T0ken+"


@pytest.fixture(autouse=True)
def token_file(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    path = tmp_path / ".emulator_console_auth_token"
    path.write_text(TOKEN + "\n")
    return path


def test_values_arrive_in_the_consoles_order_and_units_and_sensors_are_put_back():
    with console(token=TOKEN) as emulator:
        with bridged(f"emulator={emulator.port}") as client:
            assert client.ask(fix(-33.9, 151.2, **FULL)) == OK
            assert client.ask(fix(1e-7, 0, satellites=0)) == OK
            assert client.ask(fix(satellites=31)) == OK
            for index, sensor in enumerate(["accelerometer", "gyroscope", "magnetometer"]):
                assert client.ask(reading(sensor, index, -2.5, 3)) == OK
            assert client.ask(reading("barometer", 990.5)) == OK
            assert list(emulator.sensors.values()) == [[0, -2.5, 3], [1, -2.5, 3], [2, -2.5, 3], [990.5]]
        assert emulator.fixes[0] == {
            "lat": -33.9,
            "lng": 151.2,
            "altitude": 10.5,
            "knots": pytest.approx(16.1339, 1e-5),
            "heading": 0,
        }
        assert emulator.fixes[1]["lat"] == 1e-7
        assert emulator.sensors == SENSORS_AT_REST


@pytest.mark.parametrize("is_rewritten", [False, True])
def test_the_heading_is_always_sent_and_the_warning_says_whether_it_arrives(caplog, is_rewritten):
    with console(is_rewritten=is_rewritten) as emulator, bridged(f"emulator={emulator.port}") as client:
        assert client.ask(fix(1, 2, bearing_deg=92.5)) == OK
    assert "geo fix 2 1 0 12 0 92.5\n" in emulator.heard
    assert ("bearing_deg" in caplog.text) != is_rewritten
    assert "--to android-app" in caplog.text


def test_replies_keep_their_order_and_the_targets_error_is_the_refusal():
    with (
        console(disabled=["gyroscope", "pressure"], delay=0.01) as emulator,
        bridged(f"emulator={emulator.port}") as client,
    ):
        messages = [fix(1), STATUS, {"cmd": "x"}, reading("gyroscope", 1, 2, 3), LOSS, {"cmd": "capabilities"}, STATUS]
        replies = list(map(json.loads, client.finish(encode(*messages)).splitlines()))
    assert [reply["ok"] for reply in replies] == [True, True, False, False, True, True, True]
    assert replies[1]["status"]["location"]["lat"] == 1
    assert replies[3]["error"] == "KO: 'gyroscope' sensor is disabled."
    assert replies[4]["ignored"]
    assert replies[5]["capabilities"]["sensor"]
    assert "barometer" not in replies[5]["capabilities"]
    assert replies[6]["status"]["sensors"] == {}


def test_what_cannot_be_carried_is_said_once(caplog):
    with console() as emulator, bridged(f"emulator={emulator.port}") as client:
        for message in 2 * [fix(), fix(**FULL), LOSS, reading("gyroscope", 0, 0, 0) | {"accuracy": 1}]:
            client.ask(message)
    said = [re.search("cannot carry ([^;]+)", message)[1] for message in caplog.messages]
    assert said == ["accuracy_m", "satellites or bearing_deg", "a signal loss", "a sensor's accuracy"]
    assert "-no-passive-gps" in caplog.messages[2]


async def test_a_slow_target_gets_the_waiting_values_even_when_the_caller_is_cancelled():
    with console(delay=0.05) as emulator:
        with trio.CancelScope() as scope:
            async with open_target(parse_target(f"emulator={emulator.port}")) as endpoint:
                endpoint.expect(["location", "lat", "bearing_deg", "loss", "barometer"])
                assert endpoint.not_carried == ["bearing_deg", "loss"]
                async with await trio.open_tcp_stream(*endpoint.address) as stream:
                    await stream.send_all(encode(*[fix(lat) for lat in range(5)], reading("gyroscope", 1, 2, 3)))
                    await stream.receive_some()
                    scope.cancel()
                    await trio.lowlevel.checkpoint()
        assert [each["lat"] for each in emulator.fixes] == list(range(5))
        assert "sensor set gyroscope 1:2:3\n" in emulator.heard
        assert emulator.sensors == SENSORS_AT_REST


def test_a_target_that_goes_away_closes_the_connections_and_is_tried_again():
    port = free_port()
    first = ExitStack()
    first.enter_context(console(port=port))
    with first, scproxy.Agent(to=f"emulator={port}") as agent:
        with Client(agent.port) as client:
            assert client.ask(fix(1)) == OK
            first.close()
            assert client.replies.read() == b""
        with Client(agent.port) as client:
            assert client.replies.read() == b""
        with console(port=port) as emulator, Client(agent.port) as client:
            assert client.ask(STATUS)["status"]["location"] is None
            assert client.ask(fix(2)) == OK
            assert agent.status()["location"]["lat"] == 2
            assert emulator.fixes[0]["lat"] == 2


def test_a_replay_outlasts_a_restart_and_reports_what_the_target_missed(tmp_path):
    port = free_port()
    source = recording(tmp_path, [fix(lat, bearing_deg=9) for lat in range(80)], gap=0.01)
    with ExitStack() as stack:
        first = stack.enter_context(console(port=port))
        with started("replay", source, "--to", f"emulator={port}", "--reconnect", "--report", "r.json") as replay:
            wait_until(lambda: first.fixes)
            stack.close()
            replay.expect("lost the connection to the emulator")
            with console(port=port) as second:
                assert replay.wait() == 0
    report = json.loads(Path("r.json").read_text())
    assert {each["lat"] for each in first.fixes + second.fixes} == set(range(80))
    assert report["not_carried"] == ["accuracy_m", "bearing_deg"]
    assert replay.output.index("cannot carry") < replay.output.index("replaying")
    assert replay.output.count("cannot carry") == 1
    assert replay.output.count("lost the connection") == 1


def test_each_failure_to_log_in_is_one_message_without_the_token(tmp_path, token_file):
    def error_for(port):
        with pytest.raises(scproxy.NetworkError) as raised, bridged(f"emulator={port}"):
            pass
        assert TOKEN not in str(raised.value)
        return str(raised.value)

    with console(token="another") as emulator:
        done = run("replay", recording(tmp_path, [fix()]), "--to", f"emulator={emulator.port}", code=3)
    (error,) = errors(done)
    assert "refused the token" in error
    assert TOKEN not in done.stdout + done.stderr
    assert "start the emulator" in error_for(free_port())
    with console(token=TOKEN, banner="220 Authentication required") as stranger:
        assert "does not answer as an emulator's console" in error_for(stranger.port)
        assert stranger.heard == []
    with console(token=TOKEN) as emulator:
        token_file.write_text("one\ntwo")
        assert "one line" in error_for(emulator.port)
        token_file.unlink()
        assert "cannot read" in error_for(emulator.port)
        assert emulator.heard == []
