"""The recording says what the agent got and when, and what the client got back and when."""

import itertools
import json
import random
import socket
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import scproxy
from scproxy.recording.encoding import OWN_CONNECTION
from scproxy.recording.reader import Recording
from scproxy.recording.tally import tally_recording
from tests import agents
from tests.proxy.support import RECORDING
from tests.support import LOSS, OK, PING, Client, encode, fix, plan, played, read_events, reading, wait_until

BUSY = {"ok": False, "error": "busy"}
ROUNDING_S = 0.001
ACTIONS = [
    "loss",
    {"noise": {"std": 4}},
    {"offset": {"target": "gyroscope", "value": 1}},
    {"drop": {"target": "all", "probability": 0.3}},
    {"duplicate": {"target": "all", "probability": 0.3}},
    {"refuse": {"target": "all", "probability": 0.2}},
    {"delay": {"latency": 0.02, "jitter": 0.01}},
    {"delay": {"latency": 0.005}},
    {"throttle": {"bytes_per_second": 50_000}},
    {"split": {"size": 11, "gap": 0}},
    "corrupt",
]
TIMINGS = [{}, {"start": 0.005, "duration": 0.015}, {"period": 0.01, "jitter": 0.005, "duration": 0.004}]


class LoggingAgent:
    """It refuses every seventh command, and after `lifetime` commands it dies."""

    def __init__(self, lifetime=None):
        self.lifetime = lifetime
        # The time, the line and the reply of each command that it has taken.
        self.log = []
        self.of_first_connection = []
        self._connections = itertools.count()

    def by_connection(self):
        """The client's connection comes first, and then the proxy's own. Between the two, there is no order."""
        return sorted(self.log, key=lambda entry: entry not in self.of_first_connection)

    def serve(self, sock):
        is_first = next(self._connections) == 0
        with sock.makefile("rb") as lines:
            for line in lines:
                if len(self.log) == self.lifetime:
                    break
                reply = BUSY if len(self.log) % 7 == 6 else OK
                entry = (time.perf_counter(), line.rstrip(b"\n"), reply)
                self.log.append(entry)
                if is_first:
                    self.of_first_connection.append(entry)
                sock.sendall(encode(reply))
            # Closing on unread input would be a reset, which may discard replies that are on their way.
            sock.shutdown(socket.SHUT_WR)
            lines.read()


def exchanges():
    return [each for block in Recording(RECORDING).blocks() for each in block.exchanges]


def as_the_agent_got_them():
    """The lines of the agent's side, in the order of `LoggingAgent.by_connection`."""
    lines = []
    for block in Recording(RECORDING).blocks():
        for group in block.by_channel(original=False).values():
            lines += [each for each in group if not each.dropped]
    return sorted(lines, key=lambda each: (each.conn == OWN_CONNECTION, each.line))


def random_faults(generator):
    entries = {}
    for number in range(generator.randint(1, 3)):
        entries[f"f{number}"] = {"actions": generator.sample(ACTIONS, 2), **generator.choice(TIMINGS)}
    return scproxy.Faults(plan={"scenarios": entries}, seed=generator.randrange(99))


def random_commands(generator):
    for n in range(40):
        yield generator.choice([fix(n), fix(n), LOSS, PING, reading("gyroscope", 0, 0, n)])


@pytest.mark.parametrize("seed", range(24))
def test_the_recording_equals_the_log_of_the_agent(seed):
    generator = random.Random(seed)
    agent = LoggingAgent(lifetime=generator.choice([None, None, generator.randrange(1, 20)]))
    commands = list(random_commands(generator))
    faults = random_faults(generator)
    is_throttled = "throttle" in json.dumps(faults.plan)
    with agents.scripted(agent.serve) as port, scproxy.Proxy(RECORDING, to=port, faults=faults) as proxy:
        asked_at = time.perf_counter()
        elapsed = proxy.control("status")["elapsed_s"]
        earliest_start = asked_at - elapsed - ROUNDING_S
        latest_start = time.perf_counter() - elapsed + ROUNDING_S
        with Client(proxy.port) as client:
            for command in commands:
                client.socket.sendall(encode(command))
                time.sleep(generator.choice([0, 0.002]))
            received = client.finish().split(b"\n")[:-1]

    log = agent.by_connection()
    answered = [each for each in as_the_agent_got_them() if each.reply]
    assert [each.wire(original=False) for each in answered] == [line for _, line, _ in log]
    assert [each.reply.message for each in answered] == [reply for _, _, reply in log]
    for each, (got_at, _, _) in zip(answered, log, strict=True):
        assert got_at <= latest_start + each.reply.t
        if not is_throttled:  # A throttle notes its time just after the last byte.
            assert got_at >= earliest_start + each.t

    own = [each for each in exchanges() if not each.by]
    assert [each.message for each in own] == commands
    assert [each.reply.as_received for each in own if each.reply] == received

    tally = tally_recording(Recording(RECORDING))
    counted = [reply for each, (_, _, reply) in zip(answered, log, strict=True) if not each.restores]
    assert tally.accepted == counted.count(OK)
    assert tally.refused - tally.refused_by_faults == counted.count(BUSY)


@pytest.mark.parametrize("action", [{"delay": {"latency": 0.2}}, {"throttle": {"bytes_per_second": 300}}], ids=str)
def test_a_late_fix_is_late_in_the_recording_and_in_what_it_plays(action):
    agent = LoggingAgent()
    with (
        agents.scripted(agent.serve) as port,
        scproxy.Proxy(RECORDING, to=port, faults=plan(action)) as proxy,
        Client(proxy.port) as client,
    ):
        asked_at = time.perf_counter()
        client.ask(fix(1))
    [(got_at, _, _)] = agent.log
    [exchange] = exchanges()
    lateness = exchange.sent_t - exchange.asked_t
    assert 0.15 < lateness <= got_at - asked_at + exchange.latency
    assert exchange.client_wait >= lateness
    assert played(RECORDING) == [(pytest.approx(lateness, abs=1e-5), fix(1))]
    assert played(RECORDING, original=True) == [(0, fix(1))]


@contextmanager
def client_that_gives_up(faults):
    with scproxy.Proxy(RECORDING, to="sim", faults=faults) as proxy:
        with Client(proxy.port) as client:
            client.ask(PING)
            proxy.control("start", "fault")
            client.socket.sendall(encode(fix()))
            wait_until(lambda: len(read_events(RECORDING, "command")) == 2)
        time.sleep(0.05)
        yield proxy


@pytest.mark.parametrize("action", ["stall", {"delay": {"latency": 600}}], ids=str)
def test_a_reply_that_came_too_late_for_its_client_is_withheld_and_no_mistake(action):
    with client_that_gives_up(plan(action, start="manual")) as proxy:
        proxy.control("stop", "fault")
        wait_until(lambda: read_events(RECORDING, "close"))
    _, exchange = exchanges()
    assert exchange.reply.answer.ok
    assert exchange.reply.withheld
    assert scproxy.lint(RECORDING) == []


def test_a_stalled_reply_has_the_wait_that_its_client_had():
    with scproxy.Proxy(RECORDING, to="sim", faults=plan("stall")) as proxy, Client(proxy.port) as client:
        client.socket.sendall(encode(fix()))
        wait_until(lambda: read_events(RECORDING, "response"))
        time.sleep(0.1)
        proxy.control("stop", "fault")
        assert client.reply() == OK
    [exchange] = exchanges()
    assert exchange.client_wait >= exchange.latency + 0.1


@pytest.mark.parametrize("faults", [None, scproxy.Faults(noise=0)], ids=["plain", "idle faults"])
def test_sides_that_agree_need_no_further_keys(faults):
    with scproxy.Proxy(RECORDING, to="sim", faults=faults) as proxy, Client(proxy.port) as client:
        client.finish(encode(PING, fix()))
    keys = {key for event in read_events(RECORDING) for key in event}
    assert keys == {"t", "conn", "kind", "msg", "by"}


def test_the_clock_of_a_lockstep_run_is_known_and_never_played_again(proxy):
    with Client(proxy.port) as client:
        client.finish(encode(PING, fix(1), {"cmd": "clock", "unix_ms": 5, "running": True}, fix(2)))
    assert "unknown-command" not in {finding.rule for finding in scproxy.lint(proxy.path)}
    scproxy.convert(proxy.path, "again.jsonl")
    assert [event["msg"] for event in read_events(Path("again.jsonl"), "command")] == [fix(1), fix(2)]
