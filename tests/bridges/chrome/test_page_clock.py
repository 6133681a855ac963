"""Lockstep in the real Chromium: an app lives through the same journey at any speed."""

import math
import os
import signal
import subprocess
import sys
import time

import pytest

import scproxy
from tests.bridges.bridged import bridged, recording
from tests.bridges.chrome.journeys import ADD_FRAME, DATE_MS, app_page, socket_server, walk
from tests.bridges.chrome.real_browser import needs_chromium, site
from tests.support import LOSS, OK, Client, fix, posix_only, reading, started, wait_until, write_recording

pytestmark = needs_chromium

DEGREES_A_METRE = 180 / math.pi / 6_371_000

DELIVERY = """
let last, dwell, watchdog;
watch(({ coords: { latitude }, timestamp }) => {
  const north = latitude * Math.PI / 180 * 6371000;
  const speed = last && (north - last.north) / (timestamp - last.timestamp) * 1000;
  last = { north, timestamp };
  if (Math.round(north) === 100) note("eta", Math.round((1000 - north) / speed));
  if (north > 999) dwell ??= setTimeout(() => note("dwelt"), 120_000);
  clearTimeout(watchdog);
  watchdog = setTimeout(() => note("watchdog"), 20_000);
});"""

BUSY = """
const worker = new Worker("/worker_js");
const { port1, port2 } = new MessageChannel();
worker.onmessage = ({ data }) => note("worker", seconds(data));
port1.onmessage = ({ data }) => data ? port2.postMessage(data - 1) : note("messages");
watch(async ({ coords, timestamp }) => {
  note("fix", coords.latitude, seconds(timestamp), performance.now());
  requestAnimationFrame((at) => note("frame", at));
  setTimeout(() => worker.postMessage(0), 130);
  setTimeout(() => port2.postMessage(3), 170);
  await (await fetch(coords.latitude % 4 ? "/" : "/slow")).text();
  note("reply");
}, (error) => note("error", error.code));
setInterval(() => note("tick"), 700);
addEventListener("devicemotion", (event) => note("motion", event.accelerationIncludingGravity.x, event.timeStamp));"""
WORKER = "setInterval(() => postMessage(Date.now()), 900); onmessage = () => postMessage(Date.now());"


def test_eta_dwell_and_watchdog_come_out_right(journey, tmp_path):
    fixes = [(second, fix(min(10 * second, 1000) * DEGREES_A_METRE)) for second in range(231) if not 40 < second < 70]
    with journey(write_recording(tmp_path / "drive.jsonl", fixes), DELIVERY) as (run, page):
        run.play_until(219.9)
        assert page.evaluate("log") == ["10 eta 90", "60 watchdog"]
        run.play_until(220)
        assert page.evaluate("log.slice(2)") == ["220 dwelt"]


def test_five_runs_on_a_loaded_machine_give_one_log(browser, journey, tmp_path):
    timed = [(second, LOSS if second == 5 else fix(second)) for second in range(1, 9)]
    timed += [(tenth / 10, reading("accelerometer", tenth, 0, 9.8)) for tenth in range(11, 80, 3)]
    timed.sort(key=lambda pair: pair[0])
    source = write_recording(tmp_path / "busy.jsonl", [(0, fix(0)), *timed])
    options = {"files": {"worker_js": WORKER}, "faults": scproxy.Faults(noise=20, seed=7)}
    logs = []
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as load:
        try:
            for speed in ("max", 20, "max", 50, "max"):
                with journey(source, BUSY, speed=speed, **options) as (run, page):
                    run.play_until(7.5)
                    logs.append(page.evaluate("log"))
                browser.close_tabs()
        finally:
            load.kill()
    assert logs == 5 * logs[:1]
    kinds = [line.split()[1] for line in logs[0]]
    counts = {"fix": 7, "reply": 7, "frame": 7, "messages": 7, "error": 1, "motion": 22}
    assert {kind: kinds.count(kind) for kind in counts} == counts
    assert {"0.9 worker 0.9", "1.13 worker 1.13", "4 reply", "1.1 motion 11 1100", "0.016 frame 16"} <= set(logs[0])


def test_everything_that_tells_the_time_follows_the_run(journey, tmp_path):
    script = """watch();
        AbortSignal.timeout(5000).onabort = (event) => note("abort", event.timeStamp);
        scheduler.postTask(() => note("task"), { delay: 6000 });
        let depth = 0;
        const chain = () => ++depth < 100 ? setTimeout(chain) : note("chain");
        setTimeout(chain, 1000);"""
    with journey(walk(tmp_path, 61), script) as (run, page):
        run.play_until(60)
        assert page.evaluate("log") == ["1.376 chain", "5 abort 5000", "6 task"]
        times = """[+new Date(), Date.parse(Date()), performance.timeOrigin + performance.now(),
            Temporal.Now.instant().epochMilliseconds, new File([], "photo").lastModified]"""
        assert page.evaluate(times) == 5 * [DATE_MS + 60_000]
        formatted = page.evaluate("new Intl.DateTimeFormat('en-GB', {timeStyle: 'short', timeZone: 'UTC'}).format()")
        assert formatted == "07:01"
        assert page.evaluate("+new Date(5)") == 5
        assert page.evaluate("new Date() instanceof Date")
        assert page.evaluate("new Date().constructor === Date")


def test_a_paused_page_lives_and_its_time_stands_still(journey, tmp_path):
    with journey(walk(tmp_path, 9), "watch()") as (run, page):
        run.play_until(2.5)
        page.evaluate("""async () => {
            setTimeout(() => note("later"), 1);
            await new Promise((done) => setTimeout(done));
            for (let frame = 0; frame < 5; frame++) await new Promise(requestAnimationFrame);
            await fetch("/slow");
            const position = await new Promise((done) => navigator.geolocation.getCurrentPosition(done));
            note("alive", seconds(position.timestamp));
        }""")
        assert page.evaluate("log") == ["2.5 alive 2"]
        run.seek(0)
        run.play_until(1)
        assert page.evaluate("[log.at(-1), seconds()]") == ["2.501 later", 3.5]


def test_a_reload_a_new_tab_and_frames_live_in_the_same_time(browser, journey, tmp_path):
    script = """note("born");
        watch(({ coords }) => { note("fix", coords.latitude); frames[0]?.postMessage(seconds(), "*"); });
        onmessage = ({ data }) => note("parent at", data);
        if (!location.search) setTimeout(() => location.assign("?again"), 100_500);"""
    with journey(walk(tmp_path, 300), script) as (run, page):
        run.play_until(200)
        assert page.evaluate("log.slice(0, 3)") == ["100.5 born", "100.5 fix 1", "101 fix 1.01"]
        assert page.evaluate("log.length") == 102
        assert page.evaluate("name") == ""
        page.evaluate(ADD_FRAME, {"src": page.url.replace("127.0.0.1", "localhost"), "allow": "geolocation"})
        tab = browser.open(page.url).page
        run.play_until(203)
        assert tab.evaluate("log") == ["200 born", "200 fix 2", "201 fix 2.01", "202 fix 2.02", "203 fix 2.03"]
        framed = page.frames[1].evaluate("log")
        assert framed[0] == "200 born"
        assert {"201 parent at 201", "202 parent at 202", "203 fix 2.03"} <= set(framed)


def test_time_waits_for_a_request_but_only_so_long(journey, tmp_path, caplog):
    script = """watch();
        const request = new XMLHttpRequest();
        const get = (url, timeout) => {
            request.open("GET", url);
            request.timeout = timeout;
            request.send();
        };
        request.onload = () => note("reply");
        request.ontimeout = () => {
            note("timeout of", request.timeout);
            get("/slow", 0);
        };
        setTimeout(get, 500, "/never", 20);
        setTimeout(get, 1000, "/slow", 5000);
        setTimeout(get, 2000, "/never", 6000);
        setTimeout(() => fetch("/never", { signal: AbortSignal.timeout(5000) })
            .catch((error) => note(error.name)), 2000);"""
    with journey(walk(tmp_path, 10), script) as (run, page):
        result = run.finish()
    assert result.ok
    assert result.out_of_step == [{"kind": "request", "url": page.url.replace("app?", "never"), "count": 2}]
    too_slow_in_real_time = ["0.5 timeout of 20", "0.5 reply"]
    assert page.evaluate("log") == [*too_slow_in_real_time, "1 reply", "7 TimeoutError", "8 timeout of 6000", "8 reply"]
    assert "time has gone on without the reply" in caplog.text


def test_a_socket_a_database_and_any_kind_of_worker_take_no_time(journey, tmp_path):
    def echo_slowly(connection):
        for message in connection:
            time.sleep(0.05)
            connection.send(message)

    script = """watch();
        const url = (code) => URL.createObjectURL(new Blob([code], { type: "text/javascript" }));
        const inner = `new Worker("${location.origin}/worker_js").onmessage = ({ data }) => postMessage(data)`;
        setTimeout(() => {
            const socket = new WebSocket("SOCKET");
            socket.onopen = () => socket.send("echo");
            socket.onmessage = ({ data }) => note(data);
        }, 1000);
        setTimeout(() => { indexedDB.open("trips").onsuccess = () => note("opened"); }, 2000);
        setTimeout(() => {
            const worker = new Worker(url(inner), { type: "module" });
            worker.onmessage = ({ data }) => note("worker", seconds(data), worker.terminate() ?? "ended");
        }, 3250);"""
    with socket_server(echo_slowly) as url:
        script = script.replace("SOCKET", url)
        with journey(walk(tmp_path, 10), script, files={"worker_js": WORKER}) as (run, page):
            run.play_until(10)
            assert page.evaluate("log") == ["1 echo", "2 opened", "4.15 worker 4.15 ended"]
            page.close()


def test_every_reading_arrives_at_its_own_moment(journey, tmp_path):
    script = """const all = new Gyroscope();
        const few = new Gyroscope({ frequency: 10 });
        const heard = [];
        const sampled = [];
        all.onreading = () => heard.push(all.timestamp);
        few.onreading = () => sampled.push(few.timestamp);
        all.start();
        few.start();"""
    with journey(recording(tmp_path, 1001 * [reading("gyroscope", 0, 0, 1)], gap=0.02), script) as (run, page):
        result = run.finish()
    assert result.ok
    assert result.superseded == 0
    assert page.evaluate("heard") == list(range(0, 20_001, 20))
    assert 200 <= page.evaluate("sampled.length") <= 203


def test_time_runs_on_when_we_leave(journey, tmp_path):
    script = "watch(); setTimeout(() => note('later'), 600_050); setTimeout(() => note('never'), 900_000);"
    with journey(walk(tmp_path, 600), script) as (run, page):
        assert run.finish().ok
    (line,) = wait_until(lambda: page.evaluate("log"))
    assert line.endswith("later")
    assert 600.05 <= float(line.split()[0]) < 700


@posix_only
def test_time_stands_while_we_are_suspended_and_runs_on_when_we_die(browser, pages):
    with started("agent", "--listen", 0, "--to", browser.target) as agent, Client(agent.port) as client:
        assert client.ask({"cmd": "clock", "unix_ms": DATE_MS}) == client.ask(fix(1)) == OK
        tab = browser.open(pages.url)
        tab.wait_for("location")
        tab.page.evaluate(
            "new MutationObserver(() => hasLooked = true).observe(document.documentElement, {childList: true})"
        )
        os.kill(agent.popen.pid, signal.SIGSTOP)
        wait_until(lambda: tab.page.evaluate("window.hasLooked"))  # The script looks for us by adding a frame.
        assert tab.page.evaluate("Date.now()") == DATE_MS
        agent.popen.kill()
        wait_until(lambda: tab.page.evaluate("Date.now()") > DATE_MS)
    assert tab.story == [1]


@posix_only
def test_a_new_tab_that_is_slow_to_take_our_script_loads_no_page_without_it(browser):
    with (
        site(app=app_page("note('start'); watch(() => note('fix'))")) as pages,
        started("agent", "--listen", 0, "--to", browser.target) as agent,
        Client(agent.port) as client,
    ):
        assert client.ask({"cmd": "clock", "unix_ms": DATE_MS}) == OK
        os.kill(agent.popen.pid, signal.SIGSTOP)  # So that the tab is busy before our commands reach it.
        page = browser.launched.new_page()
        page.evaluate("setTimeout(() => { for (const end = Date.now() + 800; Date.now() < end; ); })")
        os.kill(agent.popen.pid, signal.SIGCONT)
        time.sleep(0.3)
        page.goto(pages.url + "app")
        assert client.ask(fix(1)) == OK
        wait_until(lambda: len(page.evaluate("log")) == 2)
        assert page.evaluate("log") == ["0 start", "0 fix"]


def test_capabilities_give_the_time_that_an_earlier_run_has_left_a_page_at(browser, journey, tmp_path):
    with journey(walk(tmp_path, 600), "watch()") as (run, page):
        run.finish()
    with bridged(browser.target) as client:
        present = client.ask({"cmd": "capabilities"})["capabilities"]["unix_ms"]
        assert DATE_MS + 600_000 <= present < DATE_MS + 700_000
        before = page.evaluate("Date.now()")
        assert client.ask({"cmd": "clock", "unix_ms": present}) == OK
        assert page.evaluate("Date.now()") >= before


def test_a_timer_whose_code_is_text_ticks_and_can_be_cleared(journey, tmp_path):
    script = "watch(); let ticks = 0; const timer = setInterval('ticks++', 1000);"
    with journey(walk(tmp_path, 20), script) as (run, page):
        run.play_until(10)
        page.evaluate("clearInterval(timer)")
        run.play_until(20)
        assert page.evaluate("ticks") == 10


def test_input_in_a_pause_is_later_than_all_before_it_and_the_run_catches_up(journey, tmp_path):
    script = """watch();
        document.write("<button>go</button><select><option>a<option>b</select><input>");
        const times = [Date.now()];
        for (const name of ["mouseover", "mousedown", "click", "keydown", "change", "beforeinput"]) {
            addEventListener(name, () => times.push(Date.now()));
        }"""
    with journey(walk(tmp_path, 2), script) as (run, page):
        page.click("button")
        page.keyboard.press("x")
        page.select_option("select", "b")
        page.fill("input", "y")
        times = page.evaluate("times")
        assert len(times) >= 7
        assert times == sorted(set(times))
        run.play_until(1)
        assert page.evaluate("seconds()") == 1


def test_frames_talk_to_each_other_in_no_time(journey, tmp_path):
    framed = app_page("""watch(); onmessage = ({ data }) => parent.postMessage([data, seconds()], "*");""")
    script = """const echoes = [];
        watch(() => [0, 1].forEach((index) => frames[index]?.postMessage(seconds(), "*")));
        onmessage = ({ data }) => echoes.push([...data, seconds()]);
        setTimeout(() => document.querySelector("iframe").remove(), 30_500);"""
    with journey(walk(tmp_path, 61), script, files={"framed": framed}) as (run, page):
        run.play_until(0.5)
        page.evaluate(ADD_FRAME, {"src": "/framed"})
        other_site = page.url.replace("127.0.0.1", "localhost").replace("app?", "framed")
        page.evaluate(ADD_FRAME, {"src": other_site, "allow": "geolocation"})
        run.play_until(60.5)
        seconds = sorted([*range(1, 31), *range(1, 61)])
        assert page.evaluate("echoes") == [3 * [second] for second in seconds]


def test_a_frame_s_reply_takes_no_time_when_the_run_goes_a_second_at_a_time(journey, tmp_path):
    framed = app_page("""onmessage = ({ data }) => parent.postMessage(data, "*");""")
    script = """const delays = [];
        watch(() => frames[0]?.postMessage(seconds(), "*"));
        onmessage = ({ data }) => delays.push(seconds() - data);"""
    with journey(walk(tmp_path, 41), script, files={"framed": framed}) as (run, page):
        run.play_until(0.5)
        page.evaluate(ADD_FRAME, {"src": page.url.replace("127.0.0.1", "localhost").replace("app?", "framed")})
        scproxy.together(run).play_until(40.5)
        assert page.evaluate("delays") == 40 * [0]


@pytest.mark.parametrize("loading", ["import(url)", "addScript(url)"])
def test_a_script_that_loads_late_takes_no_time(journey, tmp_path, loading):
    files = {
        "main_js": f"""
            const addScript = (src) =>
                document.body.append(Object.assign(document.createElement("script"), {{ src, type: "module" }}));
            const load = (url) => {loading};
            onload = () => load("/watching_js?wait=0.05");
            setTimeout(() => load("/lazy_js"), 100_250);""",
        "watching_js": "window.fixes = 0; watch(() => fixes++);",
        "lazy_js": "import '/inner_js'; note('lazy');",
        "inner_js": "note('inner');",
    }
    with journey(walk(tmp_path, 200), "</script><script src=main_js>", files=files) as (run, page):
        run.play_until(200)
        assert page.evaluate("fixes") == 201
        assert page.evaluate("log") == ["100.25 inner", "100.25 lazy"]


def test_the_browsers_own_slow_work_takes_no_time(journey, tmp_path):
    script = """watch();
        setTimeout(async () => {
            await navigator.permissions.query({ name: "geolocation" });
            await crypto.subtle.digest("SHA-256", await new Blob(["trip"]).arrayBuffer());
            await (await caches.open("tiles")).match("/tile");
            note("done");
        }, 1000);"""
    with journey(walk(tmp_path, 200), script) as (run, page):
        run.play_until(200)
        assert page.evaluate("log") == ["1 done"]


def test_a_second_run_never_sets_a_pages_clock_back(browser, journey, tmp_path):
    with journey(walk(tmp_path, 66), "watch()", date=None) as (run, page):
        run.finish()
    before = page.evaluate("Date.now()")
    with scproxy.Replay(walk(tmp_path, 2), to=browser.target, lockstep=True, speed="max"):
        assert page.evaluate("Date.now()") >= before


def test_the_tests_own_handlers_run_while_it_waits_for_the_run(journey, tmp_path):
    script = """watch();
        setTimeout(async () => note(await (await fetch("/eta")).text()), 5000);
        setTimeout(() => note(confirm("go on?")), 12_000);"""
    with journey(walk(tmp_path, 60), script) as (run, page):
        page.route("**/eta", lambda route: route.fulfill(body=f"routed for {page.url[-4:]}"))
        page.on("dialog", lambda dialog: dialog.accept())
        run.play_until(60)
        assert page.evaluate("[seconds(), log]") == [60, ["5 routed for app?", "12 true"]]
        assert run.finish().out_of_step == []
