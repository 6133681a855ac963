"""Waiting for a target that goes away."""

import itertools
import json
import math
from contextlib import ExitStack
from pathlib import Path

import pytest

import scproxy
from tests import agents
from tests.player.helpers import climbing, climbing_slowly, flaky, latitudes, slow_climb, target
from tests.support import STATUS, Client, delivered, fix, reading, started, wait_until, write_recording


@pytest.mark.parametrize("reconnect", [False, True])
def test_an_agent_that_is_killed_and_restarted(reconnect):
    source = climbing(20, magnetometer=[1, 2, 3], update_intervals_ms={"location": 1000, "sensors": 100_000})
    with started("agent", "--listen", 0) as first:
        port = first.port
        extra = ["--reconnect"] * reconnect
        with started(
            "replay", source, "--to", port, "--speed", 20, "--assert-no-crash", "--report", "report.json", *extra
        ) as process:
            with Client(port) as client:
                wait_until(lambda: (client.ask(STATUS)["status"]["location"] or fix(0))["lat"] >= 3)
            first.popen.kill()
            first.wait()
            process.expect("lost the connection")
            with scproxy.Proxy("second.jsonl", listen=port, to="sim"):
                assert process.wait() == 1
    report = json.loads(Path("report.json").read_text())
    assert report["connection_drops"] == 1
    assert not report["assertions"][0]["passed"]
    assert (report["error"] is None) == reconnect
    if reconnect:
        resumed = [message for _, message in delivered(Path("second.jsonl"))]
        assert resumed[1] == reading("magnetometer", 1, 2, 3)
        assert 3 <= latitudes(resumed)[0] < 20
        assert latitudes(resumed)[1:] == list(range(math.floor(latitudes(resumed)[0]) + 1, 21))


def test_reconnect_gives_up():
    with agents.nobody() as port:
        assert scproxy.replay(climbing(1), to=port, reconnect=True, reconnect_timeout=0.6).exit_code == 3


def test_reconnecting_at_full_speed_delivers_every_fix():
    heard = []
    attempts = itertools.count(1)

    def survives(message):
        if next(attempts) % 25 == 0:
            return False
        heard.append(round(message["lat"] * 100))
        return True

    with flaky(survives) as port:
        result = scproxy.replay(climbing_slowly(60), to=port, speed="max", reconnect=True)
    assert result.ok
    assert result.commands_sent == 61
    assert list(dict.fromkeys(heard)) == list(range(61))
    assert result.connection_drops >= 2


def test_an_agent_that_any_fix_kills_is_given_up_on():
    with flaky(lambda message: False) as port:
        result = scproxy.replay(climbing_slowly(60), to=port, speed=20, reconnect=True, reconnect_timeout=0.5)
    assert result.exit_code == 3


def test_each_drop_of_a_connection_that_had_worked_gets_the_full_wait():
    def serve(sock):
        sock.settimeout(0.7 if len(connections) < 2 else None)
        connections.append(sock)
        while data := sock.recv(999):
            sock.sendall(json.dumps(agents.GREETING).encode() * data.count(b"\n") + b"\n")

    connections = []
    with (
        agents.scripted(serve) as port,
        scproxy.Replay(climbing_slowly(1), to=port, reconnect=True, reconnect_timeout=0.5) as replay,
    ):
        wait_until(lambda: len(connections) == 3 or replay.result)
        assert not replay.result


def test_an_agent_that_restarts_during_a_later_source_gets_every_channel_back():
    first = {"duration_s": 1, "baseline": {"barometer": [1000]}}
    later = slow_climb(9)
    later["timeline"].insert(1, {"at_s": 5, "location": {"lat": 0.05}, "note": "half way"})
    with ExitStack() as running:
        port = running.enter_context(scproxy.Agent(platform="any")).port
        with scproxy.Replay([first, later], to=port, speed="max", reconnect=True) as replay:
            replay.play_until("half way")
            running.close()
            with scproxy.Agent(listen=port, platform="any") as restarted:
                assert replay.finish().ok
                assert restarted.status()["sensors"] == {"barometer": [1000]}


def test_reconnecting_in_a_gap_does_not_hide_a_command_that_was_passed_over():
    recording = write_recording(Path("run.jsonl"), [(0, fix(1)), (0.01, fix(2)), (6000, fix(3))])
    with target("passes over one") as forgetful:
        result = scproxy.replay(recording, to=forgetful.port, timeout=1.5, reconnect=True)
    assert forgetful.taken == [fix(2)]
    assert "no reply to a command" in result.error


def test_a_crash_fails_its_assertion_also_in_a_run_that_is_left_early():
    with (
        target("returns", at=3) as crashing,
        scproxy.Replay(climbing(60), to=crashing.port, speed="max", reconnect=True, assert_no_crash=True) as replay,
    ):
        replay.play_until(10)
    assert not replay.result.interrupted
    assert replay.result.exit_code == 1
