"""The `phone` fixture, in a pytest run of its own."""

import re
import shutil
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest

from tests.support import delivered

WITHOUT_A_BROWSER = """
import pytest, scproxy

WALK = scproxy.route("goto 48,11\\ntravel 100m@0")

def test_passes(phone):
    with phone(WALK, to="sim", speed="max") as run:
        run.play_until(3)

def test_fails(phone):
    faults = scproxy.Faults(plan={"scenarios": {"dark": {"start": 2, "actions": ["loss"]}}}, seed=41)
    phone(WALK, to="sim", speed="max", faults=faults).play_until(3)
    assert False

def test_has_a_broken_action(phone):
    phone(WALK, to="sim", speed="max", faults=scproxy.Faults(custom=[lambda command, t, random: 1 / 0])).play_until(3)

def test_never_plays(phone):
    phone(WALK, to="sim")

def test_has_no_target(phone):
    with scproxy.Agent() as gone:
        pass
    phone(WALK, to=gone.address)

def test_ignores_a_failed_replay(phone):
    phone(WALK, to="sim", speed="max", faults=scproxy.Faults(drop=1)).finish()
"""

WITH_A_BROWSER = """
import shutil, pytest, scproxy

WALK = scproxy.route("goto 48,11\\ntravel 100m@0")
APP = "<script>navigator.geolocation.watchPosition((fix) => (window.lng = fix.coords.longitude))</script>"

@pytest.fixture(scope="session")
def browser_type_launch_args(browser_type_launch_args):
    return {"executable_path": shutil.which("chromium"), "args": ["--disable-gpu"]}

def test_two_phones(phone, page, new_context):
    pages = {11: page, 12: new_context().new_page()}
    runs = [phone(scproxy.route(f"goto 48,{lng}\\nwait 5"), to=each, speed="max") for lng, each in pages.items()]
    for each in pages.values():
        each.route("http://localhost/", lambda route: route.fulfill(body=APP, content_type="text/html"))
        each.goto("http://localhost/")
    for run in runs:
        run.play_until(2)
    assert {each.evaluate("lng"): each for each in pages.values()} == pages

def test_a_page_that_never_asks(phone, page):
    phone(WALK, to=page, speed="max").play_until(3)
"""


def test_a_failed_test_leaves_evidence_and_a_failed_replay_fails_its_test(pytester):
    pytester.makepyfile(WITHOUT_A_BROWSER)
    result = pytester.runpytest_subprocess("-p", "no:playwright")
    result.assert_outcomes(passed=1, failed=5)
    _, failed, broken, unplayed, absent, ignored = re.split(r"_+ test_\w+ _+", result.stdout.str())
    assert all(fact in failed for fact in ("seed 41", "3 s", "dark"))
    recording, page = re.search(r"recording: (.+)\npage: (.+)", failed).groups()
    assert [(t, fix["lat"] is None) for t, fix in delivered(Path(recording))][:3] == [(0, False), (1, False), (2, True)]
    assert Path(url2pathname(urlparse(page).path)).read_text("utf-8").startswith("<!doctype html>")
    assert "ZeroDivisionError" in broken
    assert "never played" in unplayed
    assert "cannot connect" in absent
    assert "nothing was delivered" in ignored


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_playwright_page_is_a_target_with_no_port_or_flag(pytester):
    pytester.makepyfile(WITH_A_BROWSER)
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*test_a_page_that_never_asks*", "the replay failed: *no page*"])
