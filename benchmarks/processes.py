"""Finds the peers, and runs and measures programs."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).parent
SCRIPTS = HERE / "scripts"
TRACES = Path(os.environ.get("SCPROXY_TRACES", HERE.parent.parent / "shared/traces"))
SCPROXY = [sys.executable, "-m", "scproxy"]


def peer_environment(package):
    """The bin folder of an environment that holds `package` alone, made on first use; None without Python 3.12."""
    folder = HERE / ".peers" / package
    if not (folder / "ready").exists():
        candidates = [os.environ.get("SCPROXY_PEER_PYTHON", ""), *(f"python3.{minor}" for minor in (12, 13, 14))]
        made = (
            subprocess.run([python, "-m", "venv", "--clear", folder], capture_output=True)
            for python in candidates
            if shutil.which(python)
        )
        if not any(attempt.returncode == 0 for attempt in made):
            return None
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", "--compile", package], check=True)
        (folder / "ready").touch()
    return folder / "bin"


NEEDS_PYTHON = "set SCPROXY_PEER_PYTHON to Python 3.12 or later"


def measure(*command, rounds=1):
    """Seconds and peak megabytes of a whole process: the median of `rounds`."""
    results = []
    for _ in range(rounds):
        # Through a small parent, because a child's peak memory starts from that of the process that forks it.
        report = subprocess.run(
            [sys.executable, "-S", SCRIPTS / "measure.py", *map(str, command)], capture_output=True, text=True
        )
        if report.returncode:
            raise RuntimeError(f"{command} failed: {report.stderr}")
        results.append(tuple(map(float, report.stdout.split())))
    return sorted(results)[rounds // 2]


def timed(function, *args, **keywords):
    began = time.perf_counter()
    function(*args, **keywords)
    return time.perf_counter() - began


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


@contextmanager
def serving(command, port, output=subprocess.DEVNULL):
    """Run a server while the body does. Yields the process and the seconds until it accepted a connection."""
    began = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        while True:
            try:
                socket.create_connection(("127.0.0.1", port)).close()
                break
            except ConnectionRefusedError:
                if process.poll() is not None or time.perf_counter() - began > 60:
                    raise RuntimeError(f"{command} did not start") from None
                time.sleep(0.002)
        yield process, time.perf_counter() - began
    finally:
        process.kill()
        process.wait()


@contextmanager
def pinned():
    """This process, and all that it starts meanwhile, on one core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
