"""Small apps on real libraries. Each must tell the same story in lockstep at full speed as at 1× without it."""

import re
import subprocess
from contextlib import contextmanager

import pytest

import scproxy
from tests.bridges.bridged import free_port, recording
from tests.bridges.chrome.real_browser import needs_chromium
from tests.support import fix

pytestmark = needs_chromium

# With a line of its story, which shows that the app did its work at all.
APPS = {
    "motion": "4 rated 1",
    "vue": "card",
    "zone_old": "3 reply in app",
    "zone_new": "3 reply in app",
    "maplibre": "4 centred on 3 with the phone at 3",
    "openlayers": "4 centred on 3 false",
    "leaflet": "4 centred on 3 at zoom 18",
    "rxjs": "drawn 2",
    "query": "3 success 0 false",
    "svelte": "gone at 2",
    "gsap": "moved at 2",
    "capacitor": "fix 4",
}
IN_LOCKSTEP = {"lockstep": True, "speed": "max"}


def route(folder, seconds):
    return recording(folder, [fix(48 + second / 10_000, 11) for second in range(seconds + 1)], gap=1)


def play(browser, url, source, seconds, **options):
    """The app's story, and the run's result."""
    with scproxy.Replay(source, to=browser.target, **options) as run:
        page = browser.launched.new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error.message))
        page.goto(url)
        page.wait_for_function("window.isReady")
        run.play_until(seconds)
        for button in page.locator("button", has_text="confirm").all():
            button.click()
        story = page.evaluate("story")
        result = run.finish()
    page.close()
    assert result.ok
    assert errors == []
    return story, result


def assert_same_story(browser, url, folder, telling_line):
    source = route(folder, seconds=4)
    in_real_time, _ = play(browser, url, source, seconds=4)
    in_lockstep, result = play(browser, url, source, seconds=4, **IN_LOCKSTEP)
    assert in_lockstep == in_real_time
    assert telling_line in in_lockstep
    assert result.out_of_step == []


@contextmanager
def node(folder, *arguments, ready):
    """Runs a server, and yields the match of the line that says that it is ready."""
    with subprocess.Popen(["node", *arguments], cwd=folder, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            yield next(filter(None, (re.search(ready, line) for line in server.stdout)))
        finally:
            server.kill()


@pytest.mark.parametrize("app", APPS)
def test_an_app_tells_the_same_story_in_lockstep(browser, apps_url, tmp_path, app):
    assert_same_story(browser, f"{apps_url}/built/{app}.html", tmp_path, telling_line=APPS[app])


def test_vites_dev_server_is_in_step_and_so_is_its_heartbeat(browser, apps, tmp_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}/"
    with node(apps, "node_modules/vite/bin/vite.js", "--host", "127.0.0.1", "--port", str(port), ready="ready in"):
        assert_same_story(browser, url, tmp_path, telling_line="lazy route at 2")
        story, result = play(browser, url, route(tmp_path, seconds=600), seconds=600, **IN_LOCKSTEP)
    assert story[-1] == "fix 600"
    assert result.out_of_step == []


def test_a_socket_whose_server_pings_in_real_time_is_out_of_step(browser, apps, apps_url, tmp_path, caplog):
    with node(apps, "chat_server.js", ready=r"\d+") as port:
        url = f"{apps_url}/built/socket_io.html?{port[0]}"
        _, result = play(browser, url, route(tmp_path, seconds=300), seconds=300, **IN_LOCKSTEP)
    (socket,) = [each for each in result.out_of_step if each["kind"] == "socket"]
    assert socket["url"].startswith(f"ws://127.0.0.1:{port[0]}/socket.io/")
    assert socket["count"] >= 5
    assert "keeps closing and opening" in caplog.text
