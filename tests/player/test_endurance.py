"""Replays that are long, interrupted, or up against an agent that fails."""

import contextlib
import itertools
import json
import math
import signal
import time
from pathlib import Path

import pytest

import scproxy
from scproxy.faults.setup import FaultSetup
from scproxy.player.account import Due
from scproxy.player.playback import Place, Playback
from scproxy.sources.program import Program
from tests import agents
from tests.support import (
    Client,
    fix,
    plan,
    posix_only,
    reading,
    run,
    started,
    wait_until,
    write_recording,
    write_scenario,
)

SOURCE = Path("source.json")
FAR = {"offset": {"north": 5000}}


def climbing(seconds, **baseline):
    keyframes = [{"at_s": 0, "location": {"lat": 0}}, {"at_s": seconds, "location": {"lat": seconds / 100}}]
    return write_scenario(SOURCE, keyframes, seconds, **baseline)


def flaky(on_fix):
    """An agent that closes the connection instead of answering when `on_fix(message)` is false."""

    def serve(sock):
        with sock.makefile("rb") as lines:
            for line in lines:
                if b"location" in line and not on_fix(json.loads(line)):
                    return
                sock.sendall(json.dumps(agents.GREETING).encode() + b"\n")

    return agents.scripted(serve)


def test_reconnecting_at_full_speed_delivers_every_fix():
    heard, attempts = [], itertools.count(1)
    with flaky(lambda message: next(attempts) % 25 and not heard.append(round(message["lat"] * 100))) as port:
        result = scproxy.replay(climbing(60), to=port, speed="max", reconnect=True)
    assert (result.ok, result.commands_sent, list(dict.fromkeys(heard))) == (True, 61, list(range(61)))
    assert result.connection_drops >= 2


def test_an_agent_that_any_fix_kills_is_given_up_on():
    with flaky(lambda message: False) as port:
        assert scproxy.replay(climbing(60), to=port, speed=20, reconnect=True, reconnect_timeout=0.5).exit_code == 3


@pytest.mark.parametrize("action", [{"throttle": {"bytes_per_second": 500}}, "split"], ids=["throttle", "split"])
def test_a_frozen_agent_times_out_under_a_slow_link(action):
    with agents.answering(lambda line: None if b"location" in line else agents.GREETING) as port:
        result = scproxy.replay(climbing(60), to=port, speed=100, loop=math.inf, faults=plan(action), timeout=0.5)
    assert "no reply" in result.error


def test_a_line_that_takes_longer_than_the_timeout_to_leave_is_no_fault_of_the_agent():
    slow = plan({"throttle": {"bytes_per_second": 80}})
    assert scproxy.replay(write_scenario(SOURCE, duration=0), to="sim", faults=slow, timeout=0.6).ok


@posix_only
def test_time_in_which_the_process_stood_still_is_a_pause():
    def answer(line):
        time.sleep(0.003)
        return agents.GREETING

    source = climbing(600, update_intervals_ms={"location": 10})
    with (
        agents.answering(answer) as port,
        started("replay", source, "--to", port, "--timeout", 1, "--control", 0) as process,
    ):
        with Client(process.control_port) as control:
            position = lambda: control.ask({"cmd": "status"})["status"]["position_s"]  # noqa: E731
            before = wait_until(position)
            process.popen.send_signal(signal.SIGSTOP)
            time.sleep(2.5)
            process.popen.send_signal(signal.SIGCONT)
            assert wait_until(lambda: (now := position()) > before + 0.2 and now) < before + 2.5
        assert process.stop() == 130


@posix_only
@pytest.mark.parametrize("actions", [[FAR], [FAR, {"delay": {"latency": 0.2}}], ["loss"], [FAR, "split"]], ids=str)
def test_ctrl_c_leaves_the_true_value(agent, actions):
    Path("plan.json").write_text(json.dumps(plan(*actions).plan))
    source = write_scenario(SOURCE, duration=600)
    with started("replay", source, "--to", agent.port, "--speed", 50, "--faults", "plan.json", "--noise", 9) as process:
        wait_until(lambda: agent.status()["injecting"])
        assert process.stop(signal.SIGINT) == 130
    assert agent.status()["location"]["lat"] == 48


def test_a_replay_that_loses_its_connection_restores_on_another_or_says_what_is_left(caplog):
    heard, attempts = [], itertools.count()
    with flaky(lambda message: next(attempts) != 3 and not heard.append(message["lat"])) as port:
        assert scproxy.replay(write_scenario(SOURCE), to=port, speed=50, faults=plan(FAR)).exit_code == 3
    assert (heard[0] > 48.04, heard[-1], "may be left" in caplog.text) == (True, 48, False)
    with flaky(lambda message: False) as port:
        scproxy.replay(SOURCE, to=port, faults=plan(FAR))
    assert "a fault may be left" in caplog.text


def test_a_run_that_delivers_nothing_fails():
    late = write_scenario(SOURCE, [{"at_s": 8, "barometer": [1000]}], location=None)
    with scproxy.Agent(platform="android") as agent:
        assert "has no barometer" in scproxy.replay(late, to=agent.port, loop=math.inf).error
    assert (
        "nothing was delivered" in scproxy.replay(scproxy.load(late, end=5), to="sim", speed="max", loop=math.inf).error
    )
    assert scproxy.replay(climbing(3), to="sim", speed="max", faults=scproxy.Faults(drop=1)).exit_code == 3


def test_starting_inside_a_detachment_sends_nothing_until_it_ends():
    entries = {
        "out": {"start": 1, "duration": 1, "call": {"path": "communication.a.detach"}},
        "back": {"start": 7, "call": {"path": "communication.a.attach"}},
    }
    with agents.spy() as (port, received):
        scproxy.replay(
            scproxy.load(climbing(9), start=4), to=port, speed="max", faults=scproxy.Faults(plan={"scenarios": entries})
        )
    assert [round(json.loads(line)["lat"] * 100) for line in received] == [7, 8, 9]


def test_a_long_seek_leaves_the_controls_alive_and_the_agent_unblamed(agent):
    release = []

    def slow(command, t, random):
        wait_until(lambda: t < 100 or release)
        return command

    faults = scproxy.Faults(custom=[slow])
    with scproxy.Replay(climbing(600), to=agent.port, faults=faults, timeout=0.3) as run:
        run.play_until(0)
        assert run.control("seek", 590).items() >= {"seeking": True, "position_s": 590}.items()
        time.sleep(0.5)
        assert run.control("seek", "+5")["position_s"] == 595
        release.append(True)
        run.control("speed", "max")
        assert run.finish().commands_sent == 7


def test_the_clock_stands_in_a_pause_and_while_nobody_listens():
    now = [100.0]
    playback = Playback([Program(scproxy.load(climbing(10)), passes=2)], FaultSetup(), 2, lambda: now[0])
    playback.take(playback.seek, playback.prepare(playback.seek))

    def after(seconds):
        now[0] += seconds
        return [each.t for each in playback.poll(99) if isinstance(each, Due)]

    assert after(50) == []
    playback.wait(False)
    assert (after(1), playback.deadline) == ([0, 1, 2], 151.5)
    playback.pause()
    assert after(50) == []
    playback.resume(Place(0, 4.5))
    assert (after(50), playback.position, playback.is_at_rest) == ([3, 4], 4.5, True)
    playback.set_speed(10)
    playback.resume()
    assert after(0.66) == [5, 6, 7, 8, 9, 10, 10.000001, 11]
    assert (len(after(9)), playback.ended) == (9, True)


def test_natural_keeps_each_channel_at_its_own_rate_with_the_speed_of_the_track(caplog):
    caplog.set_level("INFO")
    fixes = [(t, fix(t * 7.5 / 111_195, speed_mps=7.5)) for t in range(101)]
    recording = write_recording(
        Path("run.jsonl"),
        sorted([*fixes, *((n / 4, reading("barometer", n)) for n in range(401))], key=lambda pair: pair[0]),
    )
    with agents.spy() as (port, received):
        scproxy.replay(recording, to=port, speed=100, natural=True)
        assert "--natural" not in caplog.text
        sent = [json.loads(line) for line in received]
        scproxy.replay(recording, to=port, speed=1000)
        assert "--natural" in caplog.text
    track = [(round(each["speed_mps"]), each["bearing_deg"]) for each in sent if "lat" in each]
    assert (track, len(sent)) == ([(750, 0)] * 2, 2 + 5)


@pytest.mark.parametrize(
    "mistake", [["absent.json"], [SOURCE, "--sped", 2], [SOURCE, "--start", "soon"], [SOURCE, "--noise", -1]]
)
def test_an_earlier_report_does_not_outlive_bad_input(mistake):
    scproxy.replay(climbing(0), to="sim", report="report.json", junit="junit.xml")
    run("replay", *mistake, "--to", "sim", "--report", "report.json", "--junit=junit.xml", code=2)
    assert [path.name for path in Path().iterdir()] == [SOURCE.name]


def test_expect_is_listed_as_skipped():
    source = json.loads(climbing(0).read_text()) | {"expect": {"anything": 1}}
    SOURCE.write_text(json.dumps(source))
    done = run(
        "replay", SOURCE, "--to", "sim", "--report", "report.json", "--junit", "junit.xml", "--loop", 2, "--speed", 99
    )
    assert done.stderr.count("expect") == 1
    assert json.loads(Path("report.json").read_text())["skipped"] == ["expect"]
    assert "<skipped" in Path("junit.xml").read_text()


def test_each_drop_of_a_connection_that_had_worked_gets_the_full_wait():
    def serve(sock):
        sock.settimeout(0.7 if len(connections) < 2 else None)
        connections.append(sock)
        while data := sock.recv(999):
            sock.sendall(json.dumps(agents.GREETING).encode() * data.count(b"\n") + b"\n")

    connections = []
    with (
        agents.scripted(serve) as port,
        scproxy.Replay(climbing(1), to=port, reconnect=True, reconnect_timeout=0.5) as run,
    ):
        wait_until(lambda: len(connections) == 3 or run.result)
        assert not run.result


def test_a_true_value_that_the_agent_refuses_is_named(caplog):
    def answer(line):
        return {"ok": False, "error": "no"} if b"48.0," in line else agents.GREETING

    with agents.answering(answer) as port, scproxy.Replay(write_scenario(SOURCE), to=port, faults=plan(FAR)) as run:
        run.play_until(0)
    assert "a fault may be left" in caplog.text


def test_a_recording_that_is_replaced_during_a_loop_ends_it(agent):
    recording = write_recording(Path("run.jsonl"), [(0, fix()), (1, fix())])
    with started("replay", recording, "--to", agent.port, "--loop", "--speed", 50) as process:
        wait_until(lambda: agent.status()["injecting"])
        recording.write_bytes(b"")
        assert process.wait() == 3
    assert "replaced, cut or removed" in process.output


@pytest.mark.parametrize("wait", [lambda run: run.finish(), lambda run: run.play_until(2)], ids=["finish", "until"])
def test_the_error_of_a_custom_action_reaches_the_call_that_waits(wait):
    faults = scproxy.Faults(custom=[lambda command, t, random: 1 / 0])
    with (
        contextlib.suppress(ZeroDivisionError),
        scproxy.Replay(climbing(3), to="sim", speed="max", faults=faults, control=0) as run,
    ):
        try:
            raised = wait(run)
        except Exception as error:
            raised = error
    assert isinstance(raised, ZeroDivisionError)


def test_smooth_is_for_the_sources_that_can_take_it():
    Path("a.route").write_text("goto 48,11\ntravel 48.0003,11 30km/h\n")
    run("replay", "a.route", climbing(1), "--smooth", "--to", "sim", "--speed", "max")
    assert "--smooth is for" in run("replay", SOURCE, "--smooth", "--to", "sim", code=2).stderr


def test_a_url_in_the_place_of_a_source_is_not_shown():
    said = run("replay", "appium=http://me:secret@127.0.0.1:1/session/1", "--to", "sim", code=2).stderr
    assert "--to" in said and "secret" not in said
