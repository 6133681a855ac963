"""Steering a replay from a test, and playing a suite to several agents."""

import asyncio
import json
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

import pytest
import trio

import scproxy
from tests import agents
from tests.support import Client, plan, run, started, wait_until, write_scenario

CLIMB = {
    "name": "climb",
    "duration_s": 60,
    "baseline": {"location": {"lat": 0, "lng": 11, "accuracy_m": 5}},
    "timeline": [
        {"at_s": 0},
        {"at_s": 20, "location": {"lat": 20}, "note": "Gate"},
        {"at_s": 40, "location": {"lat": 40}, "note": "Gate"},
        {"at_s": 60, "location": {"lat": 60}},
    ],
}


def latitude(agent):
    return round(agent.status()["location"]["lat"], 6)


def test_a_run_waits_at_the_start_and_stays_where_it_is_told(agent):
    with scproxy.Replay(CLIMB, to=agent.address, speed=500) as run:
        assert not agent.status()["injecting"]
        for until, expected in ((7.5, 7), ("gate", 20), ("Gate", 40), ("0:45", 45)):
            run.play_until(until)
            assert (latitude(agent), run.control("status")["paused"]) == (expected, True)
        with pytest.raises(scproxy.InputError, match="past 3 s; seek goes back"):
            run.play_until(3)
        with pytest.raises(scproxy.InputError, match=r"unknown note 'Gates'.* Gate$"):
            run.play_until("Gates")
        for to, expected in (("-30", 15), ("Gate", 20), (58.5, 58.5), ("+9", 60), (59, 59)):
            run.seek(to)
            assert latitude(agent) == expected
        run.play_until(60)
        assert run.finish().ok
    assert run.result.ok


def test_a_delay_holds_through_a_pause_and_leaving_early_restores(agent):
    faults = plan({"delay": {"latency": 0.2}}, {"offset": {"north": 111_195.08}})
    with scproxy.Replay(CLIMB, to=agent.address, speed="max", faults=faults, report="report.json") as run:
        run.play_until(10)
        assert latitude(agent) == 10  # The fix of 9 s, one degree off.
    assert latitude(agent) == 10
    assert json.loads(Path("report.json").read_text())["interrupted"]


def test_an_agent_that_is_absent_or_dies_raises():
    with (
        agents.nobody() as port,
        pytest.raises(scproxy.NetworkError, match="cannot connect"),
        scproxy.Replay(CLIMB, to=port),
    ):
        pass
    with ExitStack() as running:
        agent = running.enter_context(scproxy.Agent())
        with scproxy.Replay(CLIMB, to=agent.port, speed=100) as run:
            running.close()
            with pytest.raises(scproxy.NetworkError, match="lost the connection"):
                run.play_until(50)
            assert run.finish().exit_code == 3


def test_a_run_under_trio_is_steered_from_other_threads(agent):
    player, results = scproxy.Replay(CLIMB, to=agent.port), []
    thread = threading.Thread(target=lambda: results.append(trio.run(player.run)))
    thread.start()
    wait_until(lambda: agent.status()["injecting"])
    steering = [threading.Thread(target=lambda: [player.control("seek", n) for n in range(50)]) for _ in range(4)]
    for step in ("start", "join"):
        for each in steering:
            getattr(each, step)()
    player.control("speed", "max")
    thread.join()
    assert (results[0].ok, latitude(agent), player.control("status")["position_s"]) == (True, 60, 60)


async def test_from_trio_a_blocking_call_says_what_to_do(agent):
    async with scproxy.Replay(CLIMB, to=agent.port, speed="max") as run:
        with pytest.raises(scproxy.InputError, match="to_thread"):
            run.play_until(5)
        await trio.to_thread.run_sync(run.play_until, 5)
        assert latitude(agent) == 5


def test_from_asyncio():
    async def main():
        async with scproxy.Agent() as agent, scproxy.Proxy("run.jsonl", to=agent.port) as proxy:
            async with scproxy.Replay(CLIMB, to=proxy.port, speed="max") as run:
                await asyncio.to_thread(run.play_until, 5)
                assert latitude(agent) == 5
            assert (await scproxy.replay_async(CLIMB, to=proxy.port, speed="max")).ok
            assert scproxy.replay(CLIMB, to="sim", speed="max").ok

    asyncio.run(main())


def test_twenty_scenarios_play_to_eight_agents_of_which_one_dies():
    sources = [
        write_scenario(Path(f"{n}.json"), duration=4, location={"lat": n, "lng": 1, "accuracy_m": 5}) for n in range(20)
    ]

    def dying(sock):
        with sock.makefile("rb") as lines:
            for line in lines:
                if dead or b'"lat":5.0' in line:
                    dead.append(True)
                    return
                sock.sendall(json.dumps(agents.GREETING).encode() + b"\n")

    dead = []
    with ExitStack() as stack:
        spies = [stack.enter_context(agents.spy()) for _ in range(7)]
        victim = stack.enter_context(agents.scripted(dying))
        targets = [word for port in (victim, *(port for port, _ in spies)) for word in ("--to", port)]
        run(
            "replay",
            *sources,
            *targets,
            "--speed",
            200,
            "--drop",
            0.1,
            "--seed",
            1,
            "--junit",
            "junit.xml",
            "--report",
            "report.json",
            code=3,
        )
    assert all(received == spies[0][1] for _, received in spies)
    assert {json.loads(line)["lat"] for line in spies[0][1]} == set(range(20))
    cases = ElementTree.parse("junit.xml").findall(".//testcase")
    assert len({case.get("name") for case in cases}) == 160
    assert [case.get("name") for case in cases if len(case)] == [
        f"replay: {n}.json on 127.0.0.1:{victim}" for n in range(5, 20)
    ]
    assert sum(each["ok"] for each in json.loads(Path("report.json").read_text())["runs"]) == 145


def test_an_agent_that_hangs_or_is_away_holds_up_no_other(agent):
    with (
        agents.answering(lambda line: None if b"location" in line else agents.GREETING) as frozen,
        agents.nobody() as away,
    ):
        source = CLIMB | {"baseline": CLIMB["baseline"] | {"update_intervals_ms": {"location": 20}}}
        with scproxy.Replay(source, to=[frozen, away, agent.port], speed="max", timeout=600, reconnect=True) as run:
            run.play()
            wait_until(lambda: agent.status()["injecting"] and latitude(agent) == 60)


def test_record_refuses_a_second_target():
    assert "more than once" in run("record", "--to", "sim", "--to", 1, code=2).stderr


def test_play_until_reaches_the_end_of_a_pass_a_later_source_and_the_end_of_the_run(agent):
    later = CLIMB | {"name": "later", "timeline": [{"at_s": 0}, {"at_s": 60, "location": {"lat": -6}, "note": "Home"}]}
    with scproxy.Replay([CLIMB, later], to=agent.port, speed="max", loop=2) as run:
        for until, expected in ((60, 60), (0, 0), ("Gate", 20), ("Home", -6)):
            run.play_until(until)
            assert latitude(agent) == expected
        run.play_until(0)
        run.play_until(60)
    assert run.result.ok


def test_at_a_low_rate_a_pause_shows_its_moment_and_an_area_keeps_its_place(agent):
    faults = plan("loss", within={"lat": 30, "lng": 11, "radius_m": 250_000})
    with scproxy.Replay(CLIMB, to=agent.port, speed=500, natural=True, faults=faults) as run:
        run.play_until(15.5)
        assert latitude(agent) == 15.5
        assert [event["t"] for event in run.finish().fault_events] == [28, 33]


def test_an_area_that_was_armed_by_hand_goes_by_the_position_after_a_seek(agent):
    faults = plan("loss", start="manual", within={"lat": 30, "lng": 11, "radius_m": 250_000})
    with scproxy.Replay(CLIMB, to=agent.port, faults=faults) as run:
        run.control("start", "fault")
        for to, lost in ((30, True), (50, False), (29, True), (3, False)):
            run.seek(to)
            assert (agent.status()["location"] is None) == lost


def test_a_target_that_has_failed_is_not_waited_for_again(agent):
    greetings = []
    with agents.answering(greetings.append) as frozen, agents.nobody() as away:
        options = {"speed": "max", "timeout": 0.3, "reconnect": True, "reconnect_timeout": 0.3}
        result = scproxy.replay([CLIMB] * 30, to=[frozen, away, agent.port], **options)
    assert (len(greetings) <= 2, [run.ok for run in result.runs]) == (True, [False, False, True] * 30)


def test_a_cancelled_asyncio_replay_first_undoes_its_faults(agent):
    async def main():
        task = asyncio.create_task(
            scproxy.replay_async(CLIMB, to=agent.port, speed=0.001, faults=plan({"offset": {"north": 900}}))
        )
        await asyncio.to_thread(wait_until, lambda: agent.status()["injecting"])
        task.cancel()
        await asyncio.wait([task])
        assert latitude(agent) == 0

    asyncio.run(main())


def test_the_control_port_steers_as_python_does(agent):
    Path("climb.json").write_text(json.dumps(CLIMB))
    options = "--to", agent.port, "--speed", "max", "--control", 0, "--paused"
    with started("replay", "climb.json", *options) as process, Client(process.control_port) as control:
        assert control.ask({"cmd": "wait"})["status"]["paused"] and not agent.status()["injecting"]
        assert control.ask({"cmd": "play_until", "arg": "gate"})["ok"] and latitude(agent) == 20
        assert "seek goes back" in control.ask({"cmd": "play_until", "arg": 3})["error"]
        assert json.loads(run("ctl", process.control_port, "play_until", 45).stdout)["position_s"] == 45
        assert control.ask({"cmd": "seek", "arg": "Gate"})["ok"] and control.ask({"cmd": "wait"})["ok"]
        assert latitude(agent) == 20
        assert control.ask({"cmd": "finish"})["result"]["ok"] and latitude(agent) == 60
        assert process.wait() == 0


def test_the_control_port_tells_of_a_refusal_and_quits():
    Path("climb.json").write_text(json.dumps(CLIMB))
    with (
        agents.answering(lambda line: {"ok": False, "error": "no"} if b"location" in line else agents.GREETING) as port,
        started("replay", "climb.json", "--to", port, "--control", 0, "--paused") as process,
        Client(process.control_port) as control,
    ):
        assert "refused 1 command" in control.ask({"cmd": "play_until", "arg": 0})["error"]
        assert control.ask({"cmd": "quit"})["result"]["exit_code"] == process.wait() == 3


def test_a_replay_that_is_tied_to_a_test_ends_with_it(agent):
    Path("climb.json").write_text(json.dumps(CLIMB))
    command = [sys.executable, "-m", "scproxy", "replay", "climb.json", "--to", str(agent.port), "--speed", "0.001"]
    with subprocess.Popen([*command, "--noise", "900", "--end-with-stdin"], stdin=subprocess.PIPE) as process:
        try:
            wait_until(lambda: agent.status()["injecting"])
        finally:
            process.stdin.close()
    assert (process.returncode, latitude(agent)) == (130, 0)


def test_a_failure_inside_the_block_shows_the_seed_the_moment_and_the_faults():
    faults = scproxy.Faults(plan=plan("loss", start=5).plan, noise=1, seed=77)
    with pytest.raises(AssertionError) as caught, scproxy.Replay(CLIMB, to="sim", speed="max", faults=faults) as run:
        run.play_until(12)
        raise AssertionError
    note = "scproxy: the replay was at 12 s of climb; seed 77; active faults: fault, --noise"
    assert caught.value.__notes__ == [note] == [run.describe()]
