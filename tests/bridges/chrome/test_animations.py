"""Animation frames and Web Animations in lockstep, in the real Chromium."""

import pytest

from tests.bridges.chrome.journeys import walk
from tests.bridges.chrome.real_browser import needs_chromium

pytestmark = needs_chromium

START_CHAIN = """watch();
    const drawn = [];
    const draw = (at) => {
        drawn.push(at);
        requestAnimationFrame(draw);
    };
    setTimeout(() => requestAnimationFrame(draw), 1000);"""


def test_a_chain_has_the_runs_frame_rate_and_holds_up_no_code_that_waits_for_a_frame(client, browser, pages):
    assert client.ask({"cmd": "clock", "unix_ms": 0})["ok"]
    page = browser.open(pages.url + "?idle").page
    page.evaluate(f"""() => {{
        const watch = () => {{}};
        {START_CHAIN}
        window.drawn = drawn;
        const frame = async () => await new Promise(requestAnimationFrame);
        setTimeout(async () => (window.waited = [await frame(), await frame()]), 3200);
        setTimeout(() => (window.before = [...drawn]), 5000);
    }}""")
    assert client.ask({"cmd": "clock", "unix_ms": 5000, "frame_rate": 1})["ok"]
    assert page.evaluate("waited") == [3216, 3232]
    assert page.evaluate("before") == [1016, 1032, 1999, 2999, 3216, 3232, 3999, 4999]


@pytest.mark.parametrize("start_time", ["", "performance.now()", "document.timeline.currentTime"])
def test_an_animation_ends_in_the_runs_time_whatever_start_time_it_is_given(journey, tmp_path, start_time):
    script = f"""watch();
        setTimeout(() => {{
            window.fade = document.body.animate({{ opacity: [1, 0] }}, {{ duration: 100_000, fill: "forwards" }});
            {start_time and f"fade.startTime = {start_time};"}
            fade.onfinish = () => note("event");
            fade.finished.then(() => note("promise"));
        }}, 300_000);"""
    with journey(walk(tmp_path, 410), script) as (run, page):
        run.play_until(350)
        assert 0.2 < float(page.evaluate("getComputedStyle(document.body).opacity")) <= 0.5
        run.play_until(410)
        page.evaluate(
            "async () => [await new Promise(requestAnimationFrame), await new Promise(requestAnimationFrame)]"
        )
        assert sorted(page.evaluate("log")) == ["400 event", "400 promise"]


def test_an_animation_that_begins_in_a_pause_ends_there(journey, tmp_path):
    with journey(walk(tmp_path, 301), "watch()") as (run, page):
        run.play_until(300)
        state = page.evaluate("""async () => {
            const fade = document.body.animate({ opacity: [1, 0] }, 30);
            fade.startTime = performance.now();
            return (await fade.finished).playState;
        }""")
        assert state == "finished"


def test_animations_and_transitions_of_css_end_in_the_runs_time_and_once(journey, tmp_path):
    script = """watch();
        document.write(`<style>
            p { transition: opacity 20s }
            .toast { opacity: 0.5; animation: countdown 30s }
            @keyframes countdown { to { width: 0 } }
        </style><p>toast</p>`);
        addEventListener("transitionend", (event) => note(event.propertyName, event.elapsedTime));
        addEventListener("animationend", (event) => note(event.animationName, event.target.tagName));
        setTimeout(() => (document.querySelector("p").className = "toast"), 10_250);
        setTimeout(() => (document.body.animate([], 0).onfinish = () => note("at once")), 50_000);"""
    with journey(walk(tmp_path, 60), script) as (run, page):
        run.play_until(60)
        for _ in range(2):
            page.evaluate("new Promise(requestAnimationFrame)")
        assert page.evaluate("log") == ["30.25 opacity 20", "40.25 countdown P", "50.016 at once"]


def test_animations_stand_still_while_time_waits_for_a_reply(journey, tmp_path):
    script = """watch();
        document.write("<style>p { width: 0; transition: width 200ms linear }</style><p>");
        const bar = document.querySelector("p");
        bar.ontransitionend = () => note("transition");
        setTimeout(() => {
            const fade = document.body.animate({ opacity: [1, 0] }, 300);
            fade.updatePlaybackRate(2);
            fade.finished.then(() => note("fade at rate", fade.playbackRate));
            bar.style.width = "100px";
            fetch("/?wait=0.4");
        }, 1000);
        setTimeout(() => note(bar.offsetWidth, getComputedStyle(document.body).opacity), 1075);"""
    with journey(walk(tmp_path, 2), script) as (run, page):
        run.play_until(2)
        assert page.evaluate("log") == ["1.075 38 0.5", "1.15 fade at rate 2", "1.2 transition"]


@pytest.mark.parametrize(("pause_at", "expected"), [(2, "1.016 over"), (1.01, "1.01 over")])
def test_an_animation_of_no_length_ends_with_the_runs_next_frame_or_in_a_pause(journey, tmp_path, pause_at, expected):
    script = """watch();
        setTimeout(() => {
            document.body.animate([], 0).onfinish = () => note("over");
            fetch("/?wait=0.2"); // The browser has frames of its own meanwhile.
        }, 1000);"""
    with journey(walk(tmp_path, 3), script) as (run, page):
        run.play_until(pause_at)
        page.evaluate("new Promise(requestAnimationFrame)")
        run.play_until(3)
        assert page.evaluate("log") == [expected]


@pytest.mark.parametrize(("options", "frames"), [({}, 2), ({"speed": 20}, 6), ({"frame_rate": 30}, 60)])
def test_the_frame_rate_is_a_screens_at_that_speed_unless_it_is_given(journey, tmp_path, options, frames):
    with journey(walk(tmp_path, 4), START_CHAIN, **options) as (run, page):
        run.play_until(4)
        assert sum(2000 < at < 4000 for at in page.evaluate("drawn")) == frames
