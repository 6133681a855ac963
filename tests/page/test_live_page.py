"""The page of `record --ui`: a tester's tasks in a real browser, and the server's guards."""

import http.client
import json
import re
import signal
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import scproxy
from tests.page.visitor import tile_server, url_of, write_shift_plan
from tests.support import HOSTILE, Client, delivered, fix, posix_only, read_events, started, wait_until

RECORDING = Path("run.jsonl")


def record(*options):
    return started("record", "--listen", 0, "--to", "sim", "-o", RECORDING, "--ui", "--quiet", *options)


@posix_only
def test_a_tester_drives_by_hand_takes_back_slips_and_leaves_with_the_clean_route(visit):
    with tile_server() as (tiles, tile_requests), record("--faults", write_shift_plan(), "--tiles", tiles) as process:
        url = url_of(process)
        tester = visit(url, 1280, 800)
        page = tester.page
        expect(page.get_by_text("Where does the test begin?")).to_be_visible()
        page.keyboard.type("somewhere\n")
        expect(page.get_by_role("alert")).to_contain_text("somewhere")
        page.get_by_role("button", name="London").click()
        page.get_by_role("button", name="Undo").click()
        page.fill("#first-place", "33.9° S, 151.2° E")
        page.keyboard.press("Enter")
        tester.live_value("latitude").to_have_text("-33.900000")
        box = page.locator("#map").bounding_box()
        assert box["width"] * box["height"] > 0.45 * 1280 * 800

        x, y = tester.phone
        page.mouse.click(x + 100, y)
        tester.live_value("longitude").to_have_text(re.compile(r"151\.201"))
        page.get_by_text("Travel", exact=True).click()
        page.fill("#pace", "36 km/h")
        page.keyboard.press("Enter")
        page.keyboard.press("Control+z")
        tester.live_value("longitude").to_have_text("151.200000")

        tester.open(url)
        for corner in ((x - 200, y), (x - 200, y - 100), (x, y + 100)):
            page.mouse.click(*corner)
        tester.live_value("speed").to_have_text("10.000")
        page.keyboard.press("Control+z")
        queued = tester.download("Download route")
        assert scproxy.info(queued)["last"][0] == pytest.approx(-33.8991, abs=1e-4)
        page.get_by_role("button", name="Halt").click()
        tester.live_value("speed").to_have_text("0.000")

        page.get_by_role("button", name="<b>shift").click()
        page.keyboard.press("Space")
        page.get_by_role("button", name="Back to live").click()
        tester.live_value("accuracy").to_have_text("77.00")
        page.fill("#note", HOSTILE)
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Lose signal").click()
        tester.live_value("latitude").to_have_text("lost")
        page.get_by_role("button", name="Recover").click()
        tester.live_value("latitude").not_to_have_text("lost")
        story = "\n".join(tester.events)
        assert all(part in story for part in ("Fault <b>shift still on", "<script>alert(1)", "Signal lost for"))
        assert page.locator("b").count() == 0

        page.click("#streets")
        expect(page.locator(".leaflet-tile-loaded").first).to_be_visible()
        assert process.stop(signal.SIGINT) == 0
        tester.open(url)
        tester.sees("#badge").to_have_text("Ended")
        assert "still on" not in "\n".join(tester.events)
        route, scenario = (scproxy.info(tester.download(f"Download {what}")) for what in ("route", "scenario"))
        page.goto("about:blank")

    address = urlsplit(url)
    assert {headers["Referer"] for _, headers in tile_requests} == {f"http://{address.netloc}/"}
    assert address.query.removeprefix("token=") not in str(tile_requests)
    assert (scenario["first"], scenario["losses"], scenario["notes"]) == ([51.508, -0.1281], 1, 1)
    assert (route["first"], route["notes"]) == ([-33.9, 151.2], 1)
    assert route["distance_m"] < 300
    for facts in (route, scenario):
        assert facts["last"] == pytest.approx([delivered(RECORDING)[-1][1][key] for key in ("lat", "lng")], abs=1e-4)


def test_the_hand_takes_over_from_a_client_and_a_lost_connection_is_not_the_end(visit):
    with record() as process, Client(process.port) as client:
        client.ask(fix(10, 20))
        tester = visit(url_of(process))
        client.ask({"cmd": "locaton"})
        tester.sees("#event-rows").to_contain_text('{"cmd": "locaton"}')

        # The page's socket is closed from within, as a proxy or a sleeping laptop would close it.
        tester.page.evaluate("""() => {
            const { send } = WebSocket.prototype;
            WebSocket.prototype.send = function () { WebSocket.prototype.send = send; this.close(); };
        }""")
        tester.page.get_by_role("button", name="Lose signal").click()
        tester.sees("#banner").to_contain_text("The run may be going on")
        tester.sees("#badge").to_have_text("Recording")
        tester.page.fill("#target", "100m@90")
        tester.page.keyboard.press("Enter")
        tester.live_value("longitude").to_have_text("20.000913")

        process.popen.kill()
        process.wait()
        tester.sees("#badge").to_have_text("Killed")
        assert scproxy.info(tester.download("Download scenario"))["first"] == [10, 20]


def test_only_the_token_from_this_origin_gets_in_and_a_stuck_page_holds_up_nothing():
    with record() as process:
        address = urlsplit(url_of(process))
        origin, query = f"http://{address.netloc}", address.query

        def status_of(path, **headers):
            connection = http.client.HTTPConnection(address.netloc)
            connection.request("GET", path, headers=headers)
            with connection.getresponse() as response:
                assert response.status == 200 or len(response.read()) < 300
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
        with connect(socket_url, origin=origin, proxy=None, max_queue=1, close_timeout=0) as stuck:
            stuck.send(json.dumps(["note", "let in"]))
            wait_until(lambda: read_events(RECORDING, "note"))
            with Client(process.port) as client:
                assert all(client.ask(fix(48 + n / 1e5))["ok"] for n in range(500))
            assert [note["text"] for note in read_events(RECORDING, "note")] == ["let in"]
