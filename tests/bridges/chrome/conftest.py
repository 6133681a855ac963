import pytest

from tests.bridges.chrome.real_browser import chromium, site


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
