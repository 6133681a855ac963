"""A real Chromium with a debugging port, and a loopback page that collects what it receives.

    with chromium() as browser, site() as pages:
        tab = browser.open(pages.url)
        ...  # play to browser.target
        assert tab.story[-1] == 48

Playwright allows one instance in a thread, so share a browser with a fixture of module scope at most.
"""

import json
import shutil
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.bridges.bridged import free_port
from tests.bridges.fake_programs import serving
from tests.support import PATIENCE_S, wait_until

CHROMIUM = shutil.which("chromium")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
# The first three start processes that no test needs, for each new context. Playwright turns the others off too, and
# this list replaces its own.
LEAN = (
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,AimEnabled,HttpsUpgrades,"
    "HttpsFirstBalancedModeAutoEnable,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch"
)

# With ?idle it waits for a call of listen(). With ?post it also sends the server each fix and error.
PAGE = """<!doctype html><title>collector</title><link rel="icon" href="data:,"><body><script>
const seen = { location: [], accelerometer: [], gyroscope: [], magnetometer: [], motion: null, failures: [] };
const sensors = {};
function note(event) {
  const index = seen.location.push(event) - 1;
  if (location.search.includes("post")) fetch("/", { method: "POST", body: JSON.stringify([index, event]) });
}
function listen() {
  window.watch = navigator.geolocation.watchPosition((fix) => note(fix.coords.toJSON()), (error) => note(error.code));
  for (const name of ["Accelerometer", "Gyroscope", "Magnetometer"].filter((name) => name in window)) try {
    const key = name.toLowerCase();
    const sensor = new window[name]({ frequency: 60 });
    sensors[key] = sensor;
    sensor.onreading = () => seen[key].push([sensor.x, sensor.y, sensor.z]);
    sensor.onerror = (event) => seen.failures.push(event.error.name);
    sensor.start();
  } catch (error) { seen.failures.push(error.name); }
  addEventListener("devicemotion", ({ accelerationIncludingGravity: a, rotationRate: r }) => {
    seen.motion = { acceleration: [a.x, a.y, a.z], rotation: [r.alpha, r.beta, r.gamma] };
  });
}
if (!location.search.includes("idle")) setTimeout(listen, location.search.includes("slow") ? 600 : 0);
</script>"""
_WAITS_S = {"slow": 0.05, "never": 3600}
# The latitude that getCurrentPosition gives, or "error N".
CURRENT = """(options) => new Promise((done) => navigator.geolocation.getCurrentPosition(
    (fix) => done(fix.coords.latitude), (error) => done(`error ${error.code}`), options))"""
PERMISSION = "navigator.permissions.query({ name: 'geolocation' }).then((status) => status.state)"


class Site:
    def __init__(self, port, posted):
        self.port = port
        self.url = f"http://127.0.0.1:{port}/"
        self._posted = posted

    @property
    def posted(self):
        """What a page opened with ?post has received, in order: coordinates for a fix, and a code for an error."""
        return [event for _, event in sorted(self._posted, key=lambda pair: pair[0])]


@contextmanager
def site(**files):
    """Serves each of `files` under its name, in which `_js` marks a script, and PAGE elsewhere.

    /slow answers after 50 ms, and /never does not. Any address answers after the seconds in its `?wait=`.
    A file may be a function of the query.
    """
    posted = []
    closing = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            name = url.path[1:]
            wait_s = float(parse_qs(url.query).get("wait", [_WAITS_S.get(name, 0)])[0])
            if closing.wait(wait_s):
                return
            content = files.get(name, PAGE)
            body = content(url.query) if callable(content) else content
            with suppress(ConnectionError):  # The page has given up.
                self.send_response(200)
                self.send_header("Content-Type", "text/javascript" if name.endswith("_js") else "text/html")
                self.end_headers()
                self.wfile.write(body.encode())

        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as server:
        try:
            yield Site(server.server_port, posted)
        finally:
            closing.set()


class Tab:
    """The collecting page, in a Playwright page or frame."""

    def __init__(self, page):
        self.page = page

    def seen(self, what):
        return self.page.evaluate("what => seen[what]", what)

    def wait_for(self, what, condition=bool):
        wait_until(lambda: condition(self.seen(what)))
        return self.seen(what)

    @property
    def story(self):
        """The latitude of each fix, and "error N" for each error."""
        return [event["latitude"] if isinstance(event, dict) else f"error {event}" for event in self.seen("location")]


class Browser:
    def __init__(self, launched, port):
        self.launched = launched
        self.port = port
        self.target = f"chrome={port}"

    def open(self, url, **context_options):
        """A tab in a context of its own. It is listening on return, unless the URL says otherwise."""
        page = self.launched.new_page(**context_options)
        page.set_default_timeout(PATIENCE_S * 1000)
        page.goto(url)
        if "?" not in url:
            page.wait_for_function("window.watch")
        return Tab(page)

    def close_tabs(self):
        for context in self.launched.contexts:
            context.close()


@contextmanager
def chromium(*flags):
    from playwright.sync_api import sync_playwright

    port = free_port()
    with sync_playwright() as playwright:
        arguments = [f"--remote-debugging-port={port}", "--disable-background-networking", LEAN, *flags]
        with playwright.chromium.launch(executable_path=CHROMIUM, args=arguments) as launched:
            yield Browser(launched, port)
