"""What the tests of the bridges share."""

import socket
from contextlib import contextmanager

import scproxy
from tests.support import Client, write_recording

FULL = {"altitude_m": 10.5, "speed_mps": 8.3, "bearing_deg": 92, "satellites": 9}


@contextmanager
def bridged(target):
    """A client of an agent that drives `target`."""
    with scproxy.Agent(to=target) as agent, Client(agent.port) as client:
        yield client


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


def recording(folder, messages, gap=0.02):
    return write_recording(folder / "source.jsonl", [(index * gap, message) for index, message in enumerate(messages)])


def errors(done):
    return [line for line in done.stderr.splitlines() if line.startswith("error:")]
