"""Steering a replay from Python, and from its control port."""

import json
import subprocess
import time
from pathlib import Path

import pytest
import trio

import scproxy
from tests import agents
from tests.cli.terminal import ENTER, TAB, in_terminal
from tests.player.helpers import GATES, answering_fixes, climbing_slowly, latitude, latitudes, outage, saved
from tests.support import SCPROXY, Client, plan, posix_only, run, started, wait_until


def test_a_run_waits_at_the_start_and_stays_where_it_is_told(agent):
    with scproxy.Replay(GATES, to=agent.address, speed=500) as replay:
        assert not agent.status()["injecting"]
        for until, expected in ((7.5, 7), ("gate", 20), ("Gate", 40), ("0:45", 45)):
            replay.play_until(until)
            assert latitude(agent) == expected
            assert replay.control("status")["paused"]
        with pytest.raises(scproxy.InputError, match="past 3 s; seek goes back"):
            replay.play_until(3)
        with pytest.raises(scproxy.InputError, match=r"unknown note 'Gates'.* Gate$"):
            replay.play_until("Gates")
        for to, expected in (("-30", 15), ("Gate", 20), (58.5, 58.5), ("+9", 60), (59, 59)):
            replay.seek(to)
            assert latitude(agent) == expected
        replay.play_until(60)
        assert replay.finish().ok
    assert replay.result.ok


async def test_pause_seek_speed_and_resume():
    with agents.spy() as (port, received):
        replay = scproxy.Replay(outage(100, 200, 1000), to=port)

        async def until(condition):
            while not condition():
                await trio.sleep(0.005)

        async def steer():
            await until(lambda: received)
            replay.control("pause")
            assert replay.control("seek", "2:30").items() >= {"position_s": 150, "paused": True}.items()
            await until(lambda: b"null" in received[-1])
            with pytest.raises(scproxy.InputError, match="cannot seek"):
                replay.control("seek", "2000")
            replay.control("seek", "50")
            await until(lambda: b"null" not in received[-1])
            replay.control("seek", "998")
            replay.control("speed", "max")
            replay.control("resume")

        with trio.fail_after(30):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(steer)
                assert (await replay.run()).ok
    assert latitudes(map(json.loads, received))[-5:] == [None, 48, 1, 1, 1]


def test_play_until_reaches_the_end_of_a_pass_a_later_source_and_the_end_of_the_run(agent):
    later = GATES | {"name": "later", "timeline": [{"at_s": 0}, {"at_s": 60, "location": {"lat": -6}, "note": "Home"}]}
    with scproxy.Replay([GATES, later], to=agent.port, speed="max", loop=2) as replay:
        for until, expected in ((60, 60), (0, 0), ("Gate", 20), ("Home", -6)):
            replay.play_until(until)
            assert latitude(agent) == expected
        replay.play_until(0)
        replay.play_until(60)
    assert replay.result.ok


def test_a_long_seek_leaves_the_controls_alive_and_the_agent_unblamed(agent):
    release = []

    def slow(command, t, random):
        wait_until(lambda: t < 100 or release)
        return command

    faults = scproxy.Faults(custom=[slow])
    with scproxy.Replay(climbing_slowly(600), to=agent.port, faults=faults, timeout=0.3) as replay:
        replay.play_until(0)
        assert replay.control("seek", 590).items() >= {"seeking": True, "position_s": 590}.items()
        time.sleep(0.5)
        assert replay.control("seek", "+5")["position_s"] == 595
        release.append(True)
        replay.control("speed", "max")
        assert replay.finish().commands_sent == 7


def test_ctl_steers_a_replay(agent):
    with started(
        "replay", outage(100, 200, 1000), "--to", agent.port, "--control", 0, "--report", "report.json"
    ) as process:
        run("ctl", process.control_port, "seek", 150)
        wait_until(lambda: agent.status()["injecting"] and agent.status()["location"] is None)
        run("ctl", process.control_port, "note", "dark")
        run("ctl", process.control_port, "speed", "2000x")
        assert process.wait() == 0
    assert [note["text"] for note in json.loads(Path("report.json").read_text())["notes"]] == ["dark"]


def test_the_control_port_steers_as_python_does(agent):
    options = "--to", agent.port, "--speed", "max", "--control", 0, "--paused"
    with started("replay", saved(GATES), *options) as process, Client(process.control_port) as control:
        assert control.ask({"cmd": "wait"})["status"]["paused"]
        assert not agent.status()["injecting"]
        assert control.ask({"cmd": "play_until", "arg": "gate"})["ok"]
        assert latitude(agent) == 20
        assert "seek goes back" in control.ask({"cmd": "play_until", "arg": 3})["error"]
        assert json.loads(run("ctl", process.control_port, "play_until", 45).stdout)["position_s"] == 45
        assert control.ask({"cmd": "seek", "arg": "Gate"})["ok"]
        assert control.ask({"cmd": "wait"})["ok"]
        assert latitude(agent) == 20
        assert control.ask({"cmd": "finish"})["result"]["ok"]
        assert latitude(agent) == 60
        assert process.wait() == 0


def test_the_control_port_tells_of_a_refusal_and_quits():
    with (
        answering_fixes({"ok": False, "error": "no"}) as port,
        started("replay", saved(GATES), "--to", port, "--control", 0, "--paused") as process,
        Client(process.control_port) as control,
    ):
        assert "refused 1 command" in control.ask({"cmd": "play_until", "arg": 0})["error"]
        assert control.ask({"cmd": "quit"})["result"]["exit_code"] == process.wait() == 3


def test_a_replay_that_is_tied_to_a_test_ends_with_it(agent):
    command = [*SCPROXY, "replay", saved(GATES), "--to", str(agent.port), "--speed", "0.001"]
    with subprocess.Popen([*command, "--noise", "900", "--end-with-stdin"], stdin=subprocess.PIPE) as process:
        try:
            wait_until(lambda: agent.status()["injecting"])
        finally:
            process.stdin.close()
    assert process.returncode == 130
    assert latitude(agent) == 0


def test_a_failure_inside_the_block_shows_the_seed_the_moment_and_the_faults():
    faults = scproxy.Faults(plan=plan("loss", start=5).plan, noise=1, seed=77)
    with pytest.raises(AssertionError) as caught, scproxy.Replay(GATES, to="sim", speed="max", faults=faults) as replay:
        replay.play_until(12)
        raise AssertionError
    note = "scproxy: the replay was at 12 s of climb; seed 77; active faults: fault, --noise"
    assert caught.value.__notes__ == [note] == [replay.describe()]


@posix_only
def test_a_terminal_completes_a_note_and_changes_the_faults(agent):
    with in_terminal(*SCPROXY, "replay", saved(GATES), "--to", agent.port, "--paused", "--seed", 7) as terminal:
        terminal.expect_prompt()
        terminal.type(f"seek G{TAB}")
        terminal.expect(r"^> seek Gate")
        terminal.type(ENTER)
        wait_until(lambda: agent.status()["injecting"])
        assert latitude(agent) == 20

        terminal.type(f"noise 5{ENTER}")
        terminal.expect(r"noise 5 from 20 s on \(seed 7\)")
        terminal.type(f"speed max{ENTER}{ENTER}")
        assert terminal.wait() == 0
    assert latitude(agent) != 60
