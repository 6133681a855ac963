"""The simulated agent."""

import json

import pytest

import scproxy
from scproxy.errors import InputError
from tests.support import LOSS, OK, PING, ROOT, STATUS, Client, fix, reading, run, started


def test_the_agent_answers_all_seven_commands():
    with started("agent", "--listen", "0") as process, Client(process.port) as client, Client(process.port) as other:
        assert client.ask(PING) == {"ok": True, "agent": "SensorChaos", "version": "0.1.0"}
        assert client.ask({"cmd": "capabilities"})["capabilities"] == {
            "location": True,
            "sensor": True,
            "wifi": False,
            "cell": False,
        }
        assert client.ask(STATUS)["status"] == {"injecting": False, "location": None, "sensors": {}}
        assert client.ask(fix(satellites=9, unknown="ignored")) == OK
        assert client.ask(reading("gyroscope", 0, 0, 1)) == OK
        assert other.ask(STATUS)["status"] == {
            "injecting": True,
            "location": {"lat": 48, "lng": 11, "accuracy_m": 5, "satellites": 9},
            "sensors": {"gyroscope": [0, 0, 1]},
        }
        assert client.ask({"cmd": "wifi", "results": None}) == {"ok": True, "ignored": True}
        assert client.ask({"cmd": "cell", "towers": []}) == {"ok": True, "ignored": True}
        assert client.ask(LOSS) == OK
        assert client.ask(STATUS)["status"]["location"] is None
        assert client.ask(reading("barometer", 1000))["ok"] is False
        assert process.stop() == 0


def test_ios_has_a_barometer_and_no_satellites():
    with scproxy.Agent(platform="ios") as agent, Client(agent.port) as client:
        assert client.ask({"cmd": "capabilities"})["capabilities"]["barometer"] is True
        assert client.ask(reading("barometer", 1000)) == OK
        assert client.ask(fix(satellites=9)) == OK
        assert "satellites" not in agent.status()["location"]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"cmd": "foo"}, "unknown command: foo"),
        ([], "JSON object"),
        ({}, "missing field: cmd"),
        ({"cmd": "location", "lat": 1, "lng": 2}, "missing field: accuracy_m"),
        (fix(lat="48"), "lat must be a number"),
        (fix(lat=True), "lat must be a number"),
        (fix(lat=91), "lat must be from -90 to 90"),
        (fix(satellites=1.5), "integer"),
        (fix(speed_mps=None), "speed_mps must be a number"),
        (fix(lat=float("nan")), "invalid JSON"),
        (reading("accelerometer", 1, 2), "length 3"),
        (reading("lidar", 1), "unknown sensor"),
        (reading("gyroscope", 0, 0, 0) | {"accuracy": 4}, "from 0 to 3"),
        ({"cmd": "wifi"}, "missing field: results"),
    ],
)
def test_the_agent_refuses_and_keeps_its_state(agent, message, cause):
    with Client(agent.port) as client:
        reply = client.ask(message)
    assert reply["ok"] is False
    assert cause in reply["error"]
    assert not agent.status()["injecting"]


def test_blank_lines_get_no_reply_and_a_delay_keeps_order():
    with scproxy.Agent(delay="20ms") as agent, Client(agent.port) as client:
        replies = client.finish(b'\n  \r\n{"cmd":"ping"}\r\nnonsense\n').splitlines()
    assert [json.loads(reply)["ok"] for reply in replies] == [True, False]


def test_an_old_agent_reports_its_version_and_a_replay_rejects_it():
    with started("agent", "--listen", 0, "--agent-version", "0.0.9") as process, Client(process.port) as client:
        assert client.ask(PING)["version"] == "0.0.9"
        done = run("replay", ROOT / "scenarios/tunnel-multi-sensor.json", "--to", process.port, code=3)
    assert "is version 0.0.9" in done.stderr


def test_a_bridge_has_no_version_to_choose():
    with pytest.raises(InputError, match="simulated agent"):
        scproxy.Agent(to="nmea=0", agent_version="0.0.9")


@pytest.mark.parametrize(
    ("platform", "unix_ms", "error"),
    [("any", 5, None), ("any", -1, "from 1970"), ("any", "5", "a number"), ("android", 5, "unknown command: clock")],
)
def test_only_an_agent_with_a_clock_takes_a_valid_clock_command(platform, unix_ms, error):
    with scproxy.Agent(platform=platform) as agent, Client(agent.port) as client:
        reply = client.ask({"cmd": "clock", "unix_ms": unix_ms})
    if error:
        assert error in reply["error"]
    else:
        assert reply == OK
