"""An hour at 1 Hz in the page's own time, beside Playwright's `set_geolocation` with its own clock."""

import mimetypes
import shutil
import statistics
import subprocess
import time
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

import scproxy
from benchmarks.chromium import NEEDS_CHROMIUM, has_chromium, launched
from benchmarks.inputs import write_scenario
from benchmarks.processes import HERE

SECONDS = 3600
ROUNDS = 3
# Playwright plays for this long, and its time is scaled to the hour.
PEER_BUDGET_S = 6
LAT = 48
LNG = 11
DEGREES_A_SECOND = 0.0001
LIBRARIES = ("leaflet@1.9.4", "leaflet.locatecontrol@0.91.0", "maplibre-gl@6.23.1")
MODULES = HERE / ".peers/maps/node_modules"
# Playwright answers for both sites itself, so no server is needed.
SITE = "http://localhost"
OTHER_SITE = "http://127.0.0.1"

# The page hears no errors, because Playwright's false ones would stop the control and spare it the work.
COUNTER = """<script>
let heard = 0;
const watch = navigator.geolocation.watchPosition.bind(navigator.geolocation);
navigator.geolocation.watchPosition = (onFix) => watch((fix) => { heard++; onFix(fix); });
</script>"""
TRIVIAL = "<script>navigator.geolocation.watchPosition(() => {}); isReady = true</script>"
LEAFLET = f"""<link rel=stylesheet href=/leaflet/dist/leaflet.css>
<script src=/leaflet/dist/leaflet.js></script>
<script src=/leaflet.locatecontrol/dist/L.Control.Locate.min.js></script>
<div id=map style=height:600px></div>
<script>
const map = L.map("map").setView([{LAT}, {LNG}], 16);
L.control.locate({{ setView: "always", keepCurrentZoomLevel: true }}).addTo(map).start();
isReady = true;
</script>"""
EASING_MAP = f"""<link rel=stylesheet href=/maplibre-gl/dist/maplibre-gl.css>
<div id=map style=width:400px;height:600px></div>
<script type=module>
import {{ Map, Marker }} from "/maplibre-gl/dist/maplibre-gl.mjs";
const road = {{ type: "LineString", coordinates: [[{LNG}, {LAT}], [{LNG}, {LAT + SECONDS * DEGREES_A_SECOND}]] }};
const style = {{
  version: 8,
  sources: {{ road: {{ type: "geojson", data: road }} }},
  layers: [
    {{ id: "ground", type: "background", paint: {{ "background-color": "#eee" }} }},
    {{ id: "road", type: "line", source: "road", paint: {{ "line-width": 6 }} }},
  ],
}};
const map = new Map({{ container: "map", style, center: [{LNG}, {LAT}], zoom: 15 }});
const marker = new Marker().setLngLat([{LNG}, {LAT}]).addTo(map);
navigator.geolocation.watchPosition(({{ coords }}) => {{
  const center = [coords.longitude, coords.latitude];
  marker.setLngLat(center);
  map.easeTo({{ center, duration: 1000, easing: (share) => share }});
}});
map.on("load", () => (window.isReady = true));
</script>"""
TWO_IFRAMES = f"{TRIVIAL}<iframe src=/frame></iframe><iframe src={OTHER_SITE}/frame></iframe>"
FRAME = "<script>let ticks = 0; setInterval(() => ticks++, 1000)</script>"


class Page(NamedTuple):
    name: str
    body: str
    # Of the time that Playwright takes with `clock.run_for`.
    at_most: float
    needs_libraries: bool = False


PAGES = [
    Page("a trivial page", TRIVIAL, at_most=0.05),
    Page("a page with Leaflet's locate control", LEAFLET, at_most=0.16, needs_libraries=True),
    Page("a MapLibre map that eases to each fix", EASING_MAP, at_most=0.1, needs_libraries=True),
    Page("a page with two iframes, one from another site", TWO_IFRAMES, at_most=0.5),
]


def install_libraries():
    """Whether they are there."""
    if not MODULES.exists() and shutil.which("npm"):
        subprocess.run(["npm", "install", "--silent", "--prefix", MODULES.parent, *LIBRARIES], check=True)
    return MODULES.exists()


@contextmanager
def blank_page(browser, body, **options):
    documents = {"/page": COUNTER + body, "/frame": FRAME}

    def serve(route):
        path = urlsplit(route.request.url).path
        if path in documents:
            route.fulfill(body=documents[path], content_type="text/html; charset=utf-8")
        elif (MODULES / path[1:]).is_file():
            route.fulfill(path=MODULES / path[1:], content_type=mimetypes.guess_type(path)[0])
        else:
            route.fulfill(status=404)

    with browser.new_context(**options) as context:
        context.route("**/*", serve)
        yield context.new_page()


def load(page):
    page.goto(f"{SITE}/page")
    page.wait_for_function("window.isReady")


def with_scproxy(browser, body, source, target):
    with blank_page(browser, body) as page, scproxy.Replay(source, to=target, speed="max", lockstep=True) as replay:
        load(page)
        began = time.perf_counter()
        replay.play_until(SECONDS)
        seconds = time.perf_counter() - began
        assert page.evaluate("heard") > SECONDS
    return seconds


def with_playwright(browser, body, clock_method):
    place = {"latitude": LAT, "longitude": LNG, "accuracy": 5}
    with blank_page(browser, body, permissions=["geolocation"], geolocation=place) as page:
        page.clock.install(time=0)
        load(page)
        page.clock.pause_at(60)
        move_clock = getattr(page.clock, clock_method)
        began = time.perf_counter()
        played = 0
        while played < SECONDS and time.perf_counter() - began < PEER_BUDGET_S:
            played += 1
            page.context.set_geolocation(place | {"latitude": LAT + played * DEGREES_A_SECOND})
            move_clock(1000)
        seconds = time.perf_counter() - began
        assert page.evaluate("heard") > played / 2
    return seconds * SECONDS / played


def an_hour_north(folder):
    baseline = {"location": {"lat": LAT, "lng": LNG, "accuracy_m": 5}, "update_intervals_ms": {"location": 1000}}
    end = {"location": {"lat": LAT + SECONDS * DEGREES_A_SECOND}}
    return scproxy.load(write_scenario(folder / "hour.json", SECONDS, baseline, end))


def run(table, folder):
    if not has_chromium():
        table.skip("An hour in lockstep", NEEDS_CHROMIUM)
        return
    source = an_hour_north(folder)
    with launched() as (browser, target):
        for page in PAGES:
            what = f"An hour at 1 Hz, {page.name}"
            if page.needs_libraries and not install_libraries():
                table.skip(what, "install npm")
                continue
            ours = statistics.median(with_scproxy(browser, page.body, source, target) for _ in range(ROUNDS))
            # `fast_forward` is quicker, but skips timers, so it sets no target.
            for clock_method, at_most in [("run_for", page.at_most), ("fast_forward", None)]:
                peer = f"Playwright's `set_geolocation` with `clock.{clock_method}`"
                theirs = with_playwright(browser, page.body, clock_method)
                table.compare(what, ours, peer, theirs, "s", at_most=at_most)
