"""A test of the page beside it. It passes on the clean walk, and `scproxy hunt` finds the noise that breaks it."""

import shutil
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def browser_type_launch_args(browser_type_launch_args):
    """Use an installed Chromium where there is one, and otherwise Playwright's own."""
    return browser_type_launch_args | {"executable_path": shutil.which("chromium")}


def test_the_shop_welcomes_us_once(page, phone):
    run = phone(HERE / "walk.route", to=page, lockstep=True, speed="max")
    page.route("http://localhost/", lambda route: route.fulfill(path=HERE / "index.html"))
    page.goto("http://localhost/")
    run.finish()
    assert page.locator("li").all_inner_texts() == ["Welcome to the shop"]
