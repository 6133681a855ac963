"""The page in a real Chromium: how soon it is drawn, how the cursor follows, and what a live page costs the run."""

import re
import socket
import statistics
import sys
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from importlib import resources

import scproxy
from benchmarks import inputs
from benchmarks.chromium import NEEDS_CHROMIUM, has_chromium, launched
from benchmarks.processes import SCPROXY, SCRIPTS, free_port, serving, writing
from benchmarks.relay import round_trip_us

ROUNDS = 5
CLICKS = 40
LOADS = {"at 200 commands/s": {"commands": 600, "pause": 1 / 200}, "back to back": {"commands": 20_000}}
# The same bytes, unpacked by the same script, with nothing else.
PLAIN_PAGE = """<!doctype html><body><script type="application/octet-stream" id="content">{content}</script>
<script type="module">{script}
const run = await unpack(null, fromBase64(document.getElementById("content").textContent));
document.body.append(run.title);
document.body.toggleAttribute("data-drawn");
</script>"""
WINDOW = {"width": 1440, "height": 900}
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
# Moves the pointer along the charts once a frame, and gives the time that each frame took.
SWEEP = """async () => {
    const sheet = document.getElementById("sheet");
    const box = document.getElementById("plot-area").getBoundingClientRect();
    const frames = [];
    const readings = new Set();
    let before = await new Promise(requestAnimationFrame);
    for (let step = 0; step < 240; step++) {
        sheet.dispatchEvent(new PointerEvent("pointermove", { clientX: box.left + (box.width * step) / 240 }));
        const now = await new Promise(requestAnimationFrame);
        frames.push(now - before);
        readings.add(document.getElementById("axis-time").textContent);
        before = now;
    }
    if (readings.size < 200) throw new Error("the cursor did not follow");
    return frames;
}"""


def run(table, folder):
    million = inputs.write_recording(folder / "million.jsonl", inputs.drive(1_000_000))
    scproxy.report(million, folder / "million.html")
    table.state("Size of the page, a million commands", (folder / "million.html").stat().st_size / 1e6, "MB")

    if not has_chromium():
        table.skip("The page in a browser", NEEDS_CHROMIUM)
        return
    with launched() as (browser, _):
        drawing(table, folder, browser)
        round_trips(table, folder, browser)
        clicks(table, folder, browser)


@contextmanager
def opened(browser, url):
    with browser.new_page(viewport=WINDOW) as page:
        page.goto(url, wait_until="commit")
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        yield page


def plain_page(report):
    content = re.search(r'id="content">(.*?)<', report.read_text("utf-8"))[1]
    script = (resources.files("scproxy.page") / "web/packets.js").read_text("utf-8")
    path = report.with_name("plain.html")
    path.write_text(PLAIN_PAGE.format(content=content, script=script), "utf-8")
    return path


def drawing(table, folder, browser):
    hour = inputs.write_recording(folder / "hour.jsonl", inputs.drive(inputs.COMMANDS_AN_HOUR))
    ours = folder / "hour.html"
    scproxy.report(hour, ours)
    times = {ours: [], plain_page(ours): []}
    for _ in range(ROUNDS):
        for path in times:
            with opened(browser, path.as_uri()) as page:
                times[path].append(page.evaluate(PAINTED))
    drawn, unpacked = map(statistics.median, times.values())
    what = "An hour with three 50 Hz sensors, until drawn"
    table.compare(what, drawn, "a page that only unpacks it", unpacked, "ms", at_most=2)
    with opened(browser, ours.as_uri()) as page:
        page.get_by_role("tab", name="Exchanges").click()
        frames = page.evaluate(SWEEP)
    # At 60 Hz a frame takes 16.7 ms, and one that is missed 33.
    table.state("Frame time while the pointer moves, p95", statistics.quantiles(frames, n=20)[-1], "ms", at_most=20)


@contextmanager
def recording(folder, agent, *options):
    """Yields the proxy's port, and the page's URL if it has one."""
    port = free_port()
    output = folder / "output"
    command = [*SCPROXY, "record", "--quiet", "--listen", port, "--to", agent, *writing(folder / "run.jsonl")]
    with output.open("wb") as file, serving([*command, *options], port, file):
        while "listening on" not in output.read_text():
            time.sleep(0.01)
        announced = re.search(r"ui on (\S+)", output.read_text())
        yield port, announced[1] if announced else None


def round_trips(table, folder, browser):
    without_page = defaultdict(list)
    with_page = defaultdict(list)

    def time_loads(port, figures):
        for name, load in LOADS.items():
            figures[name].append(round_trip_us(port, **load))

    agent = free_port()
    with serving([sys.executable, SCRIPTS / "counting_agent.py", agent], agent):
        for _ in range(ROUNDS):
            with recording(folder, agent) as (port, _):
                time_loads(port, without_page)
            with recording(folder, agent, "--ui") as (port, url), opened(browser, url):
                time_loads(port, with_page)
    for name in LOADS:
        ours = statistics.median(with_page[name])
        theirs = statistics.median(without_page[name])
        table.compare(f"Round trip with a page open, {name}", ours, "no `--ui`", theirs, "µs", at_most=1.1)


@contextmanager
def listing_agent():
    """Yields its port, and a list that gains the Unix time and the text of each line."""
    arrivals = []

    def serve(listener):
        while True:
            connection, _ = listener.accept()
            with connection, connection.makefile("rb") as lines:
                for line in lines:
                    arrivals.append((time.time(), line))
                    connection.sendall(b'{"ok":true}\n')

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        yield listener.getsockname()[1], arrivals


def click_delay_ms(page, arrivals, x):
    """Until the agent gets a fix other than the one that it had."""
    seen = len(arrivals)
    _, last_line = arrivals[-1]
    page.mouse.click(x, 300)
    page.wait_for_timeout(300)
    arrived = next(t for t, line in arrivals[seen:] if line != last_line)
    return arrived * 1000 - page.evaluate("at")


def clicks(table, folder, browser):
    with (
        listing_agent() as (agent, arrivals),
        recording(folder, agent, "--ui") as (_, url),
        opened(browser, url) as page,
    ):
        page.get_by_role("button", name="London").click()
        page.wait_for_selector(".phone i")
        page.evaluate("addEventListener('pointerup', up => { window.at = performance.timeOrigin + up.timeStamp })")
        delays = [click_delay_ms(page, arrivals, x=150 + 8 * click) for click in range(CLICKS)]
    table.state("From a click on the map to the agent, median", statistics.median(delays), "ms", at_most=50)
    table.state(f"From a click on the map to the agent, worst of {CLICKS}", max(delays), "ms", at_most=50)
