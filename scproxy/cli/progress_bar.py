"""A line on the terminal that says how far long work has come."""

import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from scproxy import progress
from scproxy.cli.console import is_terminal
from scproxy.cli.printer import Printer, background_messages

REDRAW_S = 0.2
# Work that is over sooner shows no bar.
_FIRST_DRAWN_S = 0.7
_NARROWEST_BAR = 5
_WIDEST_BAR = 30
# So that the bar keeps its width while the text beside it grows.
_SPARE_COLUMNS = 20


def bar(share: float, facts: str) -> str:
    """One line that fits the terminal."""
    columns = shutil.get_terminal_size().columns
    room = columns - len(facts) - _SPARE_COLUMNS
    width = max(_NARROWEST_BAR, min(_WIDEST_BAR, room))
    filled = "#" * round(min(share, 1) * width)
    line = f"[{filled.ljust(width, '-')}] {facts}"
    return line[: columns - 1]


@contextmanager
def showing_progress(*, wanted: bool = True) -> Iterator[None]:
    """It is drawn from a thread, so that the seconds go on while a library works."""
    if not (wanted and is_terminal(sys.stderr)):
        yield
        return

    with background_messages() as messages:
        line = _ProgressLine(messages)
        thread = threading.Thread(target=line.draw_until_done, daemon=True)
        token = progress.listener.set(line.update)
        thread.start()
        try:
            yield
        finally:
            progress.listener.reset(token)
            line.done.set()
            thread.join()


class _ProgressLine:
    def __init__(self, printer: Printer) -> None:
        self.done = threading.Event()
        self._printer = printer
        self._began = time.monotonic()
        self._stage = "reading"
        self._share: float | None = None

    def update(self, stage: str, part: float, total: float) -> None:
        self._stage = stage
        self._share = part / total if total else None

    def draw_until_done(self) -> None:
        wait_s = _FIRST_DRAWN_S
        while not self.done.wait(wait_s):
            share = self._share
            facts = f"{self._stage}, {time.monotonic() - self._began:.0f} s"
            self._printer.show_status(facts if share is None else bar(share, facts))
            wait_s = REDRAW_S
