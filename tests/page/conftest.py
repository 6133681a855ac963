"""A real Chromium for the page's tests, which can reach nothing but this machine."""

import shutil
import socket
from pathlib import Path

import pytest

from tests.bridges.chrome.real_browser import LEAN
from tests.page.visitor import Visitor
from tests.support import PATIENCE_S

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture(scope="module")
def debugging_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture(scope="module")
def _chromium(debugging_port):
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_S * 1000)
    flags = [
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"--remote-debugging-port={debugging_port}",
        # Spare renderers and an emulated GPU only cost time.
        LEAN,
        "--disable-gpu",
    ]
    with sync_playwright() as driver, driver.chromium.launch(executable_path=CHROMIUM, args=flags) as browser:
        yield browser.new_context()


@pytest.fixture(scope="module")
def _first_tab(_chromium):
    """Each test begins in this one, since a new tab costs as much as the page that it opens."""
    return _chromium.new_page()


@pytest.fixture
def visit(_chromium, _first_tab):
    """Opens a file or a URL. The test fails if the page reports an error or opens a dialog."""
    visitors = []

    def open_page(where, width=1400, height=900, scheme="light"):
        visitor = Visitor(_chromium.new_page() if visitors else _first_tab)
        visitors.append(visitor)
        visitor.page.set_viewport_size({"width": width, "height": height})
        visitor.page.emulate_media(color_scheme=scheme)
        visitor.open(where.resolve().as_uri() if isinstance(where, Path) else where)
        return visitor

    yield open_page
    for visitor in visitors:
        if visitor.page is _first_tab:
            visitor.leave()
        else:
            visitor.page.close()
    assert [complaint for visitor in visitors for complaint in visitor.complaints] == []
