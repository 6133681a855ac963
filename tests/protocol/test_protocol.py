import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import scproxy
from scproxy.errors import InputError
from scproxy.net.address import parse_address
from scproxy.protocol.lines import MAX_DEPTH, UNREADABLE, Framer, parse
from scproxy.units import parse_ground_speed, parse_speed, parse_time
from tests.support import LOSS, OK, PING, STATUS, Client, fix, reading, started


@given(st.lists(st.binary(max_size=12).map(lambda data: data.replace(b"\0", b"\n"))))
def test_framing_does_not_depend_on_chunks(chunks):
    framer = Framer()
    lines = [line for chunk in chunks for line in framer.feed(chunk)]
    assert [*lines, bytes(framer.partial)] == b"".join(chunks).split(b"\n")


@pytest.mark.parametrize("size", [1, 3, 100])
def test_framing_stops_at_the_first_line_past_the_limit(size):
    framer, data, lines = Framer(limit=5), b"12345\nab\n123456\nafter\n", []
    for start in range(0, len(data), size):
        if not framer.overflowed:
            lines += framer.feed(data[start : start + size])
    assert (lines, framer.overflowed) == ([b"12345", b"ab"], True)


def test_nesting_is_limited():
    assert parse(b"[" * MAX_DEPTH + b" 1" + b"]" * MAX_DEPTH) is not UNREADABLE
    assert parse(b"[" * (MAX_DEPTH + 1) + b"]" * (MAX_DEPTH + 1)) is UNREADABLE
    assert parse(json.dumps([[1]] * 500).encode()) == [[1]] * 500


@pytest.mark.parametrize(
    ("text", "seconds"),
    {"90": 90, "90s": 90, "1.5m": 90, "250ms": 0.25, "1:30": 90, "1:02:03.5": 3723.5, "0": 0}.items(),
)
def test_times(text, seconds):
    assert parse_time(text) == seconds


def test_speeds_and_addresses():
    assert [parse_speed(text) for text in ("10", "10X", "0.5")] == [10, 10, 0.5]
    assert parse_ground_speed("36 km/h") == pytest.approx(10)
    assert [str(parse_address(text)) for text in (80, "phone:80", "[::1]:80")] == [
        "127.0.0.1:80",
        "phone:80",
        "[::1]:80",
    ]


@pytest.mark.parametrize(
    ("parser", "text"),
    [
        (parse_time, "-1"),
        (parse_time, "nan"),
        (parse_time, "1:75"),
        (parse_speed, "0"),
        (parse_ground_speed, "50"),
        (parse_address, "70000"),
        (parse_address, "host"),
    ],
)
def test_bad_quantities_are_named(parser, text):
    with pytest.raises(InputError, match=f"'{text}' is not"):
        parser(text)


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
        assert client.ask(fix(satellites=9, unknown="ignored")) == client.ask(reading("gyroscope", 0, 0, 1)) == OK
        assert other.ask(STATUS)["status"] == {
            "injecting": True,
            "location": {"lat": 48, "lng": 11, "accuracy_m": 5, "satellites": 9},
            "sensors": {"gyroscope": [0, 0, 1]},
        }
        assert (
            client.ask({"cmd": "wifi", "results": None})
            == client.ask({"cmd": "cell", "towers": []})
            == {"ok": True, "ignored": True}
        )
        assert client.ask(LOSS) == OK
        assert client.ask(STATUS)["status"]["location"] is None
        assert client.ask(reading("barometer", 1000))["ok"] is False
        assert process.stop() == 0


def test_ios_has_a_barometer_and_no_satellites():
    with scproxy.Agent(platform="ios") as agent, Client(agent.port) as client:
        assert client.ask({"cmd": "capabilities"})["capabilities"]["barometer"] is True
        assert client.ask(reading("barometer", 1000)) == client.ask(fix(satellites=9)) == OK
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
