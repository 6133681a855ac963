"""Several sources, played to several targets."""

import json
import socket
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

import scproxy
from tests import agents
from tests.player.helpers import GATES, answering_fixes, latitude, saved, slow_climb
from tests.support import run, started, wait_until, write_scenario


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
        faults = "--drop", 0.1, "--seed", 1
        reports = "--junit", "junit.xml", "--report", "report.json"
        run("replay", *sources, *targets, "--speed", 200, *faults, *reports, code=3)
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
        answering_fixes(None) as frozen,
        agents.nobody() as away,
    ):
        source = GATES | {"baseline": GATES["baseline"] | {"update_intervals_ms": {"location": 20}}}
        with scproxy.Replay(source, to=[frozen, away, agent.port], speed="max", timeout=600, reconnect=True) as replay:
            replay.play()
            wait_until(lambda: agent.status()["injecting"] and latitude(agent) == 60)


def test_a_target_that_has_failed_is_not_waited_for_again(agent):
    greetings = []
    with agents.answering(greetings.append) as frozen, agents.nobody() as away:
        options = {"speed": "max", "timeout": 0.3, "reconnect": True, "reconnect_timeout": 0.3}
        result = scproxy.replay([GATES] * 30, to=[frozen, away, agent.port], **options)
    assert len(greetings) <= 2
    assert [run.ok for run in result.runs] == [False, False, True] * 30


def test_a_listener_that_leaves_during_one_source_does_not_keep_the_next_from_an_agent():
    sources = [saved(slow_climb(20), name) for name in ("a.json", "b.json")]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        feed = probe.getsockname()[1]

    def listen():
        with socket.socket() as listener:
            return listener.connect_ex(("127.0.0.1", feed)) == 0 and listener.makefile("rb").read(1000)

    with agents.spy() as (port, received):
        targets = "--to", f"nmea={feed}", "--to", port
        with started("replay", *sources, *targets, "--speed", 40, "--timeout", 1) as process:
            wait_until(listen)
            assert process.wait() == 3
    assert len(received) == 42
