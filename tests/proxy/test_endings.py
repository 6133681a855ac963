"""However a connection or the proxy ends, replies arrive and the agent is left with true values."""

import json
import signal
import socket
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

import scproxy
from tests import agents
from tests.proxy.support import RECORD, RECORDING, descriptors, limited, linux_only
from tests.support import (
    LOSS,
    OK,
    PING,
    Client,
    encode,
    fix,
    plan,
    posix_only,
    read_events,
    reading,
    started,
    wait_until,
)

FAR = {"offset": {"north": 5000}}


def plan_file(*actions):
    Path("plan.json").write_text(json.dumps({"scenarios": {"fault": {"actions": actions}}}))
    return ["--faults", "plan.json"]


def latitudes_heard(sent, *, faults):
    """All that the agent gets from a proxy whose one client sends these bytes and leaves."""
    heard = []

    def hear(line):
        heard.append(json.loads(line)["lat"])
        return OK

    with (
        agents.answering(hear) as port,
        scproxy.Proxy(RECORDING, to=port, faults=faults) as proxy,
        Client(proxy.port) as client,
    ):
        client.finish(sent)
    return heard


@pytest.mark.parametrize("faults", [None, plan({"delay": {"latency": 0.3}})], ids=["plain", "delayed"])
def test_a_half_close_waits_for_the_reply_where_the_agent_takes_it_for_a_close(faults):
    def like_adb(sock):
        data = sock.recv(999)
        sock.settimeout(0.1)
        with suppress(TimeoutError):
            if not sock.recv(999):
                return
        sock.sendall(encode(OK) * data.count(b"\n"))
        sock.settimeout(None)
        sock.recv(999)

    with agents.scripted(like_adb) as port, scproxy.Proxy(RECORDING, to=port, faults=faults) as proxy:
        with Client(proxy.port) as client:
            assert client.finish(encode(fix())) == encode(OK)
        wait_until(lambda: read_events(proxy.path, "close"))
    assert scproxy.lint(proxy.path, ignore="no-ping") == []


def test_a_half_close_still_reaches_an_agent_that_waits_for_it():
    def answer_at_the_end(sock):
        with sock.makefile("rb") as lines:
            sock.sendall(encode(OK) * len(lines.readlines()))

    with (
        agents.scripted(answer_at_the_end) as port,
        scproxy.Proxy(RECORDING, to=port) as proxy,
        Client(proxy.port) as client,
    ):
        assert client.finish(encode(fix(), fix())) == encode(OK, OK)


@pytest.mark.parametrize("attempt", range(5))
def test_two_delayed_clients_leave_the_true_value(agent, attempt):
    with ExitStack() as stack:
        with scproxy.Proxy(RECORDING, to=agent.port, faults=plan(FAR, {"delay": {"latency": 2}})) as proxy:
            clients = [stack.enter_context(Client(proxy.port)) for _ in range(2)]
            for number in range(6):
                copies = 201 if number == 4 else 1  # So that the other client's last fix can overtake them.
                clients[number % 2].socket.sendall(encode(fix(number)) * copies)
                wait_until(lambda number=number: f'"lat": {number}' in proxy.path.read_text())
        assert agent.status()["location"]["lat"] == 5
        assert [client.reply() for client in clients] == [OK, OK]


def test_noise_is_taken_back_too_and_a_run_without_it_adds_nothing(agent):
    for faults, added in ((scproxy.Faults(noise=50), 1), (scproxy.Faults(drop=0), 0)):
        with (
            scproxy.Proxy(RECORDING, to=agent.port, faults=faults, force=True) as proxy,
            Client(proxy.port) as client,
        ):
            client.ask(fix())
            client.ask(reading("barometer", 1000))
        assert agent.status()["location"]["lat"] == 48
        assert len([event for event in read_events(proxy.path, "command") if "by" in event]) == added


@pytest.mark.parametrize("actions", [[FAR], [FAR, {"delay": {"latency": 0.05}}]], ids=["offset", "delayed"])
def test_a_last_command_without_its_newline_meets_the_faults_and_is_the_true_value(actions):
    heard = latitudes_heard(encode(fix(10), fix(20)).rstrip(), faults=plan(*actions))
    assert [round(lat, 2) for lat in heard[:2]] == [10.04, 20.04]
    assert heard[-1] == 20


@pytest.mark.parametrize(("sent", "expected"), [([LOSS, fix(10), fix(20)], [None, 20]), ([fix(10)], [])])
def test_a_dropped_fix_is_sent_at_the_end_only_if_it_ends_a_loss(sent, expected):
    assert latitudes_heard(encode(*sent), faults=scproxy.Faults(drop=1)) == expected


def test_a_fault_that_starts_with_the_first_command_has_its_time():
    with scproxy.Proxy(RECORDING, to="sim", faults=plan(FAR)) as proxy, Client(proxy.port) as client:
        client.ask(fix())
    start, stop = read_events(proxy.path, "fault")
    assert start["t"] == read_events(proxy.path, "command")[0]["t"]
    assert stop["state"] == "stop"


@posix_only
def test_a_client_that_never_reads_leaves_the_true_value(agent):
    with started(*RECORD, "--to", agent.port, *plan_file(FAR)) as process, Client(process.port) as client:
        client.socket.settimeout(0.5)
        with suppress(TimeoutError):
            while True:
                client.socket.sendall(encode(fix(), *[{"cmd": "status"}] * 5) * 100)
        assert process.stop(signal.SIGINT) == 0
    assert agent.status()["location"]["lat"] == 48
    assert "may be left" not in process.output


@posix_only
def test_a_full_disk_leaves_the_true_value(agent):
    with (
        started(*RECORD, "--to", agent.port, *plan_file(FAR), **limited("RLIMIT_FSIZE", 5000)) as process,
        Client(process.port) as client,
    ):
        answered = 0
        with suppress(OSError, ValueError):
            while client.ask(fix()):
                answered += 1
        assert process.wait() == 3
    assert 0 < answered <= len(read_events(RECORDING, "command"))
    assert agent.status()["location"]["lat"] == 48


def test_what_cannot_be_undone_is_named(caplog):
    with ExitStack() as running:
        agent = running.enter_context(scproxy.Agent())
        with scproxy.Proxy(RECORDING, to=agent.port, faults=plan(FAR)) as proxy, Client(proxy.port) as client:
            client.ask(fix())
            running.close()
    assert "a fault may be left" in caplog.text
    assert '"lat":48.04' in caplog.text


@linux_only
def test_a_stall_lets_go_of_clients_that_have_left_and_keeps_those_that_wait(agent):
    with (
        started(*RECORD, "--to", agent.port, "--control", 0, *plan_file("stall")) as process,
        Client(process.port) as waiting,
    ):
        waiting.socket.sendall(encode(fix()))
        waiting.socket.shutdown(socket.SHUT_WR)
        wait_until(lambda: agent.status()["injecting"])
        before = descriptors(process.popen.pid)
        for _ in range(20):
            with Client(process.port) as client:
                client.socket.sendall(encode(PING))
        wait_until(lambda: len(read_events(RECORDING, "close")) == 20)
        assert descriptors(process.popen.pid) <= before
        with Client(process.control_port) as control:
            control.ask({"cmd": "stop", "arg": "fault"})
        assert waiting.reply() == OK


def test_proxies_that_start_together_get_their_own_recordings():
    proxies = [scproxy.Proxy(to="sim") for _ in range(3)]
    with proxies[0], proxies[1], proxies[2]:
        assert len({proxy.path for proxy in proxies}) == 3
        assert len(list(Path("recordings").iterdir())) == 3
