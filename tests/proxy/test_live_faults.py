"""Faults on live connections."""

import json
import random
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scproxy
from scproxy import Faults
from tests import agents
from tests.proxy.support import RECORDING
from tests.support import (
    LOSS,
    OK,
    PING,
    STATUS,
    Client,
    encode,
    fix,
    plan,
    read_events,
    reading,
    run,
    started,
    wait_until,
)

OVERRIDE = {"override": {"target": "accuracy_m", "value": 1}}


def numbering(line):
    """An agent whose reply shows which command it answers."""
    return {"ok": True, "n": json.loads(line).get("n")}


def test_10000_pipelined_commands_through_drop_get_their_own_replies():
    commands = [fix(n=n) if n % 3 else PING | {"n": n} for n in range(10_000)]
    with (
        agents.answering(numbering) as port,
        started("record", "--listen", 0, "--to", port, "-o", RECORDING, "--drop", 0.5, "--quiet") as process,
        Client(process.port) as client,
    ):
        replies = [json.loads(line) for line in client.finish(encode(*commands)).splitlines()]
    dropped = ["sent" in event for event in read_events(RECORDING, "command")]
    assert replies == [OK if lost else {"ok": True, "n": n} for n, lost in enumerate(dropped)]
    assert len(replies) == 10_000
    assert 3000 < sum(dropped) < 3700


ACTIONS = [
    "loss",
    "freeze",
    OVERRIDE,
    {"noise": {"std": 4}},
    {"drift": {"east": 9}},
    {"offset": {"target": "gyroscope", "value": 1}},
    {"drop": {"target": "all", "probability": 0.4, "burst": 3}},
    {"duplicate": {"target": "all", "probability": 0.5}},
    {"refuse": {"target": "all", "probability": 0.3}},
    {"delay": {"latency": 0.004, "jitter": 0.004}},
    {"throttle": {"bytes_per_second": 200_000}},
    {"split": {"size": 11, "gap": 0}},
]
TIMINGS = [{}, {"start": 0.003, "duration": 0.01}, {"period": 0.01, "jitter": 0.005, "duration": 0.004}]
ENTRIES = st.builds(
    lambda actions, timing: {"actions": actions, **timing},
    st.lists(st.sampled_from(ACTIONS), min_size=1, max_size=3),
    st.sampled_from(TIMINGS),
)


@settings(max_examples=60)
@given(st.lists(ENTRIES, min_size=1, max_size=4), st.integers(0, 1000))
def test_one_reply_for_each_command_in_order_under_any_plan(entries, seed):
    generator = random.Random(seed)
    commands = [
        generator.choice([fix(), fix(), LOSS, PING, reading("gyroscope", 0, 0, 0), {"cmd": "x"}]) | {"n": n}
        for n in range(80)
    ]
    data = b""
    for command in commands:
        blank_line = b"\n" if generator.random() < 0.1 else b""
        data += encode(command) + blank_line
    faults = Faults(plan={"scenarios": {f"f{n}": entry for n, entry in enumerate(entries)}}, seed=seed)
    with (
        agents.answering(numbering) as port,
        scproxy.Proxy(RECORDING, to=port, faults=faults, force=True) as proxy,
        Client(proxy.port) as client,
    ):
        while data:
            sent = client.socket.send(data[: generator.choice([3, 90, 2000])])
            data = data[sent:]
            time.sleep(generator.choice([0, 0.002]))
        replies = [json.loads(line) for line in client.finish().splitlines()]
    recorded = [event for event in read_events(RECORDING, "command") if "by" not in event and "msg" in event]
    assert [event["msg"] for event in recorded] == commands
    times = [event["t"] for event in read_events(RECORDING)]
    assert times == sorted(times)
    at_agent = [event.get("sent", event["msg"]) or {} for event in recorded]
    assert [reply.get("n") for reply in replies] == [command.get("n") for command in at_agent]
    assert not {finding.rule for finding in scproxy.lint(RECORDING)} & {"missing-reply", "extra-reply", "refused"}


@pytest.mark.parametrize("client_stays", [True, False])
def test_an_override_comes_and_goes_while_the_client_is_silent(agent, client_stays):
    with (
        scproxy.Proxy(RECORDING, to=agent.port, faults=plan(OVERRIDE, start=0.3, duration=0.7)) as proxy,
        Client(proxy.port) as client,
    ):
        reply = client.ask(fix()) if client_stays else json.loads(client.finish(encode(fix())))
        assert reply == OK
        wait_until(lambda: agent.status()["location"]["accuracy_m"] == 1)
        wait_until(lambda: agent.status()["location"]["accuracy_m"] == 5)
        if client_stays:
            assert "status" in client.ask(STATUS)
    assert [event["state"] for event in read_events(RECORDING, "fault")] == ["start", "stop"]
    added = [event for event in read_events(RECORDING, "command") if "by" in event]
    assert [event["conn"] for event in added] == ([1, 1] if client_stays else [0, 0])


@pytest.mark.parametrize("client_stays", [True, False])
def test_a_clean_exit_undoes_a_loss(agent, client_stays):
    with scproxy.Proxy(RECORDING, to=agent.port, faults=plan("loss")) as proxy:
        client = Client(proxy.port)
        assert client.ask(fix(1)) == OK
        assert client.ask(fix(2)) == OK
        if not client_stays:
            client.finish()
        assert agent.status()["location"] is None
    with client:
        assert agent.status()["location"]["lat"] == 2


@pytest.mark.parametrize(
    "action", ["stall", {"delay": {"latency": 600}}, {"throttle": {"bytes_per_second": 1}}], ids=str
)
@pytest.mark.parametrize("stopping", ["fault", "proxy"])
def test_stopping_releases_what_was_held(action, stopping):
    with scproxy.Proxy(RECORDING, to="sim", faults=plan(action)) as proxy:
        client = Client(proxy.port)
        client.socket.sendall(encode(*[fix()] * 20))
        wait_until(lambda: len(read_events(RECORDING, "command")) == 20)
        client.socket.settimeout(0.1)
        with pytest.raises(TimeoutError):
            client.socket.recv(1)
        client.socket.settimeout(30)
        if stopping == "fault":
            proxy.control("stop", "fault")
            assert [client.reply() for _ in range(20)] == [OK] * 20
    with client:
        assert len(client.replies.readlines()) == (20 if stopping == "proxy" else 0)
    assert len(read_events(RECORDING, "response")) == 20


def test_a_delay_counts_from_arrival_so_pipelined_commands_wait_together():
    with (
        scproxy.Proxy(RECORDING, to="sim", faults=plan({"delay": {"latency": "100ms"}})) as proxy,
        Client(proxy.port) as client,
    ):
        # One after another they would take 100 s, which the client does not wait for.
        assert client.finish(encode(*[fix()] * 1000)).count(b"\n") == 1000
    pairs = zip(read_events(RECORDING, "command"), read_events(RECORDING, "response"), strict=True)
    assert min(reply["t"] - command["t"] for command, reply in pairs) >= 0.1


def test_throttle_caps_the_rate():
    with (
        scproxy.Proxy(RECORDING, to="sim", faults=plan({"throttle": {"bytes_per_second": 5000}})) as proxy,
        Client(proxy.port) as client,
    ):
        data = encode(*[fix()] * 25)
        client.finish(data)
    seconds = read_events(RECORDING, "response")[-1]["t"] - read_events(RECORDING, "command")[0]["t"]
    assert seconds > 0.85 * len(data) / 5000


def test_split_sends_a_reply_in_pieces():
    faults = plan({"split": {"size": 4, "gap": 1}})
    with scproxy.Proxy("split.jsonl", to="sim", faults=faults) as proxy, Client(proxy.port) as client:
        client.socket.sendall(encode(fix()))
        assert client.socket.recv(100) == b'{"ok'


def test_corrupt_changes_one_byte_of_each_reply():
    with scproxy.Proxy("corrupt.jsonl", to="sim", faults=plan("corrupt")) as proxy, Client(proxy.port) as client:
        replies = client.finish(encode(*[fix()] * 50)).split(b"\n")[:-1]
    assert len(replies) == 50
    for reply in replies:
        wrong = [got for got, right in zip(reply, b'{"ok":true}', strict=True) if got != right]
        assert len(wrong) == 1


def test_refuse_answers_in_the_place_of_the_agent():
    with (
        scproxy.Proxy("refuse.jsonl", to="sim", faults=plan({"refuse": {"error": "busy"}})) as proxy,
        Client(proxy.port) as client,
    ):
        assert client.ask(fix()) == {"ok": False, "error": "busy"}
        assert client.ask(STATUS)["status"]["location"] is None


def test_refuse_can_turn_a_ping_down():
    faults = plan({"refuse": {"target": "ping", "error": "not yet"}})
    with scproxy.Proxy(RECORDING, to="sim", faults=faults) as proxy, Client(proxy.port) as client:
        replies = client.finish(encode(PING, fix(), STATUS)).splitlines()
    assert [json.loads(reply)["ok"] for reply in replies] == [False, True, True]
    assert scproxy.info(RECORDING)["refused_by_faults"] == 1


def test_ctl_detaches_attaches_and_takes_notes():
    Path("plan.yaml").write_text(
        "scenarios:\n  unplug:\n    start: manual\n    run_limit: 1\n"
        "    call: {path: communication.agent.detach, stop_path: communication.agent.attach}\n"
    )
    with started(
        "record", "--listen", 0, "--to", "sim", "-o", RECORDING, "--faults", "plan.yaml", "--control", 0, "-q"
    ) as process:
        control = process.control_port
        with Client(process.port) as client:
            assert client.ask(PING)["ok"]
            status = json.loads(run("ctl", control, "start", "unplug").stdout)
            assert status["faults"] == {"unplug": {"active": True, "runs": 1}}
            assert client.replies.read() == b""
        with Client(process.port) as client:
            assert client.finish(encode(PING)) == b""
        run("ctl", control, "stop", "unplug")
        with Client(process.port) as client:
            assert client.ask(PING)["ok"]
        run("ctl", control, "note", "two", "words")
        assert "run_limit" in run("ctl", control, "start", "unplug", code=2).stderr
        assert "the choices are status, start, stop" in run("ctl", control, "pause", code=2).stderr
        assert process.stop() == 0
    assert [event["text"] for event in read_events(RECORDING, "note")] == ["two words"]
    assert "fault unplug started" in process.output
    assert "fault unplug stopped" in process.output
    assert scproxy.lint(RECORDING) == []


def test_a_detachment_started_before_any_command_still_ends():
    faults = plan(
        start="manual", duration=0.05, call={"path": "communication.a.detach", "stop_path": "communication.a.attach"}
    )
    with scproxy.Proxy(RECORDING, to="sim", faults=faults) as proxy:
        assert proxy.control("start", "fault")["faults"]["fault"]["active"]
        wait_until(lambda: not proxy.control("status")["faults"]["fault"]["active"])


def test_a_command_that_meets_a_detachment_is_recorded_without_a_reply():
    faults = plan(call={"path": "communication.a.detach"})
    with scproxy.Proxy(RECORDING, to="sim", faults=faults) as proxy, Client(proxy.port) as client:
        assert client.finish(encode(fix())) == b""
    assert [event["sent"] for event in read_events(RECORDING, "command")] == [None]
    assert read_events(RECORDING, "response") == []


def test_a_detachment_first_lets_out_what_a_delay_holds(agent):
    entries = {
        "slow": {"actions": [{"delay": {"latency": 600}}]},
        "cut": {"start": 0.05, "call": {"path": "communication.a.detach"}},
    }
    with (
        scproxy.Proxy(RECORDING, to=agent.port, faults=Faults(plan={"scenarios": entries})) as proxy,
        Client(proxy.port) as client,
    ):
        client.finish(encode(fix(7)))
        assert wait_until(lambda: agent.status()["location"])["lat"] == 7


def test_a_fix_that_the_proxy_refused_is_never_sent_later(agent):
    entries = {"no": {"start": "manual", "actions": ["refuse"]}, "one": {"start": "manual", "actions": [OVERRIDE]}}
    with (
        scproxy.Proxy(RECORDING, to=agent.port, faults=Faults(plan={"scenarios": entries})) as proxy,
        Client(proxy.port) as client,
    ):
        client.ask(fix(1))
        proxy.control("start", "no")
        assert not client.ask(fix(50))["ok"]
        proxy.control("start", "one")
        assert client.ask(STATUS)["status"]["location"] == {"lat": 1, "lng": 11, "accuracy_m": 1}


def test_an_undo_that_goes_unanswered_is_tried_again_at_the_end(caplog):
    heard = []

    def serve(sock):
        heard.append(json.loads(sock.recv(1000))["accuracy_m"])
        if len(heard) != 2:
            sock.sendall(encode(OK))
            sock.recv(1)

    with agents.scripted(serve) as port, scproxy.Proxy(RECORDING, to=port, faults=plan(OVERRIDE)) as proxy:
        with Client(proxy.port) as client:
            client.finish(encode(fix()))
        proxy.control("stop", "fault")
        wait_until(lambda: "tried again" in caplog.text)
    assert heard == [1, 5, 5]
