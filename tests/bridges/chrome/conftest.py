from contextlib import ExitStack, contextmanager

import pytest

import scproxy
from tests.bridges.bridged import bridged
from tests.bridges.chrome.journeys import DATE, app_page
from tests.bridges.chrome.real_browser import chromium, site

# `.ci/run` names that folder, and runs it beside the main suite.
collect_ignore = ["slow"]


@pytest.fixture(scope="module")
def shared_browser():
    flags = ["--enable-features=GenericSensorExtraClasses", "--host-resolver-rules=MAP plain.test 127.0.0.1"]
    with chromium(*flags, "--site-per-process") as running:
        yield running


@pytest.fixture
def browser(shared_browser):
    yield shared_browser
    shared_browser.close_tabs()


@pytest.fixture
def pages():
    with site() as running:
        yield running


@pytest.fixture
def client(browser):
    with bridged(browser.target) as connected:
        yield connected


@pytest.fixture
def journey(browser):
    """Opens an app under a replay in lockstep that is paused at its start. `files` are served beside the app."""

    @contextmanager
    def open_app(source, script, *, files=None, **options):
        options = {"speed": "max", "date": DATE} | options
        with ExitStack() as stack:
            pages = stack.enter_context(site(app=app_page(script), **(files or {})))
            run = stack.enter_context(scproxy.Replay(source, to=browser.target, lockstep=True, **options))
            yield run, browser.open(pages.url + "app?").page

    return open_app
