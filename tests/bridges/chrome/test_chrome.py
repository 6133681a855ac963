"""The browser's bridge against the real Chromium."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import scproxy
from tests.bridges.bridged import FULL, bridged, errors, free_port, long_walk, recording
from tests.bridges.chrome.real_browser import CHROMIUM, LEAN, Tab, needs_chromium, site
from tests.support import LOSS, OK, Client, fix, plan, posix_only, reading, run, started, wait_until

pytestmark = needs_chromium

CURRENT = """options => new Promise(done => navigator.geolocation.getCurrentPosition(
    fix => done(fix.coords.latitude), error => done(`error ${error.code}`), options))"""


@pytest.fixture
def client(browser):
    with bridged(f"chrome={browser.port}") as connected:
        yield connected


def test_the_page_has_each_value_by_its_ok_and_one_error_for_each_loss(browser, pages, client, caplog):
    tab = browser.open(pages.url)
    assert tab.page.evaluate(CURRENT, {"timeout": 20}) == "error 3"
    assert client.ask(fix(-33.9, 151.2, **FULL)) == OK
    assert tab.seen("location") == [
        {"latitude": -33.9, "longitude": 151.2, "accuracy": 5, "altitude": 10.5, "altitudeAccuracy": None,
         "speed": 8.3, "heading": 92}
    ]  # fmt: skip
    assert tab.page.evaluate(CURRENT, {"maximumAge": 0}) == -33.9
    assert client.ask(LOSS) == OK and tab.page.evaluate(CURRENT) == "error 2"
    for message in [LOSS, fix(1), fix(1), LOSS, fix(2)]:
        assert client.ask(message) == OK
    assert tab.story == [-33.9, "error 2", 1, 1, "error 2", 2]
    tab.page.evaluate("navigator.geolocation.clearWatch(watch)")
    assert client.ask(fix(3)) == OK and tab.story[-1] == 2
    assert [message.partition(" ")[2] for message in caplog.messages] == ["cannot carry satellites"]


def test_a_script_finds_the_page_at_the_moment_that_it_played_to(browser, pages, tmp_path):
    messages = [message for step in range(1, 9) for message in (fix(step), reading("accelerometer", step, 0, 0))]
    tunnel = plan({"loss": {}}, start=4.5, duration=2)
    with scproxy.Replay(
        recording(tmp_path, messages, 0.5), to=f"chrome={browser.port}", speed=20, faults=tunnel
    ) as play:
        tab = browser.open(pages.url)
        play.play_until(2.7)
        assert tab.story == [1, 2, 3]
        tab.wait_for("accelerometer", lambda readings: readings[-1:] == [[3, 0, 0]])
        play.seek(5.2)
        play.play_until(5.3)
        assert tab.story[3:] == ["error 2"]
        assert play.finish().ok
    assert tab.story[3:] == ["error 2", 7, 8]


def test_readings_reach_the_sensors_and_devicemotion_without_any_made_up(browser, pages, client):
    tab = browser.open(pages.url, permissions=["geolocation"])  # Playwright denies all that it does not list.
    capabilities = client.ask({"cmd": "capabilities"})["capabilities"]
    assert capabilities["sensor"] and "barometer" not in capabilities and not client.ask(reading("barometer", 1))["ok"]
    assert client.ask(reading("accelerometer", 1, -2, 9.5)) == OK
    assert tab.wait_for("accelerometer") == [[1, -2, 9.5]]
    assert tab.wait_for("motion") == {"acceleration": [1, -2, 9.5], "rotation": [None] * 3}
    assert tab.seen("gyroscope") == []
    assert client.ask(reading("gyroscope", 0.1, 0.2, -1)) == client.ask(reading("magnetometer", 20, 0, -40)) == OK
    assert tab.wait_for("gyroscope") == [pytest.approx([0.1, 0.2, -1], abs=0.001)]
    assert tab.wait_for("magnetometer") == [[20, 0, -40]]
    motion = tab.wait_for("motion", lambda motion: motion["rotation"][0])
    assert motion["rotation"] == pytest.approx([5.7, 11.5, -57.3], abs=0.06)
    assert tab.seen("failures") == []


def test_a_reload_a_new_tab_and_a_frame_start_from_the_present_state(browser, pages, client):
    client.ask(reading("accelerometer", 1, 1, 1))
    tab = browser.open(pages.url)
    for step, go in enumerate([tab.page.reload, lambda: tab.page.goto(f"http://localhost:{pages.port}")], start=2):
        assert client.ask(fix(step)) == client.ask(reading("accelerometer", step, 0, 0)) == OK
        go()
        assert tab.wait_for("accelerometer") == [[step, 0, 0]] and tab.story == [step]
    with tab.page.expect_popup() as popup:
        tab.page.evaluate("open(location.href)")
    popup.value.wait_for_load_state()
    add_frame = """([name, allow, src]) => new Promise(onload =>
        document.body.append(Object.assign(document.createElement("iframe"), {name, allow, src, onload})))"""
    for name, allow in [("allowed", "geolocation; accelerometer"), ("forbidden", "")]:
        tab.page.evaluate(add_frame, [name, allow, pages.url])
    others = [
        Tab(popup.value),
        browser.open(pages.url),
        Tab(tab.page.frame("allowed")),
        Tab(tab.page.frame("forbidden")),
    ]
    for other in others:
        other.wait_for("location")
    client.ask(LOSS)
    assert [other.story for other in others] == [*3 * [[3, "error 2"]], ["error 1"]]
    assert [other.wait_for("accelerometer") for other in others[:3]] == 3 * [[[3, 0, 0]]]
    tab.page.reload()
    assert tab.wait_for("location") == [2]


def test_a_page_that_was_open_before_is_served_and_told_what_the_browser_spoils(browser, pages, caplog):
    idle = browser.open(pages.url + "?idle")
    with bridged(f"chrome={browser.port}") as client:
        idle.page.evaluate("listen()")
        assert client.ask(fix(1)) == client.ask(fix(2)) == OK
    assert idle.story == [1, 2] and not caplog.messages

    watching = browser.open(pages.url, permissions=["geolocation"], geolocation={"latitude": 9, "longitude": 9})
    watching.wait_for("failures")
    with bridged(f"chrome={browser.port}") as client:
        for lat in (3, 4):
            assert client.ask(fix(lat)) == OK and watching.story[-1] == lat
        assert client.ask(reading("accelerometer", 1, 2, 3)) == OK
        for tab in (watching, idle):
            assert tab.wait_for("accelerometer") == [[1, 2, 3]]
            tab.wait_for("motion", lambda motion: motion["acceleration"] == [1, 2, 3])
    assert idle.story == [1, 2, 3, 4]
    assert sum("called watchPosition before scproxy attached" in message for message in caplog.messages) == 1


def test_a_denial_from_before_stays_if_it_is_a_list_and_is_otherwise_overruled_aloud(browser, pages, caplog):
    listed = browser.open(pages.url + "?idle", permissions=["clipboard-read"]).page
    refused = browser.open(pages.url + "?idle").page
    assert refused.evaluate(CURRENT) == "error 1"  # A browser without a window refuses by itself.
    with bridged(f"chrome={browser.port}") as client:
        assert client.ask(fix(1)) == OK
        wait_until(lambda: refused.evaluate(CURRENT) == 1)
        assert listed.evaluate(CURRENT) == "error 1"
    assert "to test a denial" in caplog.text


def test_nothing_stays_overridden(browser, pages):
    with bridged(f"chrome={browser.port}") as client:
        tab = browser.open(pages.url)
        assert client.ask(fix(1)) == client.ask(reading("accelerometer", 1, 2, 3)) == OK
    assert tab.seen("accelerometer") == [[1, 2, 3]]
    tab.page.wait_for_function("navigator.permissions.query({name: 'geolocation'}).then(got => got.state != 'granted')")
    assert tab.page.evaluate(CURRENT, {"timeout": 100}) != 1 and tab.story == [1]
    tab.page.reload()
    assert not tab.page.evaluate("Symbol.for('scproxy') in window")


def test_a_second_run_gives_the_same_page_no_empty_motion(browser, pages):
    with bridged(f"chrome={browser.port}") as client:
        tab = browser.open(pages.url)
        assert client.ask(reading("accelerometer", 1, 2, 3)) == client.ask(reading("gyroscope", 0, 0, 1)) == OK
        tab.wait_for("motion")
    with bridged(f"chrome={browser.port}") as client:
        assert client.ask(reading("accelerometer", 4, 5, 6)) == OK
        tab.wait_for("motion", lambda motion: motion["acceleration"] == [4, 5, 6])
        heard = tab.page.evaluate("""() => new Promise((done) => {
            const xs = [];
            Object.defineProperty(seen, "motion", {set: (motion) => xs.push(motion.acceleration[0]) > 9 && done(xs)});
        })""")
    assert set(heard) == {4}


def test_a_run_that_was_killed_does_not_spoil_the_next(browser, pages):
    with started("agent", "--listen", 0, "--to", f"chrome={browser.port}") as agent, Client(agent.port) as client:
        tab = browser.open(pages.url)
        assert client.ask(fix(1)) == client.ask(reading("accelerometer", 1, 1, 1)) == OK
    wait_until(lambda: tab.page.evaluate(CURRENT, {"timeout": 50}) != 1)
    with bridged(f"chrome={browser.port}") as client:
        assert client.ask(fix(2)) == client.ask(reading("accelerometer", 2, 2, 2)) == OK
        tab.wait_for("accelerometer", lambda readings: readings[-1:] == [[2, 2, 2]])
    assert tab.story == [1, 2]


def test_a_blocked_or_insecure_page_is_reported_and_stops_no_other(browser, pages, client, caplog):
    blocked, other, dialogs = browser.open(pages.url), browser.open(pages.url), []
    browser.open(f"http://plain.test:{pages.port}/")
    blocked.page.on("dialog", lambda dialog: dialogs.append(dialog))
    blocked.page.evaluate("setTimeout(alert)")
    wait_until(lambda: other.story == [] and dialogs)
    for message in [fix(1), fix(2), LOSS, fix(3), fix(4), fix(5)]:
        assert client.ask(message) == OK
    assert other.story == [1, 2, "error 2", 3, 4, 5]
    dialogs[0].accept()
    wait_until(lambda: blocked.story == other.story)
    insecure, busy, *_ = caplog.messages
    assert "plain.test" in insecure and "HTTPS" in insecure and "dialog" in busy


def test_a_slow_page_hears_every_fix(browser, pages, tmp_path):
    source = recording(tmp_path, [fix(index / 10) for index in range(601)], gap=1)
    with scproxy.Replay(source, to=f"chrome={browser.port}", speed="max") as play:
        tab = browser.open(pages.url)
        tab.page.evaluate("""navigator.geolocation.watchPosition(() => {
            for (const end = performance.now() + 1; performance.now() < end; );
        })""")
        assert play.finish().ok
    assert tab.story == [index / 10 for index in range(601)]


def test_a_tab_that_crashes_or_closes_while_it_listens_is_a_lost_connection(browser, pages, tmp_path):
    def crash(page):
        with page.expect_event("crash"):
            processes = browser.launched.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
            for process in processes:
                if process["type"] == "renderer":
                    os.kill(process["id"], getattr(signal, "SIGKILL", signal.SIGTERM))

    source = recording(tmp_path, [fix(lat) for lat in range(41)], gap=1)
    for end, cause in [(lambda page: page.close(), "last tab has closed"), (crash, "has crashed")]:
        with scproxy.Replay(source, to=f"chrome={browser.port}", speed="max") as play:
            tab = browser.open(pages.url)
            play.play_until(3)
            end(tab.page)
            result = play.finish()
        assert not result.ok and cause in result.error


def test_a_replay_in_which_no_page_asked_has_delivered_nothing(browser, pages, tmp_path):
    source, tab = recording(tmp_path, [fix()]), browser.open(pages.url + "?idle")
    (error,) = errors(run("replay", source, "--to", f"chrome={browser.port}", code=3))
    assert "no page asked" in error
    tab.page.evaluate("ondevicemotion = () => {}")
    assert scproxy.replay(source, to=f"chrome={browser.port}").ok


@pytest.mark.parametrize("named_by", ["url", "browserContextId", "targetId"])
def test_a_rider_and_a_driver_each_have_their_own_replay(browser, pages, tmp_path, named_by):
    def replay_of(page, role, lats):
        facts = page.context.new_cdp_session(page).send("Target.getTargetInfo")["targetInfo"] | {"url": f"/{role}"}
        source = scproxy.load(recording(tmp_path, [fix(lat) for lat in lats]).rename(f"{role}.jsonl"))
        return scproxy.Replay(source, to=f"chrome={browser.port},tab={facts[named_by]}", speed="max")

    rider = browser.launched.new_context().new_page()
    driver, other = (
        (browser.launched.new_context() if named_by == "browserContextId" else rider.context).new_page() for _ in "ab"
    )
    with replay_of(rider, "rider", [1, 2]) as ride:
        with replay_of(driver, "driver", [8, 9]) as drive:
            for page, role in [(rider, "rider"), (driver, "driver")]:
                page.goto(pages.url + role)
                page.wait_for_function("window.watch")
            other.goto(pages.url + "?idle")
            assert (
                other.evaluate("navigator.permissions.query({name: 'geolocation'}).then(got => got.state)") == "prompt"
            )
            assert drive.finish().ok
        assert ride.finish().ok
    assert (Tab(rider).story, Tab(driver).story) == ([1, 2], [8, 9])


def test_a_name_that_fits_no_tab_is_said(browser, pages, tmp_path):
    browser.open(pages.url + "?idle")
    with scproxy.Replay(recording(tmp_path, [fix()]), to=f"chrome={browser.port},tab=/typo") as play:
        assert "no tab has" in play.finish().error


def test_a_port_without_a_browser_says_how_to_start_one(pages):
    for port in (free_port(), pages.port):
        with pytest.raises(scproxy.NetworkError, match=f"--remote-debugging-port={port}"), bridged(f"chrome={port}"):
            pass


@pytest.fixture
def profiles(monkeypatch):
    """The folder for temporary files, with a path short enough for the browser's socket."""
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setenv("SCPROXY_CHROME", CHROMIUM)
        monkeypatch.setenv("SCPROXY_CHROME_FLAGS", f"--headless --no-sandbox {LEAN}")
        yield Path(folder)


def browsers_in(profiles):
    """The processes that were started with a profile in that folder."""
    listing = subprocess.run(["ps", "-axww", "-o", "pid=,args="], capture_output=True, text=True, check=True).stdout
    return [line for line in listing.splitlines() if f"--user-data-dir={profiles}" in line]


@posix_only
def test_a_browser_of_our_own_hears_the_whole_replay_and_is_removed(tmp_path, pages, profiles):
    messages = [LOSS if lat in (10, 20) else fix(lat) for lat in range(30)]
    done = run("replay", recording(tmp_path, messages), "--to", f"chrome={pages.url}?post&slow&key=secret")
    assert [event if event == 2 else event["latitude"] + 0.5 for event in pages.posted] == [
        2 if message is LOSS else message["lat"] + 0.5 for message in messages
    ]
    assert "secret" not in done.stdout + done.stderr
    assert list(profiles.iterdir()) == [] and browsers_in(profiles) == []


def test_a_browser_of_our_own_opens_its_page_in_the_time_of_the_run(tmp_path, profiles):
    app = """<script>
        const seen = [Date.now()];
        navigator.geolocation.watchPosition((fix) => {
            seen.push(fix.timestamp, Date.now());
            if (fix.coords.latitude === 2) fetch("/", { method: "POST", body: JSON.stringify([0, seen]) });
        });</script>"""
    options = ["--lockstep", "--speed", "max", "--date", "2031-05-06T07:00Z"]
    with site(app=app) as pages:
        run("replay", recording(tmp_path, [fix(1), fix(2)], gap=600), "--to", f"chrome={pages.url}app", *options)
    assert [(ms - 1_935_817_200_000) / 1000 for ms in pages.posted[0]] == [0, 0, 0, 600, 600]


@posix_only
def test_an_interrupted_replay_removes_its_browser(tmp_path, pages, profiles):
    with started("replay", long_walk(tmp_path), "--to", f"chrome={pages.url}?post", start_new_session=True) as replay:
        wait_until(lambda: pages.posted)
        assert browsers_in(profiles)
        os.killpg(replay.popen.pid, signal.SIGINT)
        assert replay.wait() == 130
    assert list(profiles.iterdir()) == [] and browsers_in(profiles) == []


@posix_only
def test_a_program_that_is_killed_leaves_no_browser(tmp_path, pages, profiles):
    program = "import scproxy, sys\nwith scproxy.Replay(sys.argv[1], to=sys.argv[2]) as run: run.finish()"
    with subprocess.Popen([sys.executable, "-c", program, long_walk(tmp_path), f"chrome={pages.url}?post"]) as user:
        try:
            wait_until(lambda: pages.posted)
            assert browsers_in(profiles)
        finally:
            user.kill()
    wait_until(lambda: list(profiles.iterdir()) == [] and browsers_in(profiles) == [])


@posix_only
def test_a_page_or_a_browser_that_does_not_come_up_is_one_message(tmp_path, profiles, monkeypatch):
    source = recording(tmp_path, [fix()])
    (error,) = errors(run("replay", source, "--to", f"chrome=http://127.0.0.1:{free_port()}", code=3))
    assert "ERR_CONNECTION_REFUSED" in error
    monkeypatch.setenv("SCPROXY_CHROME", "false")
    with pytest.raises(scproxy.NetworkError, match="did not start"), bridged("chrome"):
        pass
    assert list(profiles.iterdir()) == [] and browsers_in(profiles) == []
