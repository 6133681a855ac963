"""The browser's bridge against the real Chromium."""

import os
import signal

import pytest

import scproxy
from tests.bridges.bridged import FULL, bridged, errors, free_port, recording
from tests.bridges.chrome.journeys import ADD_FRAME
from tests.bridges.chrome.real_browser import CURRENT, PERMISSION, Tab, needs_chromium
from tests.support import LOSS, OK, Client, fix, plan, reading, run, started, wait_until

pytestmark = needs_chromium


def send(client, *messages):
    for message in messages:
        assert client.ask(message) == OK


def test_the_page_has_each_value_by_its_ok_and_one_error_for_each_loss(browser, pages, client, caplog):
    tab = browser.open(pages.url)
    assert tab.page.evaluate(CURRENT, {"timeout": 20}) == "error 3"
    send(client, fix(-33.9, 151.2, **FULL))
    assert tab.seen("location") == [
        {"latitude": -33.9, "longitude": 151.2, "accuracy": 5, "altitude": 10.5, "altitudeAccuracy": None,
         "speed": 8.3, "heading": 92}
    ]  # fmt: skip
    assert tab.page.evaluate(CURRENT, {"maximumAge": 0}) == -33.9
    send(client, LOSS)
    assert tab.page.evaluate(CURRENT) == "error 2"
    send(client, LOSS, fix(1), fix(1), LOSS, fix(2))
    assert tab.story == [-33.9, "error 2", 1, 1, "error 2", 2]
    tab.page.evaluate("navigator.geolocation.clearWatch(watch)")
    send(client, fix(3))
    assert tab.story[-1] == 2
    assert [message.partition(" ")[2] for message in caplog.messages] == ["cannot carry satellites"]


def test_a_script_finds_the_page_at_the_moment_that_it_played_to(browser, pages, tmp_path):
    messages = [message for step in range(1, 9) for message in (fix(step), reading("accelerometer", step, 0, 0))]
    tunnel = plan({"loss": {}}, start=4.5, duration=2)
    source = recording(tmp_path, messages, gap=0.5)
    with scproxy.Replay(source, to=browser.target, speed=20, faults=tunnel) as play:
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
    assert capabilities["sensor"]
    assert "barometer" not in capabilities
    assert not client.ask(reading("barometer", 1))["ok"]
    send(client, reading("accelerometer", 1, -2, 9.5))
    assert tab.wait_for("accelerometer") == [[1, -2, 9.5]]
    assert tab.wait_for("motion") == {"acceleration": [1, -2, 9.5], "rotation": [None] * 3}
    assert tab.seen("gyroscope") == []
    send(client, reading("gyroscope", 0.1, 0.2, -1), reading("magnetometer", 20, 0, -40))
    assert tab.wait_for("gyroscope") == [pytest.approx([0.1, 0.2, -1], abs=0.001)]
    assert tab.wait_for("magnetometer") == [[20, 0, -40]]
    motion = tab.wait_for("motion", lambda motion: motion["rotation"][0])
    assert motion["rotation"] == pytest.approx([5.7, 11.5, -57.3], abs=0.06)
    assert tab.seen("failures") == []


def test_a_reload_a_new_tab_and_a_frame_start_from_the_present_state(browser, pages, client):
    client.ask(reading("accelerometer", 1, 1, 1))
    tab = browser.open(pages.url)
    for step, go in enumerate([tab.page.reload, lambda: tab.page.goto(f"http://localhost:{pages.port}")], start=2):
        send(client, fix(step), reading("accelerometer", step, 0, 0))
        go()
        assert tab.wait_for("accelerometer") == [[step, 0, 0]]
        assert tab.story == [step]
    with tab.page.expect_popup() as popup:
        tab.page.evaluate("open(location.href)")
    popup.value.wait_for_load_state()
    for name, allow in [("allowed", "geolocation; accelerometer"), ("forbidden", "")]:
        tab.page.evaluate(ADD_FRAME, {"name": name, "allow": allow, "src": pages.url})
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
    with bridged(browser.target) as client:
        idle.page.evaluate("listen()")
        send(client, fix(1), fix(2))
    assert idle.story == [1, 2]
    assert not caplog.messages

    watching = browser.open(pages.url, permissions=["geolocation"], geolocation={"latitude": 9, "longitude": 9})
    watching.wait_for("failures")
    with bridged(browser.target) as client:
        for lat in (3, 4):
            send(client, fix(lat))
            assert watching.story[-1] == lat
        send(client, reading("accelerometer", 1, 2, 3))
        assert idle.wait_for("accelerometer") == [[1, 2, 3]]
        for tab in (watching, idle):
            tab.wait_for("motion", lambda motion: motion["acceleration"] == [1, 2, 3])
        assert watching.seen("accelerometer") == []
        watching.page.reload()
        assert watching.wait_for("accelerometer") == [[1, 2, 3]]
    assert idle.story == [1, 2, 3, 4]
    assert sum("called watchPosition before scproxy attached" in message for message in caplog.messages) == 1
    assert "sensors that it had started stay silent; reload it" in caplog.text


def test_no_denial_from_before_is_overruled(browser, pages, caplog):
    listed = browser.open(pages.url + "?idle", permissions=["clipboard-read"]).page
    refused = browser.open(pages.url + "?idle").page
    assert refused.evaluate(CURRENT) == "error 1"  # A browser without a window refuses by itself.
    denied = browser.open(pages.url + "?idle").page
    tab = denied.context.new_cdp_session(denied).send("Target.getTargetInfo")["targetInfo"]
    denial = {"permission": {"name": "geolocation"}, "setting": "denied", "browserContextId": tab["browserContextId"]}
    browser.launched.new_browser_cdp_session().send("Browser.setPermission", denial)

    with bridged(browser.target) as client:
        send(client, fix(1))
        for page in (listed, refused, denied):
            assert page.evaluate(CURRENT) == "error 1"
            assert page.evaluate(PERMISSION) == "denied"
        assert browser.open(pages.url).wait_for("location")[0]["latitude"] == 1
    assert "needs a reload" in caplog.text


def test_a_replay_to_a_page_that_is_denied_the_location_passes_with_a_warning(browser, pages, tmp_path, caplog):
    with scproxy.Replay(recording(tmp_path, [fix(1)]), to=browser.target) as play:
        tab = browser.open(pages.url, permissions=["clipboard-read"])
        assert play.finish().ok
    assert tab.story == ["error 1"]
    assert "may not have the location" in caplog.text


def test_nothing_stays_overridden(browser, pages):
    with bridged(browser.target) as client:
        tab = browser.open(pages.url)
        send(client, fix(1), reading("accelerometer", 1, 2, 3))
    assert tab.seen("accelerometer") == [[1, 2, 3]]
    wait_until(lambda: tab.page.evaluate(PERMISSION) != "granted")
    assert tab.page.evaluate(CURRENT, {"timeout": 100}) != 1
    assert tab.story == [1]
    tab.page.reload()
    assert not tab.page.evaluate("'__scproxy' in window")


def test_a_second_run_gives_the_same_page_no_empty_motion(browser, pages):
    with bridged(browser.target) as client:
        tab = browser.open(pages.url)
        send(client, reading("accelerometer", 1, 2, 3), reading("gyroscope", 0, 0, 1))
        tab.wait_for("motion")
    with bridged(browser.target) as client:
        send(client, reading("accelerometer", 4, 5, 6))
        tab.wait_for("motion", lambda motion: motion["acceleration"] == [4, 5, 6])
        heard = tab.page.evaluate("""() => new Promise((done) => {
            const xs = [];
            Object.defineProperty(seen, "motion", {set: (motion) => xs.push(motion.acceleration[0]) > 9 && done(xs)});
        })""")
    assert set(heard) == {4}


def test_a_run_that_was_killed_does_not_spoil_the_next(browser, pages):
    with started("agent", "--listen", 0, "--to", browser.target) as agent, Client(agent.port) as client:
        tab = browser.open(pages.url)
        send(client, fix(1), reading("accelerometer", 1, 1, 1))
    wait_until(lambda: tab.page.evaluate(CURRENT, {"timeout": 50}) != 1)
    with bridged(browser.target) as client:
        send(client, fix(2), reading("accelerometer", 2, 2, 2))
        tab.wait_for("accelerometer", lambda readings: readings[-1:] == [[2, 2, 2]])
    assert tab.story == [1, 2]


def test_a_blocked_or_insecure_page_is_reported_and_stops_no_other(browser, pages, client, caplog):
    blocked = browser.open(pages.url)
    other = browser.open(pages.url)
    dialogs = []
    browser.open(f"http://plain.test:{pages.port}/")
    blocked.page.on("dialog", lambda dialog: dialogs.append(dialog))
    blocked.page.evaluate("setTimeout(alert)")
    wait_until(lambda: other.story == [] and dialogs)
    send(client, fix(1), fix(2), LOSS, fix(3), fix(4), fix(5))
    assert other.story == [1, 2, "error 2", 3, 4, 5]
    dialogs[0].accept()
    wait_until(lambda: blocked.story == other.story)
    insecure, busy, *_ = caplog.messages
    assert "plain.test" in insecure
    assert "HTTPS" in insecure
    assert "dialog" in busy


def test_a_slow_page_hears_every_fix(browser, pages, tmp_path):
    source = recording(tmp_path, [fix(index / 10) for index in range(601)], gap=1)
    with scproxy.Replay(source, to=browser.target, speed="max") as play:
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
        with scproxy.Replay(source, to=browser.target, speed="max") as play:
            tab = browser.open(pages.url)
            play.play_until(3)
            end(tab.page)
            result = play.finish()
        assert not result.ok
        assert cause in result.error


def test_a_replay_in_which_no_page_asked_has_delivered_nothing(browser, pages, tmp_path):
    source = recording(tmp_path, [fix()])
    tab = browser.open(pages.url + "?idle")
    (error,) = errors(run("replay", source, "--to", browser.target, code=3))
    assert "no page asked" in error
    assert "needs a reload" in error
    tab.page.evaluate("ondevicemotion = () => {}")
    assert scproxy.replay(source, to=browser.target).ok


@pytest.mark.parametrize("named_by", ["url", "browserContextId", "targetId"])
def test_a_rider_and_a_driver_each_have_their_own_replay(browser, pages, tmp_path, named_by):
    def replay_of(page, role, lats):
        facts = page.context.new_cdp_session(page).send("Target.getTargetInfo")["targetInfo"] | {"url": f"/{role}"}
        source = scproxy.load(recording(tmp_path, [fix(lat) for lat in lats]).rename(f"{role}.jsonl"))
        return scproxy.Replay(source, to=f"chrome={browser.port},tab={facts[named_by]}", speed="max")

    rider = browser.launched.new_context().new_page()
    new_page = browser.launched.new_page if named_by == "browserContextId" else rider.context.new_page
    driver = new_page()
    other = new_page()
    with replay_of(rider, "rider", [1, 2]) as ride:
        with replay_of(driver, "driver", [8, 9]) as drive:
            for page, role in [(rider, "rider"), (driver, "driver")]:
                page.goto(pages.url + role)
                page.wait_for_function("window.watch")
            other.goto(pages.url + "?idle")
            assert other.evaluate(PERMISSION) == "prompt"
            assert drive.finish().ok
        assert ride.finish().ok
    assert Tab(rider).story == [1, 2]
    assert Tab(driver).story == [8, 9]


def test_a_name_that_fits_no_tab_is_said(browser, pages, tmp_path):
    browser.open(pages.url + "?idle")
    with scproxy.Replay(recording(tmp_path, [fix()]), to=f"chrome={browser.port},tab=/typo") as play:
        assert "no tab has" in play.finish().error


def test_a_port_without_a_browser_says_how_to_start_one(pages):
    for port in (free_port(), pages.port):
        with pytest.raises(scproxy.NetworkError, match=f"--remote-debugging-port={port}"), bridged(f"chrome={port}"):
            pass
