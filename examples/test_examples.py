"""Runs the examples as their readers would. They are slow, so `.ci/run` calls them beside the main suite."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import scproxy

HERE = Path(__file__).parent
CHROMIUM = shutil.which("chromium")
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


def run(command, folder, code=0, **variables):
    program, *arguments = command.split()
    words = [shutil.which(program, path=ENVIRONMENT["PATH"]), *arguments]
    environment = ENVIRONMENT | variables
    done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, encoding="utf-8", timeout=900)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_the_hunt_ends_with_one_or_two_fixes(tmp_path):
    folder = shutil.copytree(HERE / "geofence", tmp_path / "geofence")
    run("scproxy hunt walk.route --noise 3 -o bug.jsonl -- pytest -q test_geofence.py", folder, code=1)
    events = map(json.loads, (folder / "bug.jsonl").read_text().splitlines())
    assert sum("sent" in event for event in events) in (1, 2)
    printed = run("pytest test_geofence.py", folder, code=1, SCPROXY_SOURCE="bug.jsonl", SCPROXY_HUNTED="walk.route")
    assert "Left contains one more item: 'Welcome to the shop'" in printed


def installed(name, tmp_path_factory):
    """A copy of an example, with its packages."""
    if not shutil.which("npm"):
        pytest.skip("needs npm")
    ignored = shutil.ignore_patterns("node_modules", "test-results")
    folder = shutil.copytree(HERE / name, tmp_path_factory.mktemp("example") / name, ignore=ignored)
    run("npm install --no-audit --no-fund", folder)
    return folder


@pytest.fixture(scope="module")
def delivery(tmp_path_factory):
    return installed("playwright", tmp_path_factory)


@pytest.fixture(scope="module")
def ride(tmp_path_factory):
    return installed("ride", tmp_path_factory)


def test_the_ride_ends_alike_five_times_on_a_loaded_machine(ride):
    with ThreadPoolExecutor(5) as pool:  # Each is the others' load.
        outputs = list(pool.map(lambda _: run("pytest -q -p no:cacheprovider test_ride.py", ride), range(5)))
    for printed in outputs:
        assert "1 passed" in printed


def test_the_server_s_clock_follows_a_run_and_then_runs_on(ride):
    (ride / "sleeper.js").write_text("""
        import { setTimeout as sleep } from "node:timers/promises";
        process.stdin.once("data", async () => {
          await new Promise((done) => setTimeout(done, 0)); // It ends although the run is paused.
          console.log(new Date().toISOString());
          await sleep(60_100);
          console.log(new Date().toISOString());
        });""")
    command = ["node", "--import", "./clock.mjs", "sleeper.js"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = ENVIRONMENT | {"SCPROXY_CLOCK_PORT": "0"}
    minute = scproxy.route("goto 48,11\nwait 60")

    with subprocess.Popen(command, cwd=ride, env=environment, text=True, **pipes) as node:
        clock = node.stderr.readline().split()[-1]
        with scproxy.Replay(minute, to=["sim", clock], lockstep=True, speed="max", date="2031-05-06T07:00Z") as replay:
            print(file=node.stdin, flush=True)
            began = node.stdout.readline()
            assert replay.finish().ok
        woke = node.stdout.readline()

    assert began == "2031-05-06T07:00:00.000Z\n"
    assert woke.startswith("2031-05-06T07:01:00.1")


def test_the_javascript_fixture_plays_a_hunt_s_recording_and_keeps_the_app_s_log(delivery):
    (delivery / "short.route").write_text("goto 48,11\nwait 1")
    (delivery / "off.yaml").write_text("scenarios: {away: {start: 1, actions: [{offset: {east: 90}}]}}")
    (delivery / "hunted.spec.js").write_text("""import { expect, test } from "./phone.js";
        test("it stays", async ({ page, phone }) => {
          const run = await phone(page, "short.route", "--lockstep", "--speed", "max");
          const onFix = "({ coords }) => { if (coords.longitude > 11) throw (failure = new Error('off the road')) }";
          const body = `<script>failure = null; navigator.geolocation.watchPosition(${onFix})</script>`;
          await page.route("http://localhost/", (route) => route.fulfill({ body, contentType: "text/html" }));
          await page.goto("http://localhost/");
          await run.finish();
          expect(await page.evaluate("failure")).toBeNull();
        });""")
    hunt = "scproxy hunt short.route --faults off.yaml -o bug.jsonl -- npx playwright test hunted.spec.js"
    run(hunt, delivery, code=1, CHROMIUM=CHROMIUM)

    variables = {"SCPROXY_SOURCE": "bug.jsonl", "SCPROXY_HUNTED": "short.route", "CHROMIUM": CHROMIUM}
    run("npx playwright test hunted.spec.js", delivery, code=1, **variables)
    [recording] = delivery.glob("test-results/*/replay-1.jsonl")
    assert "app uncaught: Error: off the road" in run(f"scproxy show --errors {recording}", delivery)


def test_the_javascript_example_passes(delivery):
    printed = run("npm test -- delivery.spec.js", delivery, CHROMIUM=CHROMIUM)
    assert "using 2 workers" in printed
    assert "5 passed" in printed


def test_the_javascript_fixture_fails_a_test_that_proves_nothing(delivery):
    # The page never asks for a position, so a test of what it does not do proves nothing.
    (delivery / "deaf.spec.js").write_text("""import { test } from "./phone.js";
        test("nothing happens", async ({ page, phone }) => {
          await (await phone(page, "delivery.route", "--speed", "max", "--seed", "77")).playUntil(5);
        });""")
    printed = run("npx playwright test deaf.spec.js", delivery, code=1, CHROMIUM=CHROMIUM)
    assert "no page" in printed
    assert "seed 77, at 5 s" in printed
    assert len(list(delivery.glob("test-results/*/replay-1.jsonl.html"))) == 1


def test_the_javascript_fixture_keeps_launch_options_and_shows_what_was_out_of_step(delivery):
    (delivery / "options.spec.js").write_text("""import { expect, test } from "./phone.js";
        test.use({ launchOptions: { executablePath: process.env.CHROMIUM, args: ["--js-flags=--expose-gc"] } });
        test("a long poll", async ({ page, phone }) => {
          const run = await phone(page, "delivery.route", "--lockstep", "--speed", "max");
          const body = "<script>navigator.geolocation.watchPosition(() => {}); fetch('/poll')</script>";
          await page.route("http://localhost/", (route) => route.fulfill({ body, contentType: "text/html" }));
          await page.route("http://localhost/poll", () => {});
          await page.goto("http://localhost/");
          await run.playUntil(5);
          expect(await page.evaluate("typeof gc")).toBe("function");
        });""")
    printed = run("npx playwright test options.spec.js", delivery, CHROMIUM=CHROMIUM)
    assert "request http://localhost/poll (1×)" in printed


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for WebKit is a shell script")
def test_the_javascript_fixture_gives_another_browser_no_debugging_port(delivery):
    webkit = delivery / "webkit"
    webkit.write_text('#!/bin/sh\necho "$@" > "$0.arguments"\n')
    webkit.chmod(0o755)
    (delivery / "webkit.spec.js").write_text("""import { test } from "./phone.js";
        test.use({ browserName: "webkit" });
        test("a page", async ({ page }) => {});""")
    run("npx playwright test webkit.spec.js", delivery, code=1, CHROMIUM=str(webkit))
    arguments = (delivery / "webkit.arguments").read_text()
    assert "--inspector-pipe" in arguments
    assert "--remote-debugging-port" not in arguments
