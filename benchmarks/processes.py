"""Finds the peers, and runs and measures programs."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
SCRIPTS = HERE / "scripts"
TRACES = Path(os.environ.get("SCPROXY_TRACES", HERE.parent.parent / "shared/traces"))
SCPROXY = [sys.executable, "-m", "scproxy"]
NEEDS_PYTHON = "set SCPROXY_PEER_PYTHON to Python 3.12 or later"
START_WITHIN_S = 60


class Cost(NamedTuple):
    seconds: float
    peak_megabytes: float


def peer_environment(package):
    """The bin folder of an environment that holds `package` alone, made on first use; None without Python 3.12."""
    folder = HERE / ".peers" / package
    if not (folder / "ready").exists():
        if not _make_environment(folder):
            return None
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", "--compile", package], check=True)
        (folder / "ready").touch()
    return folder / "bin"


def _make_environment(folder):
    for python in (os.environ.get("SCPROXY_PEER_PYTHON", ""), "python3.12", "python3.13", "python3.14"):
        if shutil.which(python):
            attempt = subprocess.run([python, "-m", "venv", "--clear", folder], capture_output=True)
            if attempt.returncode == 0:
                return True
    return False


def measure(*command, rounds=1):
    """The cost of a whole process, in the round that took the median time."""
    # Through a small parent, because a child's peak memory starts from that of the process that forks it.
    through_parent = [sys.executable, "-S", SCRIPTS / "measure.py", *map(str, command)]
    costs = []
    for _ in range(rounds):
        report = subprocess.run(through_parent, capture_output=True, text=True)
        if report.returncode:
            raise RuntimeError(f"{command} failed: {report.stderr}")
        costs.append(Cost(*map(float, report.stdout.split())))
    return sorted(costs)[rounds // 2]


def command_seconds(*arguments, rounds=1):
    """Of one of our own commands."""
    return measure(*SCPROXY, *arguments, rounds=rounds).seconds


def writing(path):
    """The options by which one of our commands writes this file."""
    return ["-o", path, "--force"]


def best_in_turns(*takers, rounds=3):
    """The least that each function returns. They take turns, since a virtual machine's speed drifts within a minute."""
    figures = [[take() for take in takers] for _ in range(rounds)]
    return [min(of_one) for of_one in zip(*figures, strict=True)]


def timed(function, *args, **keywords):
    began = time.perf_counter()
    function(*args, **keywords)
    return time.perf_counter() - began


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


def connect(port):
    client = socket.create_connection(("127.0.0.1", port))
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return client


@contextmanager
def serving(command, port, output=subprocess.DEVNULL):
    """Run a server while the body does. Yields the process and the seconds until it accepted a connection."""
    began = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        while not _is_listening(port):
            if process.poll() is not None or time.perf_counter() - began > START_WITHIN_S:
                raise RuntimeError(f"{command} did not start")
            time.sleep(0.002)
        yield process, time.perf_counter() - began
    finally:
        process.kill()
        process.wait()


def _is_listening(port):
    try:
        connect(port).close()
    except ConnectionRefusedError:
        return False
    return True


@contextmanager
def pinned():
    """This process, and all that it starts meanwhile, on one core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
