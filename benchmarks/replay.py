"""Punctuality, judged by when each command reaches the agent's socket."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
import trio

import scproxy
from benchmarks import inputs
from benchmarks.processes import SCPROXY, SCRIPTS, connect, free_port, serving
from benchmarks.relay import COMMAND

RATE = 200
SECONDS = 5


class Punctuality(NamedTuple):
    median_lateness_us: float
    percent_of_a_core: float


def run(table, folder):
    _time_lateness(table, folder)
    _time_slow_agent(table, folder)


def _time_lateness(table, folder):
    start = {"lat": 48, "lng": 11, "accuracy_m": 5}
    baseline = {"location": start, "update_intervals_ms": {"location": 1000 / RATE}}
    path = inputs.write_scenario(folder / "fixes.json", SECONDS, baseline, last={"location": {"lat": 48.001}})
    source = scproxy.load(path)
    replay = scproxy.replay  # Its imports are lazy, and should not be timed.

    ours = _punctuality(lambda ports: replay(source, to=ports))
    with_trio = _punctuality(_plain_loop(trio.sleep_until))
    to_eight = _punctuality(lambda ports: replay(source, to=ports), agents=8)
    blocking = _punctuality(_plain_loop(_blocking_sleep_until))

    def compare(what, ours, peer, theirs, **target):
        table.compare(what, ours.median_lateness_us, peer, theirs.median_lateness_us, "µs", **target)

    what = f"Median lateness at {RATE} commands/s"
    compare(what, ours, "`trio.sleep_until`", with_trio, at_most=0.25)
    compare(f"{what} to 8 agents", to_eight, "`trio.sleep_until` to one", with_trio, at_most=0.25)
    compare(what, ours, "`time.sleep`", blocking)
    table.state("Share of a core meanwhile", ours.percent_of_a_core, "%", at_most=10)


def _punctuality(play, agents=1):
    """Of `play(ports)`.

    The schedule is laid through the most punctual arrivals at any agent, so a constant delay counts for no sender.
    """
    command = [sys.executable, SCRIPTS / "stamping_agent.py"]
    with ExitStack() as stack:
        running = []
        for _ in range(agents):
            running.append(stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True)))
        ports = [int(agent.stdout.readline()) for agent in running]
        began = time.perf_counter()
        cpu_before = time.process_time()
        play(ports)
        share = (time.process_time() - cpu_before) / (time.perf_counter() - began)
        arrivals_ns = np.array([agent.stdout.read().split() for agent in running], np.int64)
    arrivals_us = (arrivals_ns - arrivals_ns.min()) / 1000
    due_us = np.arange(arrivals_us.shape[1]) * 1e6 / RATE
    lateness = arrivals_us - due_us
    return Punctuality(float(np.median(lateness) - lateness.min()), percent_of_a_core=share * 100)


def _plain_loop(sleep_until):
    async def loop(port):
        with connect(port) as client:
            await trio.sleep(0.1)
            began = trio.current_time()
            for tick in range(RATE * SECONDS):
                await sleep_until(began + tick / RATE)
                client.sendall(COMMAND)
                client.recv(100)

    return lambda ports: trio.run(loop, ports[0])


async def _blocking_sleep_until(deadline):
    time.sleep(max(0, deadline - trio.current_time()))


def _time_slow_agent(table, folder):
    speed = 10
    path = inputs.write_sensor_scenario(folder / "sensors.json", SECONDS * speed, tick_ms=5, last_reading=[1, 2, 3])
    report = folder / "report.json"
    port = free_port()
    with serving([*SCPROXY, "agent", "--listen", port, "--delay", "5ms"], port):
        command = [*SCPROXY, "replay", path, "--to", str(port), "--speed", str(speed), "--report", report]
        subprocess.run(command, check=True, capture_output=True)
    overrun = json.loads(report.read_text())["duration_s"] / SECONDS - 1
    table.state(f"6,000 commands/s to a 5 ms agent: time past the due {SECONDS} s", overrun * 100, "%", at_most=1)
