"""Our script in pages that get in its way."""

from importlib.resources import files

import pytest

from scproxy.bridges.chrome.context import Context
from tests.bridges.chrome.journeys import LOGGING, walk
from tests.bridges.chrome.real_browser import needs_chromium
from tests.support import OK, fix, wait_until

pytestmark = needs_chromium


def test_a_page_may_replace_every_global(journey, tmp_path):
    script = """(() => {
        const { Date, Object, document, setTimeout, requestAnimationFrame, fetch } = window;
        const self = window;
        const heard = [];
        const hear = (what) => (document.title = heard.push(`${what} ${(Date.now() / 1000) % 60}`) && heard.join());
        navigator.geolocation.watchPosition(() => hear("fix"));
        setTimeout(async () => {
            await (await fetch("/slow?t=1")).text();
            requestAnimationFrame(() => hear("frame"));
            document.body.animate({ opacity: 0 }, 500).onfinish = () => hear("faded");
        }, 1000);
        for (const name of Object.getOwnPropertyNames(self)) {
            const isReplaceable = Object.getOwnPropertyDescriptor(self, name).configurable;
            if (isReplaceable && name !== "scproxyReport") Object.defineProperty(self, name, { value: null });
        }
    })();"""
    with journey(walk(tmp_path, 2), script) as (run, page):
        assert run.finish().ok
        title = page.context.new_cdp_session(page).send("Runtime.evaluate", {"expression": "document.title"})
    heard = [event.partition(".")[0] for event in title["result"]["value"].split(",")]
    assert heard == ["fix 0", "fix 1", "frame 1", "faded 1", "fix 2"]


def test_an_error_in_our_script_fails_the_run_and_one_in_the_pages_does_not(journey, tmp_path):
    script = """watch(() => { throw new Error("the app's"); });
        setInterval(() => { throw new Error("the app's"); }, 500);
        setTimeout(() => { Map.prototype.keys = () => { throw new Error("broken"); }; }, 2500);"""
    with journey(walk(tmp_path, 5), script) as (run, _):
        run.play_until(2)
        result = run.finish()
    assert not result.ok
    assert "scproxy's script failed" in result.error
    assert "broken" in result.error


def test_a_frame_without_scripts_and_one_that_is_rewritten_hold_nothing_up(journey, tmp_path):
    script = """watch();
        document.write("<iframe sandbox src=/other?idle></iframe>");
        setTimeout(() => {
            const { contentDocument } = document.body.appendChild(document.createElement("iframe"));
            contentDocument.write("<p>an advertisement</p>");
            contentDocument.close();
        }, 5000);"""
    with journey(walk(tmp_path, 30), script) as (run, page):
        run.play_until(30)
        assert page.frames[-1].evaluate("Date.now()") == page.evaluate("Date.now()")
        assert run.finish().out_of_step == []


def test_a_frame_without_scripts_may_be_asked_the_time_before_it_has_said_what_it_is(browser, pages, client):
    page = browser.open(pages.url + "?idle").page
    page.evaluate("""() => void setTimeout(() => {
        const frame = Object.assign(document.createElement("iframe"), { sandbox: "allow-same-origin" });
        document.body.append(frame);
        frame.contentWindow.name;
        fetch("/", { method: "POST", body: "[0, 0]" });
        for (const end = Date.now() + 500; Date.now() < end; );
    })""")
    wait_until(lambda: pages.posted)
    assert client.ask({"cmd": "capabilities"})["ok"]
    assert client.ask(fix()) == OK


def test_a_page_without_an_import_does_not_ask_us_at_each_moment(journey, tmp_path, monkeypatch):
    calls = []
    call = Context.call

    def counted_call(context, function, argument=None):
        calls.append(function)
        return call(context, function, argument)

    monkeypatch.setattr(Context, "call", counted_call)
    served = {
        "app_js": "watch(() => (document.body.title = document.body.offsetHeight))",
        "with_script": "<script src=logging_js></script><body><script src=app_js></script>",
        "logging_js": LOGGING,
    }
    with journey(walk(tmp_path, 500), "", files=served) as (run, page):
        page.goto(page.url.replace("app?", "with_script"))
        run.play_until(500)
    assert calls.count("echo") < 10


@pytest.fixture
def addresses_of(browser):
    """The key and the name of the address of each URL, as they are requested in turn."""
    source = (files("scproxy.bridges.chrome") / "in_page/addresses.js").read_text("utf-8")
    page = browser.launched.new_page()
    return lambda urls: page.evaluate(f"(urls) => {{ {source}; return urls.map(createAddresses().addressOf); }}", urls)


def test_an_address_is_a_url_without_the_values_that_change(addresses_of):
    same = ["/api?op=poll&t={}", "/poll/{}/next", "/poll?{}", "/io/?EIO=4&t=Oa{}b"]
    for pattern in same:
        urls = ["http://localhost:1" + pattern.format(number) for number in range(100, 130)]
        assert len({address["key"] for address in addresses_of(urls)[1:]}) == 1, pattern

    different = [
        ("http://localhost:1/api?op=poll&t={}", "http://localhost:1/api?op=eta&t={}"),
        ("http://localhost:1/", "http://localhost:2/"),
        ("http://localhost:1/v1/eta", "http://localhost:1/v2/eta"),
        ("http://localhost:1/feed?channel=1", "http://localhost:1/feed?channel=2"),
    ]
    for pair in different:
        urls = [url.format(f"{number}{index}") for number in range(30) for index, url in enumerate(pair)]
        keys = [address["key"] for address in addresses_of(urls)]
        assert not set(keys[::2]) & set(keys[1::2]), pair

    (address,) = addresses_of(["http://me:pw@localhost:1/api?op=poll&key=secret&lat=48.1#here"])
    assert address["name"] == "http://localhost:1/api?op=poll&key=*&lat=*"
