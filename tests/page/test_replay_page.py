"""The page of `replay --ui` in a real browser: it tells the same story as the result, and can be kept."""

import json
import re
import signal
import threading
from pathlib import Path

import pytest

import scproxy
from scproxy.protocol.device import Device
from tests.agents import GREETING, answering, scripted
from tests.page.visitor import url_of, write_shift_plan
from tests.support import OK, encode, posix_only, started, wait_until, write_scenario


def north(name="north.json", duration=1000, **baseline):
    """At 0.0001° a second."""
    glide = [{"at_s": 0}, {"at_s": duration, "location": {"lat": 48 + duration / 10_000}}]
    return write_scenario(Path(name), glide, duration=duration, **baseline)


@posix_only
def test_the_bar_steers_the_replay_and_each_seek_stays_in_the_story(visit):
    options = ["--to", "sim", "--ui", "--loop", 2, "--faults", write_shift_plan()]
    with started("replay", north(), north("second.json"), *options) as process:
        tester = visit(url_of(process))
        page = tester.page
        page.get_by_role("button", name="Pause").click()
        tester.sees("#badge").to_have_text("Paused")
        assert "source 1 of 2 · pass 1 of 2" in tester.texts("#progress")[0]
        assert tester.texts("#total") == ["of 1000 s"]
        tester.point_at(0.5, within="#overview")
        page.mouse.down()
        page.mouse.up()
        tester.live_value("latitude").to_have_text(re.compile(r"48\.0(49|50)"))
        tester.sees("#follow").to_be_hidden()

        for typed, latitude in [("1:40", "48.010000"), ("+20", "48.012000"), ("-10", "48.011000")]:
            tester.go_to(typed)
            tester.live_value("latitude").to_have_text(latitude)
        tester.go_to(7200)
        tester.sees("#toast").to_contain_text("1000")
        tester.sees("#time").to_have_value("110.000")

        page.get_by_role("button", name="<b>shift").click()
        tester.live_value("accuracy").to_have_text("77.00")
        assert tester.values("accuracy") == ["77.00", "5.00"]
        page.fill("#note", "look here")
        page.keyboard.press("Enter")
        tester.sees("#event-rows").to_contain_text("look here 110.000 s in the source")

        assert process.stop(signal.SIGINT) == 130
        tester.sees("#badge").to_have_text("Interrupted")
        story = "\n".join(tester.events)
        assert story.count("Seek to") == 4
        assert "still on" not in story


def test_a_run_that_is_over_before_its_page_opens_shows_who_refused_and_can_be_kept(visit):
    def refuse(line):
        if b'"lat"' in line:
            return {"ok": False, "error": "no mock provider"}
        return Device("android").answer(line) + b"\n"

    source = north(duration=20, barometer=[1000], update_intervals_ms={"sensors": 1000})
    with answering(refuse) as port:
        targets = ["--to", "sim", "--to", port]
        options = ["--speed", "max", "--loop", 2, "--noise", 5, "--ui", "--report", "result.json"]
        with started("replay", source, *targets, *options) as process:
            assert process.wait() == 3
    tester = visit(url_of(process))
    tester.sees("#badge").to_have_text("Failed")
    result = json.loads(Path("result.json").read_text())
    assert result["error"] in tester.texts("#banner")[0]
    healthy, refusing = result["runs"]
    assert tester.texts("#targets li") == [
        f"sim {healthy['commands_sent']} accepted",
        f"127.0.0.1:{port} 0 accepted · {refusing['refusals']} refused · {refusing['commands_skipped']} skipped",
    ]
    story = tester.events
    for part in ("no mock provider", "Skipped 42 barometer commands", "Pass 2", "Worst position difference"):
        assert part in "\n".join(story)
    tester.page.get_by_role("button", name="Worst position").first.click()
    worst = re.search(r"position difference: ([\d.]+) m", "\n".join(story))[1]
    assert float(tester.values("distance apart")[0]) == pytest.approx(float(worst), abs=0.02)

    tester.drag(0.1, 0.3)
    assert scproxy.info(tester.download("Download this part"))["duration_s"] == pytest.approx(8, abs=0.3)
    report = tester.download("Save report")
    assert "token" not in report.read_text("utf-8").replace("holds the token", "")
    kept = visit(report)
    assert (kept.events, kept.texts("#badge, #banner, #targets")) == (story, tester.texts("#badge, #banner, #targets"))
    assert kept.requests == [report.resolve().as_uri()]


def test_an_agent_that_dies_and_returns(visit):
    is_up = threading.Event()
    is_up.set()

    def serve(sock):
        with sock.makefile("rb") as lines:
            for line in lines:
                if not is_up.is_set():
                    return
                sock.sendall(encode(GREETING if b"ping" in line else OK))

    with (
        scripted(serve) as port,
        started("replay", north(), "--to", port, "--reconnect", "--speed", 5, "--ui") as process,
    ):
        tester = visit(url_of(process))
        tester.sees("#badge").to_have_text("Replaying")
        is_up.clear()
        tester.sees("#targets").to_contain_text("waiting to reconnect")
        tester.sees("#badge").to_have_class("bad")
        early = tester.download("Save report")
        is_up.set()
        tester.sees("#badge").to_have_text("Replaying")
        tester.sees("#event-rows").to_contain_text("No connection")

        tester.page.select_option("#speed", "max")
        assert process.wait() == 0
        tester.sees("#badge").to_have_text("Passed")
        assert tester.texts("#targets") == [f"127.0.0.1:{port} 1,001 accepted"]
    assert visit(early).texts("#banner") == ["This was saved before the run ended."]


@pytest.mark.parametrize("timing", [[], ["--lockstep"]])
def test_in_the_browser_that_is_driven_the_page_keeps_real_time(visit, debugging_port, timing):
    watching = "navigator.geolocation.watchPosition(fix => document.title = fix.coords.latitude)"
    Path("app.html").write_text(f"<script>{watching}</script>")
    options = ["--to", f"chrome={debugging_port}", "--ui", "--control", 0, "--paused", *timing]
    with started("replay", north(), *options) as process:
        tester = visit(url_of(process))
        tester.sees("#targets").to_contain_text("connected")
        app = tester.page.context.new_page()
        app.goto(Path("app.html").resolve().as_uri())
        tester.page.bring_to_front()
        tester.go_to(990)
        tester.live_value("latitude").to_have_text("48.099000")
        before = tester.page.evaluate("Date.now()")
        wait_until(lambda: tester.page.evaluate("Date.now()") > before)

        tester.page.select_option("#speed", "max")
        tester.page.get_by_role("button", name="Play").click()
        assert process.wait() == 0
        tester.sees("#badge").to_have_text("Passed")
        assert app.title() == "48.1"
        app.close()
