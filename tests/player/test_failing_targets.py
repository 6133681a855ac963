"""A replay passes only if its targets got the run."""

import json
import math
import socket
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

import scproxy
from scproxy.protocol.device import Device
from tests import agents
from tests.player.helpers import GATES, SOURCE, answering_fixes, climbing, climbing_slowly, slow_climb, target
from tests.support import fix, plan, run, started, wait_until, write_recording, write_scenario


@pytest.mark.parametrize(
    ("greeting", "cause"),
    [
        ({"ok": True, "version": "0.0.9"}, "upgrade it"),
        ({"ok": True, "version": "0.1.0-rc1"}, "upgrade it"),
        (b"HTTP/1.1 400\n", "SensorChaos agent"),
        (None, "did not answer ping"),
    ],
)
def test_an_unfit_agent_is_refused(greeting, cause):
    with agents.answering(lambda _: greeting) as port:
        result = scproxy.replay(climbing(1), to=port, timeout=0.6)
    assert result.exit_code == 3
    assert result.commands_sent == 0
    assert cause in result.error


def test_an_absent_agent_is_one_message_and_still_a_report():
    with agents.nobody() as port:
        done = run("replay", climbing(1), "--to", port, "--report", "report.json", code=3)
    (message,) = done.stderr.splitlines()
    assert message.startswith(f"error: cannot connect to the agent at 127.0.0.1:{port} (connection refused)")
    assert json.loads(Path("report.json").read_text())["commands_sent"] == 0


def test_a_replay_goes_on_past_refusals_and_fails_at_the_end():
    with answering_fixes({"ok": False, "error": "no\x1b[2J"}) as port:
        done = run("replay", climbing(4), "--to", port, "--speed", "max", code=3)
    assert "sent 5 commands" in done.stdout
    assert "refused 5 commands: no\\x1b[2J" in done.stderr


def test_a_silent_agent_times_out_with_a_bounded_number_in_flight():
    heard = []
    with agents.answering(lambda line: heard.append(line) if b"location" in line else agents.GREETING) as port:
        result = scproxy.replay(write_scenario(SOURCE, duration=5000), to=port, speed="max", timeout=0.6)
    assert "no reply for 0.6 s" in result.error
    assert 100 < len(heard) < 1000


def test_a_surplus_reply_does_not_hide_the_refusal_of_the_last_fix():
    device = Device("any")
    special = {0: b'{"ok":true}\n{"ok":true}\n', 0.05: b'{"ok":false,"error":"no"}\n'}
    with agents.answering(lambda line: special.get(json.loads(line).get("lat"), device.answer(line) + b"\n")) as port:
        assert scproxy.replay(slow_climb(5), to=port, speed="max").exit_code == 3


def test_play_until_raises_for_a_refusal_and_for_one_absent_target(agent):
    with target("refuses", 3) as refusing, scproxy.Replay(slow_climb(60), to=refusing.port, speed="max") as replay:
        replay.play_until(2)
        with pytest.raises(scproxy.NetworkError, match="not this one"):
            replay.play_until(30)
    assert replay.result.exit_code == 3
    assert replay.result.refusals == 1
    with agents.nobody() as away, scproxy.Replay(slow_climb(60), to=[agent.port, away], speed="max") as replay:
        with pytest.raises(scproxy.NetworkError, match=f"on 127.0.0.1:{away}: cannot connect"):
            replay.play_until(30)
        assert replay.control("status")["targets"][1]["state"] == "failed"
    assert f"on 127.0.0.1:{away}: cannot connect" in replay.result.error


def test_an_agent_that_is_absent_or_dies_raises():
    with (
        agents.nobody() as port,
        pytest.raises(scproxy.NetworkError, match="cannot connect"),
        scproxy.Replay(GATES, to=port),
    ):
        pass
    with ExitStack() as running:
        agent = running.enter_context(scproxy.Agent())
        with scproxy.Replay(GATES, to=agent.port, speed=100) as replay:
            running.close()
            with pytest.raises(scproxy.NetworkError, match="lost the connection"):
                replay.play_until(50)
            assert replay.finish().exit_code == 3


def test_a_target_that_dies_in_a_long_gap_ends_the_run_at_once():
    with ExitStack() as running:
        port = running.enter_context(scproxy.Agent()).port
        with scproxy.Replay(write_recording(Path("run.jsonl"), [(0, fix()), (6000, fix())]), to=port) as replay:
            replay.play_until(0)
            replay.play()
            running.close()
            assert wait_until(lambda: replay.result).exit_code == 3


@pytest.mark.parametrize("action", [{"throttle": {"bytes_per_second": 500}}, "split"], ids=["throttle", "split"])
def test_a_frozen_agent_times_out_under_a_slow_link(action):
    with answering_fixes(None) as port:
        result = scproxy.replay(
            climbing_slowly(60), to=port, speed=100, loop=math.inf, faults=plan(action), timeout=0.5
        )
    assert "no reply" in result.error


def test_a_run_that_delivers_nothing_fails():
    late = write_scenario(SOURCE, [{"at_s": 8, "barometer": [1000]}], location=None)
    with scproxy.Agent(platform="android") as agent:
        assert "has no barometer" in scproxy.replay(late, to=agent.port, loop=math.inf).error
    before_it = scproxy.load(late, end=5)
    assert "nothing was delivered" in scproxy.replay(before_it, to="sim", speed="max", loop=math.inf).error
    assert scproxy.replay(climbing_slowly(3), to="sim", speed="max", faults=scproxy.Faults(drop=1)).exit_code == 3


def test_a_recording_that_is_cut_while_it_plays_fails_with_its_report():
    recording = write_recording(Path("run.jsonl"), [(t, fix(t / 100)) for t in range(3000)])
    with scproxy.Replay(recording, to="sim", speed="max", report="report.json") as replay:
        with recording.open("r+b") as file:
            file.truncate(recording.stat().st_size // 2)
        result = replay.finish()
    assert result.exit_code == 3
    assert not json.loads(Path("report.json").read_text())["ok"]
    assert "run.jsonl" in result.error


def test_a_recording_that_is_replaced_during_a_loop_ends_it(agent):
    recording = write_recording(Path("run.jsonl"), [(0, fix()), (1, fix())])
    with started("replay", recording, "--to", agent.port, "--loop", "--speed", 50) as process:
        wait_until(lambda: agent.status()["injecting"])
        recording.write_bytes(b"")
        assert process.wait() == 3
    assert "replaced, cut or removed" in process.output


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can be told to acknowledge at once")
def test_a_crash_is_put_at_its_command_for_an_agent_that_bundles_its_replies():
    def serve_nine_fixes(listener):
        connection, _ = listener.accept()
        device = Device("any")
        fixes = 0
        with connection, connection.makefile("rb") as lines:
            for line in lines:
                fixes += b'"location"' in line
                if fixes == 10:
                    return
                connection.sendall(device.answer(line.rstrip()) + b"\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        agent = threading.Thread(target=serve_nine_fixes, args=[listener], daemon=True)
        agent.start()
        result = scproxy.replay(climbing(70), to=listener.getsockname()[1], speed="max")
    assert result.commands_accepted == 9
    assert result.failed_at_s == 9
