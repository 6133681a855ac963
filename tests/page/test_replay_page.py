"""The page of `replay --ui` in a real browser: it tells the same story as the result, and can be kept."""

import json
import re
import signal
from pathlib import Path

import pytest

import scproxy
from scproxy.protocol.device import Device
from tests.agents import answering
from tests.page.app import running_app
from tests.page.recordings import METRES_PER_STEP, north
from tests.page.visitor import url_of, write_shift_plan
from tests.support import plan, posix_only, started, wait_until

HEADING = "#badge, #banner, #targets"


@posix_only
def test_the_bar_steers_the_replay_and_each_seek_stays_in_the_story(visit):
    sources = [north(notes={300: "bridge", 900: "shop"}), north("second.json")]
    options = ["--to", "sim", "--ui", "--loop", 2, "--faults", write_shift_plan()]
    with started("replay", *sources, *options) as process:
        tester = visit(url_of(process))
        page = tester.page
        tester.press("Pause")
        tester.sees("#badge").to_have_text("Paused")
        assert tester.texts("#progress") == ["source 1 of 2 · pass 1 of 2"]
        assert tester.texts("#total") == ["of 1000 s"]

        tester.point_at(0.5, within="#overview")
        page.mouse.down()
        page.mouse.up()
        tester.live_value("latitude").to_have_text(re.compile(r"48\.0(49|50)"))
        tester.sees("#follow").to_be_hidden()
        tester.sees("#event-rows").to_contain_text("Seek to")
        assert tester.event("bridge").endswith("passed over · 300.000 s in the source 48.030000, 11.000000")
        assert "not reached" in tester.event("shop")

        _, y_at_half = tester.phone
        page.mouse.down()
        tester.point_at(0.25, within="#overview")
        tester.sees("#time").to_have_value(re.compile(r"2(4[89]|5[01])\."))
        assert tester.phone[1] > y_at_half + 20
        page.mouse.up()
        tester.live_value("latitude").to_have_text(re.compile(r"48\.02(4|5)"))

        for typed, latitude in [("1:40", "48.010000"), ("+20", "48.012000"), ("-10", "48.011000")]:
            tester.go_to(typed)
            tester.live_value("latitude").to_have_text(latitude)
        tester.go_to(7200)
        tester.sees("#toast").to_contain_text("1000")
        tester.sees("#time").to_have_value("110.000")

        tester.press("<b>shift")
        tester.live_value("accuracy").to_have_text("77.00")
        assert tester.values("accuracy") == ["77.00", "5.00"]
        tester.enter("#note", "look here")
        tester.go_to("shop")
        tester.live_value("latitude").to_have_text("48.090000")
        assert tester.event("look here").endswith("110.000 s in the source 48.011000, 11.000000")
        assert tester.event("Fault <b>shift").endswith("110.000 s in the source 48.011000, 11.000000")

        assert process.stop(signal.SIGINT) == 130
        tester.sees("#badge").to_have_text("Interrupted")
        assert tester.story.count("Seek to") == 6
        assert "still on" not in tester.story
        assert "Worst position" not in tester.story


def refuse_fixes(line):
    if b'"lat"' in line:
        return {"ok": False, "error": "no mock provider"}
    return Device("android").answer(line) + b"\n"


def test_a_run_that_is_over_before_its_page_opens_shows_who_refused_and_can_be_kept(visit):
    source = north(duration=20, barometer=[1000], update_intervals_ms={"sensors": 1000})
    options = ["--speed", "max", "--loop", 2, "--noise", 5, "--seed", 7, "--ui", "--report", "result.json"]
    with answering(refuse_fixes) as port, started("replay", source, "--to", "sim", "--to", port, *options) as process:
        assert process.wait() == 3
    result = json.loads(Path("result.json").read_text())
    healthy, refusing = result["runs"]

    tester = visit(url_of(process))
    tester.sees("#badge").to_have_text("Failed")
    assert result["error"] in tester.texts("#banner")[0]
    counts = f"0 accepted, {refusing['refusals']} refused, {refusing['commands_skipped']} skipped"
    assert tester.texts("#targets li") == [
        f"sim {healthy['commands_accepted']} accepted",
        f"127.0.0.1:{port} {counts} · refused: no mock provider",
    ]
    assert "Check its setup" in tester.event("no mock provider")
    assert "Skipped 42 barometer commands" in tester.story
    assert "Pass 2" in tester.story
    assert "seed 7" in tester.page.text_content("#summary")

    tester.press("Worst position")
    worst = re.search(r"position difference: ([\d.]+) m", tester.story)[1]
    assert tester.values("distance apart") == [worst]

    tester.drag(0.1, 0.3)
    part = scproxy.info(tester.download("Download this part"))
    assert part["duration_s"] == pytest.approx(8, abs=0.3)
    assert part["name"] == "north-replayed"

    report = tester.download("Save report")
    assert "token" not in report.read_text("utf-8").replace("holds the token", "")
    kept = visit(report)
    assert kept.events == tester.events
    assert kept.texts(HEADING) == tester.texts(HEADING)
    assert kept.requests == [report.resolve().as_uri()]


def test_an_agent_that_hangs_dies_and_returns(visit):
    options = ["--reconnect", "--speed", 5, "--ui", "--report", "result.json"]
    with running_app() as app, started("replay", north(), "--to", app.port, *options) as process:
        tester = visit(url_of(process))
        tester.sees("#badge").to_have_text("Replaying")

        app.hang()
        tester.sees("#targets").to_contain_text("a reply is overdue")
        tester.enter("#note", "it froze")
        tester.sees("#event-rows").to_contain_text("it froze")

        app.die()
        tester.sees("#targets").to_contain_text("waiting to reconnect")
        tester.sees("#badge").to_have_class("bad")
        early = tester.download("Save report")

        app.come_back()
        tester.sees("#badge").to_have_text("Replaying")
        tester.page.select_option("#speed", "max")
        assert process.wait() == 0

    tester.sees("#badge").to_have_text("Passed")
    assert len({fix["lat"] for fix in app.fixes}) == 1001
    assert tester.texts("#targets") == [f"127.0.0.1:{app.port} 1,001 accepted"]
    (outage,) = json.loads(Path("result.json").read_text())["outages"]
    shown_s = re.search(r"for ([\d.]+) s", tester.event("No connection"))[1]
    assert float(shown_s) == pytest.approx(outage["seconds"], abs=0.06)
    assert "The target is back" in tester.story
    assert visit(early).texts("#banner") == ["This was saved before the run ended."]


def test_a_delayed_agent_is_shown_as_far_behind_as_its_log_says(visit):
    delay = plan({"delay": {"latency": 2}})
    with running_app() as app, scproxy.Replay(north(), to=app.port, speed="max", faults=delay, ui=True) as run:
        tester = visit(run.ui_url)
        for steer, second in [(run.play_until, 10), (run.seek, 50), (run.play_until, 60)]:
            steer(second)
            latitude = app.fixes[-1]["lat"]
            seconds_behind = second - (latitude - 48) * 10_000
            assert seconds_behind == pytest.approx(2)
            tester.live_value("latitude").to_have_text(f"{latitude:.6f}")
            tester.live_value("distance apart").to_have_text(f"{seconds_behind * METRES_PER_STEP:.2f}")


def test_a_target_that_fails_moves_no_place_and_stays_failed(visit):
    sources = [north(duration=100, notes={80: "shop"}), north("second.json", duration=10)]
    with running_app() as app, scproxy.Replay(sources, to=[app.port, "sim"], speed="max", ui=True) as run:
        run.play_until(30)
        app.die()
        with pytest.raises(scproxy.NetworkError):
            run.play_until(90)
        app.come_back()
        assert not run.finish().ok

    tester = visit(run.ui_url)
    tester.sees("#badge").to_have_text("Failed")
    assert [target.split()[0] for target in tester.texts("#targets .bad")] == [f"127.0.0.1:{app.port}"]
    assert tester.event("shop").endswith("48.008000, 11.000000")
    assert tester.event("No connection").startswith("31.000 s")
    for t in (60, 99.5, 100):
        tester.go_to(t)
        assert tester.values("distance apart")[1] == "0.00"
    tester.go_to(60)
    assert tester.values("distance apart")[0] == "\N{EN DASH}"
    tester.go_to(105)
    assert tester.values("distance apart") == ["0.00", "0.00"]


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
        tester.press("Play")
        assert process.wait() == 0
        tester.sees("#badge").to_have_text("Passed")
        assert app.title() == "48.1"
        app.close()
