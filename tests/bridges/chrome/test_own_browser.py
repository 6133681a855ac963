"""A browser that scproxy starts itself."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import scproxy
from tests.bridges.bridged import bridged, errors, free_port, recording
from tests.bridges.chrome.journeys import DATE, DATE_MS
from tests.bridges.chrome.real_browser import CHROMIUM, LEAN, needs_chromium, site
from tests.support import LOSS, fix, posix_only, run, started, wait_until

pytestmark = needs_chromium


@pytest.fixture
def profiles(monkeypatch):
    """The folder for temporary files, with a path short enough for the browser's socket."""
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setenv("SCPROXY_CHROME", CHROMIUM)
        monkeypatch.setenv("SCPROXY_CHROME_FLAGS", f"--headless --no-sandbox {LEAN}")
        yield Path(folder)


def long_walk(folder):
    return recording(folder, [fix(index / 100) for index in range(1, 1200)], gap=0.05)


def browsers_in(profiles):
    """The processes that were started with a profile in that folder."""
    listing = subprocess.run(["ps", "-axww", "-o", "pid=,args="], capture_output=True, text=True, check=True).stdout
    return [line for line in listing.splitlines() if f"--user-data-dir={profiles}" in line]


def left_in(profiles):
    return [*profiles.iterdir(), *browsers_in(profiles)]


@posix_only
def test_a_browser_of_our_own_hears_the_whole_replay_and_is_removed(tmp_path, pages, profiles):
    messages = [LOSS if lat in (10, 20) else fix(lat) for lat in range(30)]
    done = run("replay", recording(tmp_path, messages), "--to", f"chrome={pages.url}?post&slow&key=secret")
    unavailable = 2
    heard = [LOSS if event == unavailable else fix(event["latitude"]) for event in pages.posted]
    assert heard == messages
    assert "secret" not in done.stdout + done.stderr
    assert left_in(profiles) == []


def test_a_browser_of_our_own_opens_its_page_in_the_time_of_the_run(tmp_path, profiles):
    app = """<script>
        const seen = [Date.now()];
        navigator.geolocation.watchPosition((fix) => {
            seen.push(fix.timestamp, Date.now());
            if (fix.coords.latitude === 2) fetch("/", { method: "POST", body: JSON.stringify([0, seen]) });
        });</script>"""
    options = ["--lockstep", "--speed", "max", "--date", DATE]
    with site(app=app) as pages:
        run("replay", recording(tmp_path, [fix(1), fix(2)], gap=600), "--to", f"chrome={pages.url}app", *options)
    assert [(ms - DATE_MS) / 1000 for ms in pages.posted[0]] == [0, 0, 0, 600, 600]


@posix_only
def test_an_interrupted_replay_removes_its_browser(tmp_path, pages, profiles):
    with started("replay", long_walk(tmp_path), "--to", f"chrome={pages.url}?post", start_new_session=True) as replay:
        wait_until(lambda: pages.posted)
        assert browsers_in(profiles)
        os.killpg(replay.popen.pid, signal.SIGINT)
        assert replay.wait() == 130
    assert left_in(profiles) == []


@posix_only
def test_a_program_that_is_killed_leaves_no_browser(tmp_path, pages, profiles):
    program = "import scproxy, sys\nwith scproxy.Replay(sys.argv[1], to=sys.argv[2]) as run: run.finish()"
    with subprocess.Popen([sys.executable, "-c", program, long_walk(tmp_path), f"chrome={pages.url}?post"]) as user:
        try:
            wait_until(lambda: pages.posted)
            assert browsers_in(profiles)
        finally:
            user.kill()
    wait_until(lambda: left_in(profiles) == [])


@posix_only
def test_a_page_or_a_browser_that_does_not_come_up_is_one_message(tmp_path, profiles, monkeypatch):
    source = recording(tmp_path, [fix()])
    (error,) = errors(run("replay", source, "--to", f"chrome=http://127.0.0.1:{free_port()}", code=3))
    assert "ERR_CONNECTION_REFUSED" in error
    monkeypatch.setenv("SCPROXY_CHROME", "false")
    with pytest.raises(scproxy.NetworkError, match="did not start"), bridged("chrome"):
        pass
    assert left_in(profiles) == []
