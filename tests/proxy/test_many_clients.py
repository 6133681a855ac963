"""Many clients, and greedy ones: each affects only itself, and none leaves anything behind."""

import gc
import json
from contextlib import ExitStack, suppress

import pytest

import scproxy
from tests.proxy.support import RECORD, RECORDING, descriptors, limited, linux_only
from tests.support import OK, PING, Client, encode, fix, posix_only, read_events, started, wait_until


def flood(client, data):
    """Send until the peer stops taking bytes, and return how many it took."""
    client.socket.settimeout(0.5)
    taken = 0
    with suppress(OSError):
        while taken < 200e6:
            client.socket.sendall(data)
            taken += len(data)
    return taken


@posix_only
def test_500_clients_at_once():
    with started(*RECORD, "--to", "sim") as process, ExitStack() as stack:
        clients = [stack.enter_context(Client(process.port)) for _ in range(500)]
        for number, client in enumerate(clients):
            client.socket.sendall(encode({"cmd": f"c{number}"}))
        assert [client.reply()["error"] for client in clients] == [f"unknown command: c{n}" for n in range(500)]
    assert len({event["conn"] for event in read_events(RECORDING, "command")}) == 500


@linux_only
@pytest.mark.parametrize("faults", [None, scproxy.Faults(noise=1)], ids=["plain", "faults"])
def test_one_shot_connections_leave_nothing_behind(faults):
    def one_shots(number):
        for _ in range(number):
            with Client(proxy.port) as client:
                assert json.loads(client.finish(encode(fix()))) == OK
        wait_until(lambda: not proxy.control("status")["connections"])

    def live_objects():
        gc.collect()
        return len(gc.get_objects())

    with scproxy.Proxy(RECORDING, to="sim", faults=faults) as proxy:
        one_shots(10)
        open_before = descriptors()
        objects_before = live_objects()
        one_shots(500)
        # trio keeps a finished timeout until its time has passed, but a leak stays. One object each would be 500.
        wait_until(lambda: live_objects() - objects_before < 250)
        wait_until(lambda: descriptors() <= open_before)


@posix_only
@pytest.mark.parametrize("limit", [40, 41])
def test_running_out_of_descriptors_spares_the_others(agent, limit):
    with (
        started(*RECORD, "--to", agent.port, **limited("RLIMIT_NOFILE", limit)) as process,
        Client(process.port) as first,
    ):
        assert first.ask(PING)["ok"]
        with ExitStack() as stack:
            for _ in range(60):
                stack.enter_context(Client(process.port))
            process.expect("too many open files")
            assert first.ask(PING)["ok"]

        def is_served():
            with suppress(OSError), Client(process.port) as client:
                return client.finish(encode(PING))

        wait_until(is_served)
        assert process.stop() == 0


@posix_only
@pytest.mark.parametrize("faults", [[], ["--drop", 1]], ids=["plain", "all dropped"])
def test_a_client_that_never_reads_slows_only_itself(faults):
    with (
        started(*RECORD, "--to", "sim", *faults) as process,
        Client(process.port) as other,
        Client(process.port) as deaf,
    ):
        assert other.ask(PING)["ok"]
        assert flood(deaf, encode(fix(), {"cmd": "capabilities"}) * 500) < 200e6  # It is no longer read from.
        assert other.ask(PING)["ok"]
        wait_until(lambda: b'"blocked"' in RECORDING.read_bytes()[-2000:])
