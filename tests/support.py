"""Helpers for tests that drive scproxy from outside, as a user would."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import scproxy

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
SCPROXY = [sys.executable, "-m", "scproxy"]
PATIENCE_S = 30

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is not here")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals or limits")

PING = {"cmd": "ping"}
STATUS = {"cmd": "status"}
LOSS = {"cmd": "location", "lat": None, "lng": None, "accuracy_m": None}
OK = {"ok": True}
HOSTILE = "=1+1 </script><script>alert(1)</script><b>[red]\x1b[2J\x9b & %{x} $title ]]>"


def fix(lat=48.0, lng=11.0, **fields):
    return {"cmd": "location", "lat": lat, "lng": lng, "accuracy_m": 5, **fields}


def reading(sensor, *values):
    return {"cmd": "sensor", "type": sensor, "values": list(values)}


def encode(*messages):
    return b"".join(json.dumps(message).encode() + b"\n" for message in messages)


def run(*args, code=0, **options):
    """Run the real command, and check its exit code and that it shows no traceback."""
    done = subprocess.run(
        [*SCPROXY, *map(str, args)], capture_output=True, encoding="utf-8", timeout=4 * PATIENCE_S, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == code, done.stdout + done.stderr
    return done


def write_recording(path, timed_commands, end=None):
    """A recording in which one connection sends `(t, message)` pairs and each is accepted."""
    events = [{"scproxy": 1, "started": "2027-01-02T10:00:00.000000Z"}, {"t": 0, "conn": 1, "kind": "open"}]
    t = 0
    for t, message in timed_commands:
        events.append({"t": t, "conn": 1, "kind": "command", "msg": message})
        events.append({"t": t, "conn": 1, "kind": "response", "msg": OK})
    path.write_bytes(encode(*events, {"t": t if end is None else end, "kind": "end"}))
    return path


def read_events(path, kind=None):
    events = [json.loads(line) for line in path.read_bytes().split(b"\n")[1:-1]]
    return [event for event in events if kind in (None, event["kind"])]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
    return value


class Process:
    """A running scproxy command whose output is collected as it comes."""

    def __init__(self, *args, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        if sys.platform == "win32":
            options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP  # So that `stop` reaches it alone.
        self.popen = subprocess.Popen([*SCPROXY, *map(str, args)], **pipes | options)
        self.output = ""
        self._reader = threading.Thread(target=self._collect, daemon=True)
        self._reader.start()

    def _collect(self):
        with self.popen.stdout:
            for line in self.popen.stdout:
                self.output += line.decode().replace(os.linesep, "\n")

    def expect(self, pattern):
        wait_until(lambda: re.search(pattern, self.output) or not self._reader.is_alive())
        found = re.search(pattern, self.output)
        assert found, self.output
        return found

    @property
    def port(self):
        return int(self.expect(r"listening on \S+:(\d+)")[1])

    @property
    def control_port(self):
        return int(self.expect(r"control on \S+:(\d+)")[1])

    def wait(self):
        code = self.popen.wait(PATIENCE_S)
        self._reader.join(PATIENCE_S)
        assert "Traceback" not in self.output, self.output
        return code

    def stop(self, how=signal.SIGTERM):
        # Of the signals that ask a program to end, Windows can send only Ctrl-Break to a single one.
        self.popen.send_signal(signal.CTRL_BREAK_EVENT if sys.platform == "win32" else how)
        return self.wait()


@contextmanager
def started(*args, **options):
    process = Process(*args, **options)
    try:
        yield process
    finally:
        process.popen.kill()
        process.popen.wait()


class Client:
    """A plain blocking client of the protocol."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE_S)
        self.replies = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.replies.close()
        self.socket.close()

    def ask(self, message):
        self.socket.sendall(encode(message))
        return self.reply()

    def reply(self):
        return json.loads(self.replies.readline())

    def finish(self, data=b""):
        """Send `data` while reading, half-close, and return all that came back."""

        def send():
            self.socket.sendall(data)
            self.socket.shutdown(socket.SHUT_WR)

        sender = threading.Thread(target=send)
        sender.start()
        received = self.replies.read()
        sender.join()
        return received


def write_scenario(path, timeline=(), duration=10, **baseline):
    """`location=None` leaves the usual fix out of the baseline."""
    baseline = {"location": {"lat": 48.0, "lng": 11.0, "accuracy_m": 5}} | baseline
    scenario = {
        "name": "test",
        "description": "",
        "version": "1.0",
        "duration_s": duration,
        "baseline": {key: value for key, value in baseline.items() if value is not None},
        "timeline": list(timeline),
    }
    path.write_text(json.dumps(scenario))
    return path


def delivered(path):
    """`(t, message)` for each injection that a recording says the agent received."""
    injections = []
    for event in read_events(path, "command"):
        message = event.get("sent", event.get("msg"))
        if isinstance(message, dict) and message.get("cmd") in ("location", "sensor"):
            injections.append((event["t"], message))
    return injections


def played(source, faults=None, **read):
    """`(t, message)` for each command that a source sends."""
    output = Path("played.jsonl")
    if faults:
        scproxy.mutate(scproxy.load(source, **read), output, faults, force=True)
    else:
        scproxy.convert(scproxy.load(source, **read), output, force=True)
    return delivered(output)


def plan(*actions, seed=1, **timing):
    """Faults from a plan with one entry, named `fault`."""
    return scproxy.Faults(plan={"scenarios": {"fault": {"actions": list(actions), **timing}}}, seed=seed)
