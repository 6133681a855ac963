"""What a tester does on the page, and a tile server to go with it."""

import base64
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import expect

PIXEL = base64.b64decode("R0lGODlhAQABAIAAAMzMzAAAACwAAAAAAQABAAACAkQBADs=")


def url_of(process):
    return process.expect(r"ui on (\S+)\n")[1]


def write_shift_plan():
    """A fault to switch by hand, whose name is markup."""
    entry = {"start": "manual", "actions": [{"override": {"target": "accuracy_m", "value": 77}}]}
    Path("plan.json").write_text(json.dumps({"scenarios": {"<b>shift": entry}}))
    return "plan.json"


class Visitor:
    def __init__(self, page):
        self.page = page
        self.complaints = []
        self.requests = []
        self._listeners = {
            "console": self._read_console,
            "pageerror": self._complain,
            "dialog": self._complain,
            "request": self._note_request,
        }
        for event, listener in self._listeners.items():
            page.on(event, listener)

    def leave(self):
        """The tab is then as good as new."""
        for event, listener in self._listeners.items():
            self.page.remove_listener(event, listener)
        self.page.mouse.move(0, 0)
        if self.page.url != "about:blank":
            self.page.evaluate("sessionStorage.clear()")
            self.page.goto("about:blank")

    def _read_console(self, message):
        if message.type == "error":
            self.complaints.append(message.text)

    def _note_request(self, request):
        if not request.url.startswith("data:"):
            self.requests.append(request.url)

    def _complain(self, about):
        self.complaints.append(about)

    def open(self, url):
        self.page.goto(url)
        self.page.wait_for_selector("body[data-drawn]")
        self.settle()

    def settle(self):
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def texts(self, selector):
        self.settle()
        return [" ".join(text.split()) for text in self.page.locator(selector).all_inner_texts()]

    @property
    def cursor(self):
        return float(self.texts("#axis-time")[0].removesuffix(" s"))

    @property
    def events(self):
        return self.texts("#event-rows li")

    @property
    def story(self):
        return "\n".join(self.events)

    def event(self, words):
        """The one row of the list that has these words."""
        rows = [event for event in self.events if words in event]
        assert len(rows) == 1, self.story
        return rows[0]

    def values(self, field):
        """At the cursor, one for each layer."""
        return self.texts(f'.lane[aria-label="{field}"] .values span')

    def y_axis(self, field):
        return [float(text) for text in self.texts(f'.lane[aria-label="{field}"] .range span')]

    def enter(self, field, text):
        self.page.fill(field, str(text))
        self.page.keyboard.press("Enter")

    def go_to(self, time):
        self.enter("#time", time)

    def press(self, button):
        self.page.get_by_role("button", name=button).first.click()

    def point_at(self, share, within="#plot-area"):
        box = self.page.locator(within).bounding_box()
        self.page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2)

    def drag(self, start, end):
        self.point_at(start)
        self.page.mouse.down()
        self.point_at(end)
        self.page.mouse.up()

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    @property
    def phone(self):
        """Where the first layer's marker is on the screen."""
        self.settle()
        box = self.page.locator(".phone.first").evaluate("phone => phone.getBoundingClientRect().toJSON()")
        return box["x"], box["y"]

    def cut_off(self):
        """What reaches past the side of the window."""
        self.settle()
        script = """[...document.querySelectorAll("body, .values span, .where, dd, time, button, input, h1")]
            .filter(part => part.getBoundingClientRect().right > innerWidth).map(part => part.outerHTML)"""
        return self.page.evaluate(script)

    def is_on_top(self, selector):
        """Whether nothing covers the middle of it."""
        self.settle()
        script = """part => {
            part.style.pointerEvents = "auto";
            const { x, y, width, height } = part.getBoundingClientRect();
            return part.contains(document.elementFromPoint(x + width / 2, y + height / 2));
        }"""
        return self.page.locator(selector).evaluate(script)

    def download(self, button):
        """Into the present folder."""
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name=button).click()
        path = Path(download.value.suggested_filename)
        download.value.save_as(path)
        return path

    def live_value(self, field):
        """The first layer's, to wait for."""
        return expect(self.page.locator(f'.lane[aria-label="{field}"] .values span').first)

    def sees(self, selector):
        return expect(self.page.locator(selector))

    def inked(self, start, end):
        """The share of a straight line on the screen that is drawn in the first layer's blue."""
        script = """([[x0, y0], [x1, y1]]) => {
            const canvas = document.getElementById("track");
            const { left, top } = canvas.getBoundingClientRect();
            const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
            copy.drawImage(canvas, 0, 0);
            const at = (share) => copy.getImageData(x0 + (x1 - x0) * share - left, y0 + (y1 - y0) * share - top, 1, 1);
            const pixels = Array.from({ length: 97 }, (_, n) => at(n / 97).data);
            return pixels.filter(([red, , blue, alpha]) => alpha > 80 && blue > red + 100).length / 97;
        }"""
        return self.page.evaluate(script, [start, end])


@contextmanager
def tile_server():
    """Yields a URL for --tiles, and a list of the path and headers of each request."""
    requests = []

    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, dict(self.headers)))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(PIXEL)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{{z}}/{{x}}/{{y}}.png", requests
        server.shutdown()
