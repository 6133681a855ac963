"""From a send to the page's callback in the real Chromium, beside Playwright's `set_geolocation`."""

import json
import socket
import statistics
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass, field

from benchmarks import inputs
from benchmarks.chromium import NEEDS_CHROMIUM, has_chromium, launched
from benchmarks.processes import SCPROXY, free_port, serving

RATE = 50
FIXES = 100
ROUNDS = 3
SOURCE_SECONDS = 100
SPEED = 10
LAST_READING = 1000
# Playwright answers for this address itself, so no server is needed.
URL = "http://localhost/page"
PAGE = """<script>
const heard = [];
const now = () => performance.timeOrigin + performance.now();
let errors = 0;
function watch() {
  navigator.geolocation.watchPosition((fix) => heard.push([fix.coords.latitude, now()]), () => errors++);
}
function sense() {
  window.sensors = [Accelerometer, Gyroscope, Magnetometer].map((type) => new type({ frequency: 60 }));
  sensors[0].onreading = () => heard.push([sensors[0].x, now()]);
  sensors.forEach((sensor) => sensor.start());
}
</script>"""


@dataclass
class Arrivals:
    """What the page heard of one sender's fixes."""

    delays_ms: list[float] = field(default_factory=list)
    errors: int = 0


@contextmanager
def open_page(browser, listen, **options):
    with browser.new_context(**options) as context:
        context.route(URL, lambda route: route.fulfill(body=PAGE, content_type="text/html"))
        page = context.new_page()
        page.goto(URL)
        page.evaluate(f"{listen}()")
        page.wait_for_timeout(300)
        yield page


def play_fixes(page, send, arrivals):
    # A fix is known by its latitude, which is exact in binary.
    sent_at_ms = {}
    began = time.perf_counter()
    for index in range(FIXES):
        time.sleep(max(0, began + index / RATE - time.perf_counter()))
        latitude = 1 + index / 64
        sent_at_ms[latitude] = time.time() * 1000
        send(latitude)
    page.wait_for_timeout(200)
    heard, errors = page.evaluate("[heard, errors]")
    arrivals.delays_ms += [at - sent_at_ms[latitude] for latitude, at in heard if latitude in sent_at_ms]
    arrivals.errors += errors


def with_playwright(browser, arrivals):
    start = {"latitude": 0, "longitude": 11, "accuracy": 5}
    with open_page(browser, "watch", permissions=["geolocation"], geolocation=start) as page:
        play_fixes(page, lambda latitude: page.context.set_geolocation(start | {"latitude": latitude}), arrivals)


def with_scproxy(browser, target, arrivals):
    port = free_port()
    with (
        serving([*SCPROXY, "agent", "--listen", port, "--to", target], port),
        socket.create_connection(("127.0.0.1", port)) as client,
        client.makefile("rb") as replies,
    ):

        def ask(message):
            client.sendall(json.dumps(message).encode() + b"\n")
            assert json.loads(replies.readline())["ok"]

        def send(latitude):
            ask({"cmd": "location", "lat": latitude, "lng": 11, "accuracy_m": 5})

        ask({"cmd": "ping"})
        with open_page(browser, "watch") as page:
            play_fixes(page, send, arrivals)


def sensor_overrun(browser, target, folder):
    """How much longer than is due the page goes on hearing a replay of three sensors at 50 Hz, as a share."""
    path = folder / "sensors.json"
    inputs.write_sensor_scenario(path, SOURCE_SECONDS, tick_ms=20, last_reading=[LAST_READING, 2, 3])
    command = [*SCPROXY, "replay", path, "--to", target, "--speed", str(SPEED)]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as replay:
        replay.stderr.readline()  # It has attached. Sensors that a page had started before that would stay silent.
        with open_page(browser, "sense") as page:
            _, messages = replay.communicate()
            assert replay.returncode == 0, messages
            heard = page.evaluate("heard")
    assert heard[-1][0] == LAST_READING
    # The value is a clock too. The schedule is laid through the reading that came most punctually.
    due_ms = SOURCE_SECONDS / SPEED * 1000
    lateness_ms = [heard_at - due_ms * reading / LAST_READING for reading, heard_at in heard]
    return (lateness_ms[-1] - min(lateness_ms)) / due_ms


def run(table, folder):
    if not has_chromium():
        table.skip("A fix's way to the page", NEEDS_CHROMIUM)
        return
    ours = Arrivals()
    theirs = Arrivals()
    with launched("--enable-features=GenericSensorExtraClasses") as (browser, target):
        for _ in range(ROUNDS):
            with_scproxy(browser, target, ours)
            with_playwright(browser, theirs)
        overrun = sensor_overrun(browser, target, folder)
    report_fixes(table, ours, theirs)
    table.state(f"Three sensors at {SPEED}×: the page's last reading, past its time", overrun * 100, "%", at_most=1)


def report_fixes(table, ours, theirs):
    what = f"Median delay to the page's callback at {RATE} Hz"
    our_median = statistics.median(ours.delays_ms)
    their_median = statistics.median(theirs.delays_ms)
    table.compare(what, our_median, "Playwright's `set_geolocation`", their_median, "ms", at_most=1)

    sent = FIXES * ROUNDS
    they_lost = sent - len(theirs.delays_ms)
    table.state(f"Fixes lost of {sent} (Playwright: {they_lost})", sent - len(ours.delays_ms), "", at_most=0)
    table.state(f"False errors (Playwright: {theirs.errors})", ours.errors, "", at_most=0)
