"""Sources whose values tell their times, and targets that keep a log or misbehave."""

import json
import socket
import time
from contextlib import contextmanager
from pathlib import Path

import scproxy
from scproxy.protocol.device import Device
from tests import agents
from tests.support import write_scenario

SOURCE = Path("source.json")
FAR = {"offset": {"north": 5000}}
ONE_DEGREE_M = 111_195.08
DETACH = {"path": "communication.a.detach", "stop_path": "communication.a.attach"}
DATE = "2027-01-01T00:00Z"
DATE_MS = 1_798_761_600_000
YEAR_2100_MS = 4_102_444_800_000
# The latitude of each fix is its time.
GATES = {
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


def climbing(seconds, **baseline):
    """A file in which the latitude of each fix is its time."""
    keyframes = [{"at_s": 0, "location": {"lat": 0}}, {"at_s": seconds, "location": {"lat": seconds}}]
    return write_scenario(SOURCE, keyframes, seconds, **baseline)


def slow_climb(seconds, **baseline):
    """A scenario in which the latitude of each fix is a hundredth of its time, so that it can be long."""
    return {
        "duration_s": seconds,
        "baseline": {"location": {"lat": 0, "lng": 1, "accuracy_m": 5}, **baseline},
        "timeline": [{"at_s": 0}, {"at_s": seconds, "location": {"lat": seconds / 100}}],
    }


def climbing_slowly(seconds, **baseline):
    """The same as a file."""
    return saved(slow_climb(seconds, **baseline), SOURCE)


def saved(scenario, name="climb.json"):
    """For a test that starts the command line."""
    Path(name).write_text(json.dumps(scenario))
    return name


def outage(start, end, duration):
    lost = {"at_s": start, "location": {"lat": None, "lng": None, "accuracy_m": None}}
    found = {"at_s": end, "location": {"lat": 1, "lng": 2}}
    return write_scenario(SOURCE, [lost, found], duration)


def latitude(agent):
    return round(agent.status()["location"]["lat"], 6)


def latitudes(messages):
    return [message["lat"] and round(message["lat"], 6) for message in messages if message["cmd"] == "location"]


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()[1:]]


def received_from(source, read=None, speed="max", **options):
    with agents.spy() as (port, received):
        result = scproxy.replay(scproxy.load(source, **read or {}), to=port, speed=speed, **options)
    assert result.ok
    return [json.loads(line) for line in received]


def answering_fixes(answer):
    """An agent that gives `answer` to each fix, or with None no reply."""
    return agents.answering(lambda line: answer if b"location" in line else agents.GREETING)


def flaky(survives):
    """An agent that closes the connection instead of answering a fix, unless it `survives(message)`."""

    def serve(sock):
        with sock.makefile("rb") as lines:
            for line in lines:
                if b"location" in line and not survives(json.loads(line)):
                    return
                sock.sendall(json.dumps(agents.GREETING).encode() + b"\n")

    return agents.scripted(serve)


class LoggingTarget:
    """An agent that keeps a log, and misbehaves in the way that `kind` says at its fix number `at`."""

    def __init__(self, kind="is well", at=0, *, capabilities=None):
        self.kind = kind
        self.at = at
        self.port = None
        # The fixes that it accepted, and for each what its clock said: a setting, or None if it was never set.
        self.taken = []
        self.taken_at = []
        # Each setting of its clock, as (seconds since DATE, running).
        self.clocks = []
        self.commands = []
        self.on_clock = lambda: None
        self._capabilities = capabilities
        self._device = Device("any")
        self._fixes_seen = 0

    @property
    def now(self):
        return self.clocks[-1][0] if self.clocks else 0

    def serve(self, sock):
        for line in sock.makefile("rb"):
            is_fix = b'"location"' in line
            strikes = is_fix and self._fixes_seen == self.at
            if is_fix:
                self._fixes_seen += 1
            is_broken = self._fixes_seen > self.at
            if (self.kind == "dies" and is_broken) or (self.kind == "returns" and strikes):
                _close_gently(sock)
                return
            if (self.kind == "hangs" and is_broken) or (self.kind == "passes over one" and strikes):
                continue
            if self.kind == "refuses" and strikes:
                reply = b'{"ok":false,"error":"not this one"}\n'
            else:
                reply = self._take(line) + b"\n"
            if self.kind == "is slow":
                time.sleep(0.002)
            if (self.kind == "answers one twice" and strikes) or (self.kind == "answers all twice" and is_fix):
                reply *= 2
            sock.sendall(reply)

    def _take(self, line):
        reply = self._device.answer(line)
        if not json.loads(reply)["ok"]:
            return reply
        message = json.loads(line)
        self.commands.append(message["cmd"])
        if message["cmd"] == "location":
            self.taken.append(message)
            self.taken_at.append(self.clocks[-1] if self.clocks else None)
        elif message["cmd"] == "clock":
            self.clocks.append((round((message["unix_ms"] - DATE_MS) / 1000, 6), message["running"]))
            self.on_clock()
        elif message["cmd"] == "capabilities" and self._capabilities:
            return json.dumps({"ok": True, "capabilities": self._capabilities}).encode()
        return reply


def _close_gently(sock):
    """Without a reset, which could cost the peer replies that it has not read yet."""
    sock.shutdown(socket.SHUT_WR)
    while sock.recv(65536):
        pass


@contextmanager
def target(kind="is well", at=0, **options):
    logging_target = LoggingTarget(kind, at, **options)
    with agents.scripted(logging_target.serve) as logging_target.port:
        yield logging_target
