"""Two phones and a server on one clock. Run `npm install` here first, and then `pytest`."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

import scproxy

HERE = Path(__file__).parent
# The server takes the car for arrived 25 m before the pick-up, which it has reached by this second of its route.
ARRIVAL_S = 198
LONGEST_WAIT_S = 5 * 60


@pytest.fixture(scope="session")
def browser_type_launch_args(browser_type_launch_args):
    """Use a Chromium that is installed already, if there is one."""
    return browser_type_launch_args | {"executable_path": shutil.which("chromium")}


@pytest.fixture
def server():
    """The addresses of its "ride" and of its "clock"."""
    command = ["node", "--import", "./clock.mjs", "server.js"]
    free_ports = {"PORT": "0", "SCPROXY_CLOCK_PORT": "0"}
    with subprocess.Popen(command, cwd=HERE, env=os.environ | free_ports, stderr=subprocess.PIPE, text=True) as node:
        try:
            yield dict(node.stderr.readline().strip().split(" on ") for _ in range(2))
        finally:
            node.kill()


def test_a_ride_is_cancelled_after_five_minutes_of_waiting(phone, new_context, server):
    rider = new_context().new_page()
    driver = new_context().new_page()
    both = scproxy.together(
        phone(HERE / "driver.route", to=[driver, server["clock"]], lockstep=True, speed="max"),
        phone(HERE / "rider.route", to=rider, lockstep=True, speed="max"),
    )
    for page, path in ((rider, "rider"), (driver, "driver")):
        page.goto(f"http://{server['ride']}/{path}")
        expect(page.locator("#state")).to_have_text("on the way")

    both.play_until(60)
    expect(rider.locator(".car")).not_to_be_in_viewport()

    both.play_until("at the pick-up")
    expect(rider.locator("#state")).to_have_text("arrived")
    expect(rider.locator("#distance")).to_have_text("60")
    expect(rider.locator(".car")).to_be_in_viewport()

    both.play_until(ARRIVAL_S + LONGEST_WAIT_S - 2)
    expect(rider.locator("#state")).to_have_text("arrived")
    both.play_until(ARRIVAL_S + LONGEST_WAIT_S + 2)
    expect(rider.locator("#state")).to_have_text("cancelled")
    expect(driver.locator("#state")).to_have_text("cancelled")

    results = both.finish()
    assert [result.out_of_step for result in results] == [[], []]
    expect(rider.locator("#lost")).to_have_text("0")
    expect(driver.locator("#lost")).to_have_text("0")
