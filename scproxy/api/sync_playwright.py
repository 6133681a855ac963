"""Keeps Playwright's sync API alive while a replay blocks the test's thread.

That API runs a test's handlers, such as those of `route` and `dialog`, only while the thread is inside one of its
calls. A page that waits for a handler would otherwise wait for the replay, which waits for the page.
"""

import gc
import sys
from concurrent.futures import Future
from contextlib import suppress
from functools import lru_cache
from typing import Any


def run_handlers_until(done: Future[Any]) -> None:
    """Returns at once unless this thread uses that API, and early if Playwright stops."""
    api = sys.modules.get("playwright.sync_api")
    if api is None:
        return
    import asyncio

    try:
        loop = asyncio.get_running_loop()  # Playwright leaves its loop marked as running between calls.
    except RuntimeError:
        return
    playwright = _playwright_on(loop, api.Playwright)
    if playwright is None:
        return

    async def wait() -> None:
        await asyncio.gather(asyncio.wrap_future(done), return_exceptions=True)

    with suppress(api.Error):
        playwright._sync(wait())  # What each of its calls waits with. It has no public way to wait for anything else.


@lru_cache(maxsize=8)
def _playwright_on(loop: object, playwright_class: type) -> Any:
    """A replay is told only a port, and nothing leads from the loop to its owner, so we look among all objects."""
    instances: list[Any] = [each for each in gc.get_objects() if type(each) is playwright_class]
    return next((instance for instance in instances if instance._loop is loop), None)
