"""A proxy knows when its agent hangs, leaves and returns, and for how long it was out."""

import threading
import time
from contextlib import ExitStack

import pytest

import scproxy
from tests import agents
from tests.proxy.support import RECORDING
from tests.support import OK, PING, Client, encode, fix, plan, read_events, started, wait_until


@pytest.fixture(autouse=True)
def _notice_a_hang_soon(monkeypatch):
    monkeypatch.setattr("scproxy.proxy.outages.HANG_S", 0.1)


def state(proxy):
    return proxy.control("status")["target"]["state"]


@pytest.mark.parametrize("faults", [None, plan({"delay": {"latency": 0.01}})], ids=["plain", "delayed"])
def test_a_hang_is_seen_while_it_lasts_and_its_end_has_its_length(faults):
    wakes = threading.Event()

    def answer_once_awake(line):
        wakes.wait()
        return OK

    with (
        agents.answering(answer_once_awake) as port,
        scproxy.Proxy(RECORDING, to=port, faults=faults) as proxy,
        Client(proxy.port) as client,
    ):
        client.socket.sendall(encode(fix()))
        wait_until(lambda: state(proxy) == "hanging")
        wakes.set()
        assert client.reply() == OK
        assert state(proxy) == "answering"
    hanging, back = read_events(RECORDING, "outage")
    [got] = read_events(RECORDING, "released" if faults else "command")
    [reply] = read_events(RECORDING, "response")
    assert [hanging["state"], back["state"]] == ["hanging", "back"]
    assert back["seconds"] == pytest.approx(reply["t"] - got["t"], abs=0.002)


def test_a_command_that_a_fault_holds_is_no_hang():
    faults = plan({"delay": {"latency": 600}})
    with scproxy.Proxy(RECORDING, to="sim", faults=faults) as proxy, Client(proxy.port) as client:
        client.socket.sendall(encode(fix()))
        time.sleep(0.4)
        assert state(proxy) == "answering"


def test_an_agent_that_restarts_has_one_outage_and_one_hint():
    with ExitStack() as first_life:
        port = first_life.enter_context(scproxy.Agent()).port
        with started("record", "--listen", 0, "--to", port, "-o", RECORDING) as process:
            with Client(process.port) as client:
                client.ask(PING)
                first_life.close()
                assert client.replies.read() == b""
            for _ in range(5):
                with Client(process.port) as client:
                    assert client.finish(encode(PING)) == b""
            with scproxy.Agent(listen=port), Client(process.port) as client:
                assert client.ask(PING)["ok"]
                assert process.stop() == 0
    gone, back = read_events(RECORDING, "outage")
    assert [gone["state"], back["state"]] == ["gone", "back"]
    assert back["seconds"] > 0
    assert back["seconds"] <= back["t"] - gone["t"] + 0.002
    assert process.output.count("adb forward") == 1
