"""Printing for commands that keep time. A blocked terminal loses lines, and delays nothing."""

import logging
import os
import queue
import stat
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TextIO

from scproxy.cli.console import Line, LogHandler, is_terminal, render
from scproxy.cli.wrapping import columns_of, wrapped
from scproxy.text import count

if TYPE_CHECKING:
    from scproxy.cli.prompt import Prompt

# Past this many texts that the terminal has not taken, new ones are skipped.
_MAX_WAITING = 2000
# How long the end of a command waits for the terminal to take the rest.
_CLOSING_S = 0.5

_FURTHER_LINES_INDENT = 2
_ERASE_LINE = "\r\x1b[K"


class Printer:
    """Writes to a stream from a thread of its own. On a terminal, long lines are broken between words."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._writer = _Writer(stream)
        # What the thread has yet to do. None ends it.
        self._waiting: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._skipped = 0
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    @property
    def is_piped(self) -> bool:
        return stat.S_ISFIFO(os.fstat(self._stream.fileno()).st_mode)

    def print_above(self, prompt: "Prompt") -> None:
        """From now on, if this prints to the terminal. Returns when nothing more can be written past the prompt."""
        if is_terminal(self._stream):
            is_done = threading.Event()
            self._waiting.put(partial(self._writer.hand_over, prompt))
            self._waiting.put(is_done.set)
            is_done.wait()

    def print(self, lines: Sequence[Line]) -> None:
        if not lines:
            return
        if self._waiting.qsize() > _MAX_WAITING:
            self._skipped += len(lines)
            return

        if self._skipped:
            lines = [f"({count(self._skipped, 'line')} skipped while output was blocked)", *lines]
            self._skipped = 0
        self._waiting.put(partial(self._writer.write_lines, lines))

    def show_status(self, status: str) -> None:
        """Keep one line, such as a progress bar, below all that is printed. Only for a terminal."""
        is_behind = not self._waiting.empty()
        if not (status and is_behind):
            self._waiting.put(partial(self._writer.show_status, status))

    def close(self) -> None:
        self.show_status("")
        self._waiting.put(None)
        self._thread.join(_CLOSING_S)

    def _work(self) -> None:
        for step in iter(self._waiting.get, None):
            step()


class _Writer:
    """The side of a printer that may block. Only the printer's thread uses it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._prompt: Prompt | None = None
        # The last line on the screen, where there is no prompt.
        self._status = ""

    def hand_over(self, prompt: "Prompt") -> None:
        self.show_status("")
        self._prompt = prompt

    def write_lines(self, lines: Sequence[Line]) -> None:
        columns = columns_of(self._stream)
        if columns:
            lines = [part for line in lines for part in wrapped(line, columns=columns, indent=_FURTHER_LINES_INDENT)]
        text = "".join(render(line, self._stream) + "\n" for line in lines)
        if self._prompt and self._prompt.print_above(text):
            return
        if self._status:
            text = _ERASE_LINE + text + self._status
        self._write(text)

    def show_status(self, status: str) -> None:
        if self._prompt:
            self._prompt.show_status(status)
        elif status != self._status:
            self._write(_ERASE_LINE + status)
            self._status = status

    def _write(self, text: str) -> None:
        # Past the stream's buffer, whose lock would keep Python from exiting while a write is blocked.
        raw: Any = getattr(self._stream.buffer, "raw", self._stream.buffer)
        with suppress(OSError):
            _write_whole(raw, text.encode(self._stream.encoding, errors="backslashreplace"))


def _write_whole(raw: Any, data: bytes) -> None:
    while data:
        written = raw.write(data)
        if not written:
            return
        data = data[written:]


@contextmanager
def background_messages() -> Iterator[Printer]:
    """A printer for standard error, which also takes the log while the body runs."""
    printer = Printer(sys.stderr)
    logger = logging.getLogger("scproxy")
    usual_handlers = logger.handlers
    logger.handlers = [LogHandler(show=lambda line: printer.print([line]))]
    try:
        yield printer
    finally:
        logger.handlers = usual_handlers
        printer.close()
