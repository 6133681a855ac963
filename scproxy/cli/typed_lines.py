"""Hands the lines that a user types to a command that is running in trio."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import trio

_STDIN = 0
_READ_BYTES = 65_536
_BACKGROUND_RETRY_S = 0.5


def on_typed_line(on_line: Callable[[str], None], on_end: Callable[[], object] | None = None) -> bool:
    """Both are called in trio. Returns whether standard input is a terminal; a pipe is read only with `on_end`."""
    is_terminal = bool(sys.stdin and sys.stdin.isatty())
    if not (is_terminal or on_end):
        return False
    if sys.platform != "win32":
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # Or reading would suspend a background job.
    token = trio.lowlevel.current_trio_token()

    def hand_over() -> None:
        with suppress(trio.RunFinishedError):
            for line in _lines_of_stdin():
                token.run_sync_soon(on_line, line.strip())
            if on_end:
                token.run_sync_soon(on_end)

    threading.Thread(target=hand_over, daemon=True).start()
    return is_terminal


def _lines_of_stdin() -> Iterator[str]:
    encoding = os.device_encoding(_STDIN) or "utf-8"
    while True:
        try:
            typed = os.read(_STDIN, _READ_BYTES)
        except OSError:  # A job in the background cannot read, but it may be brought back.
            time.sleep(_BACKGROUND_RETRY_S)
            continue
        if not typed:
            return
        yield from typed.decode(encoding, errors="replace").splitlines()
