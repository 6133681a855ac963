"""The control port."""

import socket

import pytest

import scproxy
from tests.proxy.support import RECORDING
from tests.support import read_events, run


def test_the_control_port_is_guarded(agent):
    with (
        scproxy.Proxy(RECORDING, to="sim", control=0) as proxy,
        socket.create_connection(proxy.control_address) as page,
    ):
        page.sendall(b'POST / HTTP/1.1\r\n\r\n{"cmd":"note","arg":"from a web page"}\n')
        assert page.recv(100) == b""
    assert read_events(RECORDING, "note") == []
    with (
        pytest.raises(scproxy.InputError, match="loopback"),
        scproxy.Proxy("other.jsonl", to="sim", control="0.0.0.0:0"),
    ):
        pass
    assert "control port" in run("ctl", agent.port, "status", code=3).stderr


def test_ctl_prints_the_route_that_was_driven():
    with scproxy.Proxy(RECORDING, to="sim", control=0) as proxy:
        proxy.control("goto", "1,2")
        proxy.control("travel", "3,4")
        printed = run("ctl", proxy.control_address, "route").stdout.splitlines()
    assert printed[0] == "goto 1,2"
    assert printed[-1] == "travel 3,4"
