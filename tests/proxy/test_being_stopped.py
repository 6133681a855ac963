"""What is left of a recording when its process is killed, signalled or loses its terminal."""

import json
import os
import random
import signal
import subprocess
import threading
from contextlib import suppress

import pytest

from scproxy.recording.reader import Recording
from tests.proxy.support import RECORD, RECORDING
from tests.support import OK, PING, SCPROXY, Client, encode, fix, posix_only, read_events, started, wait_until


@pytest.mark.parametrize("seed", range(4))
def test_kill_9_loses_no_answered_command(agent, seed):
    faults = ["--drop", 0.5] if seed % 2 else []
    with started(*RECORD, "--to", agent.port, *faults) as process, Client(process.port) as client:
        answered = 0
        client.ask(PING)
        threading.Timer(random.Random(seed).uniform(0.05, 0.3), process.popen.kill).start()
        with suppress(OSError, ValueError):
            while True:
                client.socket.sendall(encode(*(fix(n=answered + offset) for offset in range(50))))
                for _ in range(50):
                    assert client.reply() == OK
                    answered += 1
    numbers = [each.message.get("n") for block in Recording(RECORDING).blocks() for each in block.exchanges]
    assert answered > 0
    assert numbers[1 : answered + 1] == list(range(answered))


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT"])
def test_a_signal_ends_the_recording_cleanly(name):
    with started(*RECORD, "--to", "sim") as process, Client(process.port) as client:
        client.socket.sendall(encode(PING) + b"unfinished")
        client.reply()
        assert process.stop(getattr(signal, name)) == 0
    events = read_events(RECORDING)
    kinds = [event["kind"] for event in events if event["kind"] != "partial"]
    assert kinds == ["open", "command", "response", "command", "close", "end"]
    assert events[-3]["text"] == "unfinished"


@posix_only
def test_a_terminal_takes_notes_and_closing_it_ends_the_recording():
    import fcntl
    import pty
    import termios

    keyboard, terminal = pty.openpty()
    process = subprocess.Popen(
        [*SCPROXY, "record", "--listen", "0", "--to", "sim", "-o", "run.jsonl"],
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    os.close(terminal)
    screen = b""
    while b"Ctrl-C stops" not in screen:
        screen += os.read(keyboard, 1000)
    os.write(keyboard, "turned left ←\n".encode())
    wait_until(lambda: read_events(RECORDING, "note"))
    os.close(keyboard)
    assert process.wait(30) == 0
    assert [event.get("text", event["kind"]) for event in read_events(RECORDING)] == ["turned left ←", "end"]


@posix_only
def test_output_that_nobody_reads_delays_no_traffic():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writer, b"x" * 4096)
    os.set_blocking(writer, True)
    arguments = ["record", "--listen", "0", "--to", "sim", "-o", "run.jsonl"]
    process = subprocess.Popen([*SCPROXY, *arguments], stdin=subprocess.DEVNULL, stdout=writer, stderr=writer)
    header = json.loads(wait_until(lambda: RECORDING.exists() and RECORDING.read_bytes()))
    with Client(int(header["listen"].split(":")[1])) as client:
        for _ in range(1000):
            assert client.ask(fix(lat=1))["ok"]
            assert not client.ask(fix(lat="bad"))["ok"]
    process.terminate()
    assert process.wait(30) == 0
    os.close(reader)
    os.close(writer)
