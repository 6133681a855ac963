"""What happens when the process, the disk or a peer fails."""

import gc
import gzip
import json
import os
import random
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

import scproxy
from scproxy.recording.reader import Recording
from tests import agents
from tests.support import (
    OK,
    PING,
    ROOT,
    SCPROXY,
    Client,
    encode,
    fix,
    posix_only,
    read_events,
    run,
    started,
    wait_until,
)  # fmt: skip

RECORD = ("record", "--listen", 0, "-o", "run.jsonl", "--quiet")
RECORDING = Path("run.jsonl")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def limited(name, value):
    import resource

    return {"preexec_fn": lambda: resource.setrlimit(getattr(resource, name), (value, value))}


def descriptors():
    return len(list(Path("/proc/self/fd").iterdir()))


def flood(client, data):
    """Send until the peer stops taking bytes, and return how many it took."""
    client.socket.settimeout(0.5)
    taken = 0
    with suppress(OSError):
        while taken < 200e6:
            client.socket.sendall(data)
            taken += len(data)
    return taken


@pytest.mark.parametrize("seed", range(4))
def test_kill_9_loses_no_answered_command(agent, seed):
    faults = ["--drop", 0.5] * (seed % 2)
    with started(*RECORD, "--to", agent.port, *faults) as process, Client(process.port) as client:
        answered = 0
        client.ask(PING)
        threading.Timer(random.Random(seed).uniform(0.05, 0.3), process.popen.kill).start()
        with suppress(OSError, ValueError):
            while True:
                client.socket.sendall(encode(*(fix(n=answered + offset) for offset in range(50))))
                for _ in range(50):
                    answered += client.reply()["ok"]
    numbers = [each.message.get("n") for block in Recording(RECORDING).blocks() for each in block.exchanges]
    assert answered > 0
    assert numbers[1 : answered + 1] == list(range(answered))


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_a_recording_cut_at_every_byte_loads(pack, caplog):
    example = ROOT / "recordings/manual-test.jsonl"
    whole, data, counts = stored_events(Recording(example)), pack(example.read_bytes()), []
    for size in range(len(data) + 1):
        RECORDING.write_bytes(data[:size])
        recording = Recording(RECORDING)
        events = stored_events(recording)
        assert events == whole[: len(events)]
        assert recording.damage or len(events) == len(whole)
        if pack is bytes:
            assert len(events) >= data[:size].count(b"\n") - 1
        counts.append(len(events))
    assert counts == sorted(counts)
    assert counts[-1] == len(whole)
    assert "cut short" in caplog.text


@posix_only
def test_a_full_disk_stops_the_proxy_and_leaves_a_readable_recording():
    with started(*RECORD, "--to", "sim", **limited("RLIMIT_FSIZE", 20_000)) as process, Client(process.port) as client:
        answered = 0
        with suppress(OSError, ValueError):
            while answered < 1000:
                answered += client.ask(fix())["ok"]
        assert process.wait() == 3
    assert "cannot write the recording run.jsonl" in process.output
    assert RECORDING.read_bytes().endswith(b"\n")
    assert len(read_events(RECORDING, "command")) >= answered > 50


@posix_only
def test_a_full_disk_leaves_an_earlier_output_whole():
    Path("out.jsonl").write_text("earlier")
    source = ROOT / "scenarios/tunnel-multi-sensor.json"
    done = run("convert", source, "-o", "out.jsonl", "--force", code=3, **limited("RLIMIT_FSIZE", 20_000))
    assert "cannot write out.jsonl" in done.stderr
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]


@linux_only
@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("trace.gpx.gz", lambda: gzip.compress(bytes(1 << 24)) * 300),
        ("run.jsonl.gz", lambda: gzip.compress(b"x" * (1 << 24)) * 300),
        ("ticks.json", lambda: b'{"duration_s":3e7,"baseline":{"barometer":[1],"update_intervals_ms":{"sensors":1}}}'),
        ("huge.csv", None),
    ],
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(name, make):
    with Path(name).open("wb") as file:
        file.write(make()) if make else file.truncate(3 << 30)
    assert "limit" in run("convert", name, "-o", "out.jsonl", code=2, **limited("RLIMIT_AS", 600 << 20)).stderr


def test_an_unwritable_folder():
    Path("file").write_text("")
    assert "file" in run("record", "--listen", 0, "--to", "sim", "-o", "file/run.jsonl", code=3).stderr


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT"])
def test_a_signal_ends_the_recording_cleanly(name):
    with started(*RECORD, "--to", "sim") as process, Client(process.port) as client:
        client.socket.sendall(encode(PING) + b"unfinished")
        client.reply()
        assert process.stop(getattr(signal, name)) == 0
    events = read_events(RECORDING)
    assert [event["kind"] for event in events if event["kind"] != "partial"] == [
        "open",
        "command",
        "response",
        "command",
        "close",
        "end",
    ]
    assert events[-3]["text"] == "unfinished"


@posix_only
def test_a_terminal_takes_notes_and_closing_it_ends_the_recording():
    import fcntl
    import pty
    import termios

    keyboard, terminal = pty.openpty()
    process = subprocess.Popen(
        [*SCPROXY, "record", "--listen", "0", "--to", "sim", "-o", "run.jsonl"],
        stdin=terminal, stdout=terminal, stderr=terminal, start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )  # fmt: skip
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
        assert all(client.ask(fix(lat="bad" if n % 2 else 1))["ok"] == (n % 2 == 0) for n in range(2000))
    process.terminate()
    assert process.wait(30) == 0
    os.close(reader)
    os.close(writer)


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
        open_before, objects_before = descriptors(), live_objects()
        one_shots(500)
        # trio keeps a finished timeout until its time has passed, but a leak stays. One object each would be 500.
        wait_until(lambda: descriptors() <= open_before and live_objects() - objects_before < 250)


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
    assert {event["conn"]: event["by"] for event in read_events(RECORDING, "close")}.items() >= {
        2: "client",
        3: "agent",
    }.items()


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


def stored_events(recording):
    return [event.as_stored() for block in recording.blocks() for event in block.events]
