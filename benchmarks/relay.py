"""The proxy beside socat and mitmproxy. Client, relay and agent share one core."""

import os
import shutil
import statistics
import sys
import threading
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

from benchmarks.processes import (
    NEEDS_PYTHON,
    SCPROXY,
    SCRIPTS,
    connect,
    free_port,
    peer_environment,
    pinned,
    serving,
    writing,
)

COMMAND = b'{"cmd":"location","lat":25.197,"lng":55.274,"accuracy_m":5,"satellites":12}\n'
ROUNDS = 5
BLOCK_COMMANDS = 10_000


def round_trip_us(port, commands=3000, pause=0):
    """The median."""
    times = []
    with connect(port) as client:
        for _ in range(commands):
            if pause:
                time.sleep(pause)
            began = time.perf_counter()
            client.sendall(COMMAND)
            while not client.recv(100).endswith(b"\n"):
                pass
            times.append(time.perf_counter() - began)
    return statistics.median(times) * 1e6


def paced_round_trip_us(port):
    return round_trip_us(port, commands=200, pause=1 / 200)


def commands_per_second(port, commands):
    # Every fix differs, as real ones do, so that nothing gains from repeats.
    block = b"".join(COMMAND.replace(b"25.197", b"%.3f" % (10 + n / 1000)) for n in range(BLOCK_COMMANDS))
    with connect(port) as client:

        def send():
            for _ in range(commands // BLOCK_COMMANDS):
                client.sendall(block)

        sender = threading.Thread(target=send)
        began = time.perf_counter()
        sender.start()
        replies = 0
        while replies < commands:
            data = client.recv(65536)
            if not data:
                raise RuntimeError("the relay closed the connection")
            replies += data.count(b"\n")
        sender.join()
        return commands / (time.perf_counter() - began)


def run(table, folder):
    mitmproxy = peer_environment("mitmproxy")
    if not mitmproxy or not shutil.which("socat"):
        table.skip("relays", f"install socat, and {NEEDS_PYTHON}")
        return
    os.environ["LINE_LOG"] = str(folder / "lines.jsonl")
    agent = free_port()
    relays = _relays(folder, agent, mitmproxy)
    with pinned(), serving([sys.executable, SCRIPTS / "counting_agent.py", agent], agent):
        figures = _measure_relays(relays, agent, folder)
        growth = _memory_growth_mb(relays["quiet"])
    _report(table, figures)
    table.state("Memory growth from 50,000 to 5 million commands", growth, "MB", at_most=10)


def _relays(folder, agent, mitmproxy):
    """For each relay, a function that gives its command from the port that it should listen on."""

    def record(port, options):
        return [*SCPROXY, "record", "--listen", port, "--to", agent, *writing(folder / "run.jsonl"), *options]

    def socat(port):
        return ["socat", "-v", f"TCP-LISTEN:{port},bind=127.0.0.1,fork,nodelay", f"TCP:127.0.0.1:{agent},nodelay"]

    def mitmdump(port, options):
        addresses = ["--mode", f"reverse:tcp://127.0.0.1:{agent}", "--listen-host", "127.0.0.1", "-p", port]
        return [mitmproxy / "mitmdump", "-q", "--set", f"confdir={folder}", *addresses, *options]

    return {
        "quiet": partial(record, options=["--quiet"]),
        "live": partial(record, options=[]),
        "faults": partial(record, options=["--quiet", "--noise", 5, "--drop", 0.1]),
        "socat -v": socat,
        "mitmdump -w": partial(mitmdump, options=["-w", folder / "flows"]),
        "mitmdump with addon": partial(mitmdump, options=["-s", SCRIPTS / "log_lines_addon.py"]),
    }


def _measure_relays(relays, agent, folder):
    """The figure of each round, by what was measured and by the relay.

    Rounds are interleaved, so that a slow moment of the machine falls on every relay alike.
    """
    figures = defaultdict(list)
    for _ in range(ROUNDS):
        direct = round_trip_us(agent)
        direct_paced = paced_round_trip_us(agent)
        for name, command in relays.items():
            port = free_port()
            pipelined = 20_000 if name == "socat -v" else 100_000  # It is far slower than the rest.
            with (folder / "output").open("wb") as output, serving(command(port), port, output) as (_, start_s):
                figures["start", name].append(start_s * 1000)
                figures["added", name].append(round_trip_us(port) - direct)
                figures["paced", name].append(paced_round_trip_us(port) - direct_paced)
                figures["rate", name].append(commands_per_second(port, pipelined))
    return figures


def _memory_growth_mb(command):
    port = free_port()
    with serving(command(port), port) as (process, _):
        commands_per_second(port, 50_000)
        early = _resident_mb(process)
        commands_per_second(port, 4_950_000)
        return _resident_mb(process) - early


def _resident_mb(process):
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def _report(table, figures):
    def compare(figure, unit, what, ours, peer, **target):
        our_median = statistics.median(figures[figure, ours])
        their_median = statistics.median(figures[figure, peer])
        table.compare(what, our_median, peer, their_median, unit, **target)

    added = partial(compare, "added", "µs")
    added("Added round trip, `--quiet`", "quiet", "socat -v", at_most=1)
    added("Added round trip, `--quiet`", "quiet", "mitmdump -w", at_most=0.4)
    added("Added round trip, live view and lint", "live", "mitmdump -w", at_most=0.5)

    paced = partial(compare, "paced", "µs")
    paced("Added round trip at 200 commands/s, `--quiet`", "quiet", "socat -v")
    paced("Added round trip at 200 commands/s, live view", "live", "mitmdump -w")

    rate = partial(compare, "rate", "/s")
    rate("Pipelined, `--quiet`", "quiet", "mitmdump with addon", at_least=5)
    rate("Pipelined, `--noise` and `--drop`", "faults", "mitmdump with addon", at_least=2.5)
    rate("Pipelined, live view and lint", "live", "mitmdump with addon", at_least=3)
    rate("Pipelined, beside a peer that logs no lines", "quiet", "mitmdump -w")

    start = partial(compare, "start", "ms")
    start("Start until listening", "live", "mitmdump -w", at_most=0.5)
    start("Start until listening, with faults", "faults", "mitmdump -w")
    start("Start until listening", "quiet", "socat -v")
