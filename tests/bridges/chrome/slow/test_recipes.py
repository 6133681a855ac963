"""Runs the manual's lines for Selenium, WebdriverIO and Puppeteer. Only the page and the way to the browser differ."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.bridges.chrome.real_browser import CHROMIUM, LEAN, needs_chromium, site
from tests.support import ROOT

CHROMEDRIVER = shutil.which("chromedriver")
pytestmark = [needs_chromium, pytest.mark.skipif(not CHROMEDRIVER, reason="chromedriver is not installed")]

APP = """<p id=state></p><script>
const began = Date.now();
let fixes = 0;
navigator.geolocation.watchPosition(() => (state.textContent = `${++fixes} fixes in ${(Date.now() - began) / 1000} s`));
</script>"""
FLAGS = ["--headless", "--no-sandbox", "--disable-background-networking", LEAN]
SELENIUM_BROWSER = f"""from selenium import webdriver
options = webdriver.ChromeOptions()
options.binary_location = {CHROMIUM!r}
options.arguments.extend({FLAGS!r})
service = webdriver.ChromeService({CHROMEDRIVER!r})"""
WEBDRIVERIO_BROWSER = {
    "browserName": "chrome",
    "goog:chromeOptions": {"binary": CHROMIUM, "args": FLAGS},
    "wdio:chromedriverOptions": {"binary": CHROMEDRIVER, "allowedIps": ["127.0.0.1"]},
}
# For each tool: its program, and what makes it use the installed browser rather than fetch one.
TOOLS = {
    "selenium": (
        [sys.executable, "recipe.py"],
        {
            "from selenium import webdriver": SELENIUM_BROWSER,
            "webdriver.Chrome()": "webdriver.Chrome(options, service)",
        },
    ),
    "webdriverio": (["node", "recipe.js"], {'{ browserName: "chrome" }': json.dumps(WEBDRIVERIO_BROWSER)}),
    "puppeteer": (
        ["node", "recipe.js"],
        {
            'from "puppeteer"': 'from "puppeteer-core"',
            "launch()": f"launch({json.dumps({'executablePath': CHROMIUM, 'args': FLAGS})})",
        },
    ),
}


def block_with(text):
    manual = (ROOT / "docs/browser.md").read_text("utf-8")
    blocks = re.findall(r"^```(?:py|js)\n(.*?)^```", manual, re.DOTALL | re.MULTILINE)
    (block,) = [block for block in blocks if text in block]
    return block


@pytest.mark.parametrize("tool", TOOLS)
def test_the_manuals_recipe_works(apps, tool):
    if tool == "selenium":
        pytest.importorskip("selenium")
    command, replacements = TOOLS[tool]
    (apps / "drive.route").write_text("goto 48,11\ntravel 600m@0 10m/s\n")
    (apps / "replay.js").write_text(block_with("export async function replay"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    with site(app=APP) as pages:
        recipe = block_with(tool).replace("http://localhost:5173", pages.url + "app")
        for old, new in replacements.items():
            assert old in recipe
            recipe = recipe.replace(old, new)
        (apps / command[-1]).write_text(recipe)
        done = subprocess.run(
            command, cwd=apps, env=os.environ | {"PATH": path}, capture_output=True, encoding="utf-8", timeout=120
        )
    assert done.returncode == 0, done.stderr
    assert "31 fixes in 30 s" in done.stdout.splitlines()
