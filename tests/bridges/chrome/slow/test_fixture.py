"""The `phone` fixture with several browsers, with an async page, and with what is out of step."""

from tests.bridges.chrome.real_browser import needs_chromium

pytestmark = needs_chromium

COMMON = """
import asyncio, shutil, pytest, scproxy

WALK = scproxy.route("goto 48,11\\nwait 9")
CHROMIUM = shutil.which("chromium")
APP = '''<script>
navigator.geolocation.watchPosition(() => {});
setTimeout(async () => (window.eta = await (await fetch("/eta")).text()), 3000);
</script>'''
SERVED = {"body": APP, "content_type": "text/html"}
"""

SEVERAL_BROWSERS = """
@pytest.fixture(scope="session")
def browser_type_launch_args(browser_type_launch_args):
    return browser_type_launch_args | {"executable_path": CHROMIUM}

@pytest.mark.only_browser("chromium")
def test_slow_request(phone, page):
    run = phone(WALK, to=page, lockstep=True, speed="max")
    page.route("http://localhost/", lambda route: route.fulfill(**SERVED))
    page.route("http://localhost/eta", lambda route: None)
    page.goto("http://localhost/")
    run.play_until(5)

def test_only_chromium_has_the_port(browser_name, browser_type_launch_args):
    assert bool(browser_type_launch_args["args"]) == (browser_name == "chromium")
"""

ASYNC_PAGE = """
from playwright.async_api import async_playwright

def with_page(steps):
    async def main():
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=["--remote-debugging-port=0"])
            await steps(await browser.new_page())
    asyncio.run(main())

def test_awaited(phone):
    async def steps(page):
        run = await phone(WALK, to=page, lockstep=True, speed="max")
        await page.route("http://localhost/", lambda route: route.fulfill(**SERVED))
        await page.route("http://localhost/eta", lambda route: route.fulfill(body="soon"))
        await page.goto("http://localhost/")
        await run.play_until(3)
        assert await page.evaluate("eta") == "soon"
        assert (await run.finish()).ok
    with_page(steps)

def test_not_awaited(phone):
    async def steps(page):
        phone(WALK, to=page).play_until(3)
    with_page(steps)
"""


def test_chromium_gets_its_port_among_other_browsers_and_a_pass_shows_what_was_out_of_step(pytester):
    pytester.makepyfile(COMMON + SEVERAL_BROWSERS)
    result = pytester.runpytest_subprocess("--browser", "firefox", "--browser", "chromium", "--browser", "webkit")
    result.assert_outcomes(passed=4, skipped=2)
    result.stdout.fnmatch_lines(["*out of step*", "*test_slow_request*: request http://localhost/eta (1*"])


def test_an_async_page_is_awaited(pytester):
    pytester.makepyfile(COMMON + ASYNC_PAGE)
    result = pytester.runpytest_subprocess("-p", "no:playwright")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*test_not_awaited*", "*run = await phone(...)*"])
