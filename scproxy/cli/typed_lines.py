"""Hands the lines that a user types to a command that is running in trio."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

import trio

from scproxy.cli import job_control
from scproxy.cli.console import is_terminal
from scproxy.cli.job_control import BACKGROUND_RETRY_S, STDIN
from scproxy.cli.printer import Printer

if TYPE_CHECKING:
    from scproxy.cli.prompt import Completions, Prompt

_READ_BYTES = 65_536


def can_type() -> bool:
    return bool(sys.stdin and is_terminal(sys.stdin))


@contextmanager
def typed_lines(
    on_line: Callable[[str], None],
    *,
    on_end: Callable[[], object] | None = None,
    printers: Sequence[Printer],
    completions: "Completions",
) -> Iterator[None]:
    """`on_line` and `on_end` are called in trio. A pipe is read only with `on_end`.

    On a terminal the user types at a prompt, and the `printers` print above it.
    """
    trio_side = _TrioSide(on_line, on_end)
    screen = _screen()
    # A program at the end of a pipe, such as tee, would write over the prompt.
    if can_type() and screen and not any(printer.is_piped for printer in printers):
        with job_control.restoring_terminal(), _prompting(screen, trio_side, printers, completions):
            yield
        return

    if can_type() or on_end:
        job_control.let_background_reads_fail()
        threading.Thread(target=_read_plainly, args=(trio_side,), daemon=True).start()
    yield


class _TrioSide:
    """Takes lines in any thread, and passes them on in trio."""

    def __init__(self, on_line: Callable[[str], None], on_end: Callable[[], object] | None) -> None:
        self._on_line = on_line
        self._on_end = on_end
        self._token = trio.lowlevel.current_trio_token()

    def take_line(self, line: str) -> None:
        with suppress(trio.RunFinishedError):
            self._token.run_sync_soon(self._on_line, line.strip())

    def take_end(self) -> None:
        if self._on_end:
            with suppress(trio.RunFinishedError):
                self._token.run_sync_soon(self._on_end)


def _screen() -> TextIO | None:
    """An output that is a terminal, and one that can move its cursor."""
    if os.environ.get("TERM") == "dumb":
        return None
    return next((stream for stream in (sys.stderr, sys.stdout) if is_terminal(stream)), None)


@contextmanager
def _prompting(
    screen: TextIO, trio_side: _TrioSide, printers: Sequence[Printer], completions: "Completions"
) -> Iterator[None]:
    prompt: Prompt | None = None
    is_over = False
    lock = threading.Lock()

    def load_and_run() -> None:
        nonlocal prompt
        # Loading takes a tenth of a second, which the command's start does not wait for.
        from scproxy.cli.prompt import Prompt

        with lock:
            if is_over:
                return
            prompt = Prompt(screen, on_line=trio_side.take_line, on_end=trio_side.take_end, completions=completions)
        for printer in printers:
            printer.print_above(prompt)
        prompt.run()

    threading.Thread(target=load_and_run, daemon=True).start()
    try:
        yield
    finally:
        with lock:
            is_over = True
        if prompt:
            prompt.close()


def _read_plainly(trio_side: _TrioSide) -> None:
    encoding = os.device_encoding(STDIN) or "utf-8"
    while True:
        try:
            typed = os.read(STDIN, _READ_BYTES)
        except OSError:  # A job in the background cannot read, but it may be brought back.
            time.sleep(BACKGROUND_RETRY_S)
            continue
        if not typed:
            trio_side.take_end()
            return
        for line in typed.decode(encoding, errors="replace").splitlines():
            trio_side.take_line(line)
