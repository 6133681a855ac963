"""Half an hour of the ride in `examples/ride`: a driver's page, a rider's page and their server, on one clock."""

import os
import shutil
import statistics
import subprocess
import time
from contextlib import ExitStack, contextmanager

import scproxy
from benchmarks.chromium import NEEDS_CHROMIUM, has_chromium, launched
from benchmarks.processes import HERE

SECONDS = 1800
ROUNDS = 3
TIMES_REAL_SPEED = 300
DRIVE = f"goto 48,11.5755\ntravel {SECONDS * 10}m@0 36km/h"
WAIT = f"goto 48.1374,11.5755\nwait {SECONDS}"


def installed_example():
    folder = HERE / ".peers/ride"
    shutil.copytree(HERE.parent / "examples/ride", folder, dirs_exist_ok=True)
    if not (folder / "node_modules").exists():
        subprocess.run(["npm", "install", "--silent"], cwd=folder, check=True)
    return folder


@contextmanager
def server(folder):
    """Yields the addresses of its "ride" and of its "clock"."""
    command = ["node", "--import", "./clock.mjs", "server.js"]
    environment = os.environ | {"PORT": "0", "SCPROXY_CLOCK_PORT": "0"}
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True) as node:
        try:
            yield dict(node.stderr.readline().strip().split(" on ") for _ in range(2))
        finally:
            node.kill()


def seconds_for_the_ride(browser, target, example):
    with ExitStack() as stack:
        addresses = stack.enter_context(server(example))
        targets = {"driver": [f"{target},tab=/driver", addresses["clock"]], "rider": f"{target},tab=/rider"}
        runs = []
        pages = {}
        for role, route in (("driver", DRIVE), ("rider", WAIT)):
            page = stack.enter_context(browser.new_context()).new_page()
            run = scproxy.Replay(scproxy.route(route), to=targets[role], lockstep=True, speed="max")
            runs.append(stack.enter_context(run))
            pages[role] = page
        both = scproxy.together(*runs)
        for role, page in pages.items():
            page.goto(f"http://{addresses['ride']}/{role}")
            page.get_by_text("on the way").wait_for()

        began = time.perf_counter()
        both.play_until(SECONDS)
        seconds = time.perf_counter() - began

        for page in pages.values():
            assert page.inner_text("#lost") == "0"
            assert page.inner_text("#state") == "arrived"
    return seconds


def run(table, folder):
    what = "Half an hour with two pages and a socket.io server"
    if not (has_chromium() and shutil.which("npm")):
        table.skip(what, f"{NEEDS_CHROMIUM}, and npm")
        return
    example = installed_example()
    with launched() as (browser, target):
        seconds = statistics.median(seconds_for_the_ride(browser, target, example) for _ in range(ROUNDS))
    table.state(what, seconds, "s", at_most=SECONDS / TIMES_REAL_SPEED)
