"""The page of `record --ui`: a tester's tasks in a real browser, and the server's guards."""

import http.client
import json
import re
import signal
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import scproxy
from tests.page.app import running_app
from tests.page.recordings import RECORDING
from tests.page.visitor import tile_server, url_of, write_shift_plan
from tests.support import HOSTILE, Client, delivered, fix, posix_only, read_events, started, wait_until


def record(*options, to="sim"):
    return started("record", "--listen", 0, "--to", to, "-o", RECORDING, "--ui", "--quiet", *options)


def test_clicks_on_the_map_jump_and_queue_corners_and_each_can_be_taken_back(visit):
    with scproxy.Proxy(RECORDING, to="sim", ui=True) as proxy:
        tester = visit(proxy.ui_url, 1280, 800)
        page = tester.page
        expect(page.get_by_text("Where does the test begin?")).to_be_visible()
        page.keyboard.type("somewhere\n")
        expect(page.get_by_role("alert")).to_contain_text("somewhere")
        tester.enter("#first-place", "33°54'S 151°12'E")
        tester.live_value("latitude").to_have_text("-33.900000")
        box = page.locator("#map").bounding_box()
        assert box["width"] * box["height"] > 0.45 * 1280 * 800

        x, y = tester.phone
        page.mouse.click(x + 100, y)
        tester.live_value("longitude").to_have_text(re.compile(r"151\.201"))
        page.get_by_text("Travel", exact=True).click()
        page.keyboard.press("n")
        tester.sees("#note").to_be_focused()
        tester.enter("#pace", "36 km/h")
        page.keyboard.press("Control+z")
        tester.live_value("longitude").to_have_text("151.200000")

        # A reload keeps the view, the choice of Travel and the speed.
        tester.open(proxy.ui_url)
        page.mouse.click(x - 200, y)
        page.mouse.click(x - 200, y - 100)
        page.mouse.dblclick(x, y + 100)
        tester.live_value("speed").to_have_text("10.000")
        page.keyboard.press("Control+z")
        tester.sees("#toast").to_contain_text("Took back “travel")
        queued = tester.download("Download route")
        assert scproxy.info(queued)["last"][0] == pytest.approx(-33.8991, abs=1e-4)

        tester.press("Halt")
        tester.live_value("speed").to_have_text("0.000")
        halted = [scproxy.info(tester.download(f"Download {kind}")) for kind in ("route", "scenario")]

    _, last_fix = delivered(RECORDING)[-1]
    for facts in halted:
        assert facts["last"] == pytest.approx([last_fix["lat"], last_fix["lng"]], abs=1e-4)


@posix_only
def test_after_faults_a_note_and_a_loss_the_route_lacks_the_slips_that_the_scenario_has(visit):
    with record("--faults", write_shift_plan()) as process:
        tester = visit(url_of(process), 1280, 800)
        tester.press("London")
        tester.press("Undo")
        tester.enter("#first-place", "-33.9 151.2")
        tester.live_value("latitude").to_have_text("-33.900000")

        tester.press("<b>shift")
        tester.live_value("accuracy").to_have_text("77.00")
        tester.page.keyboard.press("Control+z")
        tester.sees("#toast").to_have_text("Took back “start <b>shift”")
        tester.live_value("accuracy").to_have_text("5.00")

        tester.press("<b>shift")
        tester.page.keyboard.press("Space")
        tester.press("Back to live")
        tester.live_value("accuracy").to_have_text("77.00")
        tester.enter("#note", HOSTILE)
        tester.press("Lose signal")
        tester.live_value("latitude").to_have_text("lost")
        tester.press("Recover")
        tester.live_value("latitude").not_to_have_text("lost")
        for part in ("Fault <b>shift still on", "<script>alert(1)", "Signal lost for"):
            assert part in tester.story
        assert tester.page.locator("b").count() == 0
        assert process.stop(signal.SIGINT) == 0

    tester.open(url_of(process))
    tester.sees("#badge").to_have_text("Ended")
    assert "still on" not in tester.story
    route = scproxy.info(tester.download("Download route"))
    scenario = scproxy.info(tester.download("Download scenario"))
    assert scenario["first"] == [51.508, -0.1281]
    assert scenario["losses"] == 1
    assert route["first"] == [-33.9, 151.2]
    assert route["distance_m"] < 300
    for facts in (route, scenario):
        assert facts["notes"] == 1
        assert facts["last"] == pytest.approx([-33.9, 151.2], abs=1e-4)


def test_a_tile_server_is_told_the_origin_but_never_the_token(visit):
    with tile_server() as (tiles, requests), record("--tiles", tiles) as process:
        address = urlsplit(url_of(process))
        page = visit(address.geturl()).page
        page.click("#streets")
        expect(page.locator(".leaflet-tile-loaded").first).to_be_visible()
        page.wait_for_function("() => [...document.images].every(image => image.complete)")

    assert {headers["Referer"] for _, headers in requests} == {f"http://{address.netloc}/"}
    assert address.query.removeprefix("token=") not in str(requests)


def test_a_test_begins_near_a_mark_keeps_its_queue_and_sees_its_target_hang_die_and_return(visit, monkeypatch):
    monkeypatch.setattr("scproxy.proxy.outages.HANG_S", 0.5)
    with running_app() as app, scproxy.Proxy(RECORDING, to=app.port, ui=True) as proxy:
        tester = visit(proxy.ui_url, 1280, 800)
        tester.press("Begin near a shop")
        tester.enter("#marked-place", "48 11")
        tester.enter("#first-place", "300m@90")
        tester.live_value("distance to the mark").to_have_text("300.00")

        tester.page.get_by_text("Travel", exact=True).click()
        tester.enter("#target", "48.1 11")
        tester.sees("#halt").to_be_enabled()
        for action in ("wait 5", "note there", "lose"):
            proxy.control("then", action)
        tester.enter("#pace", "7,2km/h")
        wait_until(lambda: app.fixes[-1]["speed_mps"] == pytest.approx(2))
        assert proxy.control("status")["hand"]["queue"] == ["wait 5", "note there", "lose"]

        app.hang()
        tester.enter("#accuracy", 7)
        tester.sees("#badge").to_have_text("Recording, not delivered")
        tester.sees("#targets .bad").to_contain_text("no reply for")
        app.come_back()
        tester.sees("#badge").to_have_text("Recording")
        app.die()
        tester.enter("#accuracy", 6)
        tester.sees("#targets .bad").to_contain_text("no connection for")
        app.come_back()
        tester.enter("#accuracy", 5)
        tester.sees("#badge").to_have_text("Recording")

        with Client(proxy.address.port) as client:
            client.ask(fix(48, 11))
        tester.sees("#hand-notice").to_contain_text("client")

    tester.sees("#badge").to_have_text("Ended")
    tester.sees("#targets").to_contain_text(f"{len(app.fixes)} accepted")
    assert re.search(r"No reply for .*is back.*No connection for .*is back", tester.story, re.DOTALL)


def test_many_faults_leave_the_charts_their_room(visit):
    entries = {f"fault-{n}": {"actions": [{"offset": {"target": "position", "east": 1}}]} for n in range(6)}
    with scproxy.Proxy(RECORDING, to="sim", faults=scproxy.Faults(plan={"scenarios": entries}), ui=True) as proxy:
        proxy.control("goto", "48,11")
        tester = visit(proxy.ui_url, 1280, 800)
        tester.sees("#event-rows").to_contain_text("fault-5")
        charts = tester.page.locator("#charts").bounding_box()
        boxes = [canvas.bounding_box() for canvas in tester.page.locator("#lanes canvas:visible").all()]
    in_sight = [box for box in boxes if box["y"] + box["height"] <= charts["y"] + charts["height"]]
    assert len(in_sight) >= 3


def test_the_hand_takes_over_from_a_client_and_a_lost_connection_is_not_the_end(visit):
    with record() as process, Client(process.port) as client:
        client.ask(fix(10, 20))
        tester = visit(url_of(process))
        client.ask({"cmd": "locaton"})
        tester.sees("#event-rows").to_contain_text('{"cmd": "locaton"}')

        # The page's socket is closed from within, as a proxy or a sleeping laptop would close it.
        tester.page.evaluate("""() => {
            const { send } = WebSocket.prototype;
            WebSocket.prototype.send = function () {
                WebSocket.prototype.send = send;
                this.close();
            };
        }""")
        tester.press("Lose signal")
        tester.sees("#banner").to_contain_text("The run may be going on")
        tester.sees("#badge").to_have_text("Recording")
        tester.enter("#target", "100m@90")
        tester.live_value("longitude").to_have_text("20.000913")

        process.popen.kill()
        process.wait()
        tester.sees("#badge").to_have_text("Killed")
        assert scproxy.info(tester.download("Download scenario"))["first"] == [10, 20]


def test_only_the_token_from_this_origin_gets_in_and_a_stuck_page_holds_up_nothing():
    with record() as process:
        address = urlsplit(url_of(process))
        query = address.query

        def status_of(path, **headers):
            connection = http.client.HTTPConnection(address.netloc)
            connection.request("GET", path, headers=headers)
            with connection.getresponse() as response:
                if response.status != 200:
                    assert len(response.read()) < 300
                return response.status

        assert status_of(f"/?{query}") == 200
        assert status_of(f"/scenario?{query}") == 409
        for path in ("/", "/scenario", "/socket"):
            assert status_of(path) == 403
            assert status_of(f"{path}?{query[:-1]}") == 403
            assert status_of(f"{path}?token=%C3%A9") == 403
            assert status_of(f"{path}?{query}", Host=f"elsewhere.test:{address.port}") == 403
            assert status_of(f"{path}?{query}", Origin="http://elsewhere.test") == 403
        socket_url = f"ws://{address.netloc}/socket?{query}"
        for foreign in ("http://127.0.0.1", "null"):
            with pytest.raises(InvalidStatus), connect(socket_url, origin=foreign, proxy=None):
                pass

        # This page never reads what it is sent.
        with connect(socket_url, origin=f"http://{address.netloc}", proxy=None, max_queue=1, close_timeout=0) as stuck:
            stuck.send(json.dumps(["note", "let in"]))
            wait_until(lambda: read_events(RECORDING, "note"))
            with Client(process.port) as client:
                assert all(client.ask(fix(48 + n / 1e5))["ok"] for n in range(500))
            assert [note["text"] for note in read_events(RECORDING, "note")] == ["let in"]
