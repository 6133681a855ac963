"""An agent or a client that resets, restarts or talks nonsense ends its own connection only."""

from contextlib import ExitStack

import pytest

import scproxy
from tests import agents
from tests.proxy.support import RECORDING
from tests.support import OK, PING, Client, encode, read_events, wait_until


def test_resets_from_either_side_end_one_connection_only():
    def serve(sock):
        while data := sock.recv(1000):
            if b"reset" in data:
                return agents.reset(sock)
            sock.sendall(encode(OK))
        return None

    with agents.scripted(serve) as port, scproxy.Proxy(RECORDING, to=port) as proxy, Client(proxy.port) as bystander:
        with Client(proxy.port) as client:
            client.ask(PING)
            client.replies.close()
            agents.reset(client.socket)
        with Client(proxy.port) as client:
            client.ask(PING)
            client.socket.sendall(encode({"cmd": "reset"}))
            assert client.replies.read() == b""
        wait_until(lambda: len(read_events(RECORDING, "close")) == 2)
        assert bystander.ask(PING) == OK
    closed_by = {event["conn"]: event["by"] for event in read_events(RECORDING, "close")}
    assert closed_by[2] == "client"
    assert closed_by[3] == "agent"


def test_an_agent_that_restarts():
    with ExitStack() as first_life:
        port = first_life.enter_context(scproxy.Agent()).port
        with scproxy.Proxy(RECORDING, to=port) as proxy, Client(proxy.port) as client:
            assert client.ask(PING)["ok"]
            first_life.close()
            assert client.replies.read() == b""
            with scproxy.Agent(listen=port), Client(proxy.port) as again:
                assert again.ask(PING)["ok"]


@pytest.mark.parametrize("faults", [None, scproxy.Faults(noise=1)], ids=["plain", "faults"])
def test_an_agent_that_answers_garbage_or_goes_silent(faults):
    answers = {b"garbage": b"\xff\xfe<html>\n", b"silent": None, b"endless": b"x" * 2_000_000}
    with (
        agents.answering(lambda line: answers.get(line.strip(), OK)) as port,
        scproxy.Proxy(RECORDING, to=port, faults=faults) as proxy,
    ):
        with Client(proxy.port) as waiting, Client(proxy.port) as client:
            waiting.socket.sendall(b"silent\n")
            client.socket.sendall(b"garbage\n")
            assert client.replies.readline() == answers[b"garbage"]
            with Client(proxy.port) as flooded:
                assert len(flooded.finish(b"endless\n")) < 1_200_000
            assert client.ask(PING) == OK
        wait_until(lambda: len(read_events(RECORDING, "close")) == 3)
