"""A page's console and its uncaught errors, as events of the run."""

from pathlib import Path

import pytest

import scproxy
from tests.bridges.chrome.real_browser import needs_chromium, site
from tests.support import HOSTILE, Client, fix, plan, read_events, run, wait_until

pytestmark = needs_chromium

RECORDING = Path("run.jsonl")
DRIVE = "goto 48,11\ntravel 600m@0 36km/h"
THROWING_AT_FIX_20 = """
let count = 0;
navigator.geolocation.watchPosition(() => {
  if (count++ === 20) throw new TypeError("no such road");
});
"""


def entries():
    return [(event["t"], event["level"], event["text"]) for event in read_events(RECORDING, "log")]


@pytest.mark.parametrize("lockstep", [True, False])
def test_an_error_stands_right_after_the_fix_that_caused_it(browser, lockstep):
    options = {"speed": "max", "lockstep": lockstep, "app_log": True, "output": RECORDING}
    with (
        site(app=f"<script>{THROWING_AT_FIX_20}</script>") as pages,
        scproxy.Replay(scproxy.route(DRIVE), to=browser.target, **options) as replay,
    ):
        browser.open(pages.url + "app?token=secret")
        assert replay.finish().ok

    assert entries() == [(20, "uncaught", "TypeError: no such road")]
    lines = run("show", RECORDING).stdout.splitlines()
    [place] = [number for number, line in enumerate(lines) if "app uncaught" in line]
    assert lines[place - 1].split()[0] == "20.000"
    assert lines[place].endswith(f"({pages.url}app:4)")
    assert scproxy.diff(scproxy.route(DRIVE), RECORDING).same


def test_an_error_at_the_last_fix_before_a_silence_has_that_fix_s_time(browser):
    script = THROWING_AT_FIX_20.replace("if (", 'if (count === 20) console.warn("odd");\n  if (')
    silence = plan({"drop": {"probability": 1}}, start=20.5, duration=30)
    options = {"speed": "max", "faults": silence, "app_log": True, "output": RECORDING}
    with (
        site(app=f"<script>{script}</script>") as pages,
        scproxy.Replay(scproxy.route(DRIVE), to=browser.target, **options) as replay,
    ):
        browser.open(pages.url + "app?listening")
        replay.play_until(45)

    assert entries() == [(20, "warning", "odd"), (20, "uncaught", "TypeError: no such road")]


def test_the_test_tool_hears_every_error_that_a_fix_causes(browser):
    script = "navigator.geolocation.watchPosition(() => null.road)"
    errors = []
    with (
        site(app=f"<script>{script}</script>") as pages,
        scproxy.Replay(scproxy.route(DRIVE), to=browser.target, speed="max") as replay,
    ):
        page = browser.open(pages.url + "app?listening").page
        page.on("pageerror", lambda error: errors.append(error))
        result = replay.finish()
        page.evaluate("'after the errors'")

    assert len(errors) == result.commands_accepted


def test_a_timer_s_message_has_its_own_time_also_in_a_silence(journey):
    script = """
        navigator.geolocation.watchPosition(() => {});
        const warn = console.warn;
        setTimeout(() => warn("%c%s for", "color: red", "no fix", 2.5, { since: 10 }, [1, 2], null), 12_500);
        setTimeout(() => Promise.reject(new Error("gave up")), 30_250);
    """
    silence = plan({"drop": {"probability": 1}}, start=10, duration=30)
    with journey(scproxy.route(DRIVE), script, faults=silence, app_log=True, output=RECORDING) as (replay, _):
        replay.finish()

    assert entries() == [
        (12.5, "warning", "no fix for 2.5 {since: 10} [1, 2] null"),
        (30.25, "uncaught", "Error: gave up"),
    ]
    times = [event["t"] for event in read_events(RECORDING)]
    assert times == sorted(times)


def test_a_flood_is_counted_and_hides_no_error(journey):
    script = """
        navigator.geolocation.watchPosition(() => {});
        setTimeout(() => {
          for (let n = 0; n < 1000; n++) console.log(n);
          console.error("the cause");
          for (let n = 0; n < 7; n++) console.log(n);
        }, 1000);
    """
    with journey(scproxy.route(DRIVE), script, app_log=True, output=RECORDING) as (replay, _):
        replay.finish()

    events = read_events(RECORDING, "log")
    assert len([event for event in events if event["level"] == "log"]) == 100
    assert [event["left_out"] for event in events if "left_out" in event] == [900, 7]
    assert [event["text"] for event in events if event["level"] == "error"] == ["the cause"]


def test_it_is_off_by_default(journey):
    with journey(scproxy.route(DRIVE), THROWING_AT_FIX_20, output=RECORDING) as (replay, _):
        replay.finish()

    assert entries() == []


def test_record_has_it_but_not_what_was_logged_before_or_in_other_outputs(browser, pages):
    page = browser.open(pages.url + "?idle").page
    page.evaluate("console.log('an earlier test')")

    with scproxy.Proxy(RECORDING, to=browser.target, app_log=True) as proxy, Client(proxy.port) as client:
        client.ask(fix())
        page.evaluate("text => console.info('secret', text, '\\ud800')", HOSTILE)
        page.evaluate("new Worker(URL.createObjectURL(new Blob(['console.debug(`secret worker`)'])))")
        wait_until(lambda: len(entries()) == 2)
        client.ask(fix())

    [(_, level, text), (_, _, from_worker)] = entries()
    assert level == "info"
    assert text.startswith(f"secret {HOSTILE}")
    assert from_worker == "secret worker"
    assert "\x1b" not in run("show", RECORDING).stdout
    for name in ("out.json", "out.gpx", "out.csv", "out.route"):
        scproxy.convert(RECORDING, name)
        assert b"secret" not in Path(name).read_bytes()
    scproxy.convert(scproxy.load(RECORDING, move_to="10,10"), "moved.jsonl")
    assert b"secret" not in Path("moved.jsonl").read_bytes()
