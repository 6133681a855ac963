"""The report in Firefox, which Playwright cannot drive as Debian builds it. So this speaks WebDriver BiDi itself."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from websockets.sync.client import connect

import scproxy
from tests.support import PATIENCE_S, fix, write_recording

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
READ_AT_A_TIME = """(async () => {
    const frame = () => new Promise(requestAnimationFrame);
    while (!document.body.hasAttribute("data-drawn")) await frame();
    document.getElementById("time").value = "2.5";
    document.getElementById("go-to-time").requestSubmit();
    await frame();
    return document.querySelector('[aria-label="latitude"] .values').innerText;
})()"""


def address_of(firefox):
    for line in firefox.stderr:
        if found := re.search(r"ws://\S+", line):
            return found[0]
    raise AssertionError("Firefox did not start")


@pytest.mark.skipif(not FIREFOX, reason="needs Firefox")
def test_firefox_draws_the_page_and_reads_between_samples():
    recording = write_recording(Path("run.jsonl"), [(n, fix(48 + n / 10_000)) for n in range(5)])
    page = scproxy.report(recording, "run.html")
    profile = Path("profile").resolve()
    profile.mkdir()
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);\n')
    command = [FIREFOX, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as firefox:
        try:
            with connect(f"{address_of(firefox)}/session", proxy=None) as socket:

                def call(method, **params):
                    socket.send(json.dumps({"id": 1, "method": method, "params": params}))
                    return json.loads(socket.recv(PATIENCE_S))["result"]

                call("session.new", capabilities={})
                tab = call("browsingContext.create", type="tab")["context"]
                call("browsingContext.navigate", context=tab, url=page.resolve().as_uri(), wait="complete")
                read = call("script.evaluate", expression=READ_AT_A_TIME, target={"context": tab}, awaitPromise=True)
        finally:
            firefox.terminate()
    assert read["result"]["value"] == "48.000250"
