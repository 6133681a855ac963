"""Servers that are too slow for lockstep, or silent. Each costs some seconds of real time."""

import json
import time

import pytest

import scproxy
from tests.bridges.chrome.journeys import socket_server, walk
from tests.bridges.chrome.real_browser import needs_chromium

pytestmark = needs_chromium

# Notes how much of the run's time the request took.
TIMED = """const timed = async (name, url, timeoutMs) => {
    const began = Date.now();
    try {
        await (await fetch(url, { signal: AbortSignal.timeout(timeoutMs) })).text();
        (took[name] ??= []).push(Date.now() - began);
    } catch {
        (took[name] ??= []).push("timeout");
    }
};
const took = {};"""


def test_a_long_poll_takes_no_patience_from_a_quick_request_beside_it(journey, tmp_path):
    def api(query):
        time.sleep(30 if "op=poll" in query else 0.08)
        return "{}"

    script = f"""{TIMED}
        (async () => {{
            for (;;) await timed("poll", `/api?op=poll&t=${{Date.now()}}`, 5000);
        }})();
        watch(() => timed("eta", `/api?op=eta&t=${{Date.now()}}`, 5000));"""
    with journey(walk(tmp_path, 40), script, files={"api": api}) as (run, page):
        run.play_until(40)
        assert page.evaluate("took") == {"eta": 41 * [0], "poll": 8 * ["timeout"]}
        result = run.finish()
    assert all("/api?op=poll" in each["url"] for each in result.out_of_step)
    assert sum(each["count"] for each in result.out_of_step) == 9


def test_a_cold_server_is_waited_for_again_once_it_is_quick(journey, tmp_path):
    waits_s = 3 * [2.3]

    def api(_):
        time.sleep(waits_s.pop() if waits_s else 0)
        return "{}"

    script = f"{TIMED} watch(() => timed('eta', '/api', 900));"
    with journey(walk(tmp_path, 100), script, files={"api": api}) as (run, page):
        run.play_until(100)
        took = page.evaluate("took.eta")
        (request,) = run.finish().out_of_step
    assert took[:2] == 2 * ["timeout"]
    assert took[-90:] == 90 * [0]
    assert request["kind"] == "request"
    assert request["url"].endswith("/api")


def test_unanswered_messages_take_no_patience_from_those_that_are_answered(journey, tmp_path):
    def answer_questions(connection):
        for message in connection:
            if json.loads(message)["type"] == "question":
                time.sleep(0.08)
                connection.send(message)

    script = """const socket = new WebSocket("SOCKET");
        const send = (type) => socket.send(JSON.stringify({ type, at: Date.now() }));
        const delays = [];
        socket.onmessage = ({ data }) => delays.push(Date.now() - JSON.parse(data).at);
        socket.onopen = () => watch(() => send("position"));
        setTimeout(() => setInterval(() => send("heartbeat"), 7000), 250);
        setTimeout(() => send("question") ?? setInterval(() => send("question"), 60_000), 500);"""
    with socket_server(answer_questions) as url:
        with journey(walk(tmp_path, 1200), script.replace("SOCKET", url)) as (run, page):
            run.play_until(1200)
            assert page.evaluate("delays") == 20 * [0]
            assert run.finish().out_of_step == []
        page.close()


def test_a_dialog_that_nobody_answers_fails_the_run_rather_than_leave_the_page_behind(journey, tmp_path):
    with journey(walk(tmp_path, 60), "watch(); setTimeout(alert, 12_000)") as (run, page):
        page.on("dialog", lambda dialog: None)
        with pytest.raises(scproxy.NetworkError, match="has shown a dialog"):
            run.play_until(60)
