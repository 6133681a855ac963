"""The real Chromium, started by Playwright with a debugging port for scproxy."""

import shutil
from contextlib import contextmanager
from importlib.util import find_spec

from benchmarks.processes import free_port

NEEDS_CHROMIUM = "install chromium and playwright"


def has_chromium():
    return bool(shutil.which("chromium") and find_spec("playwright"))


@contextmanager
def launched(*flags):
    """Yields Playwright's browser, and the target by which scproxy reaches it."""
    from playwright.sync_api import sync_playwright

    port = free_port()
    arguments = [f"--remote-debugging-port={port}", *flags]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments) as browser,
    ):
        yield browser, f"chrome={port}"
