"""Printing for commands that keep time. A blocked terminal loses lines, and delays nothing."""

import logging
import queue
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TextIO

from scproxy.cli.console import Line, LogHandler, render
from scproxy.text import count

if TYPE_CHECKING:
    from scproxy.cli.prompt import Prompt

# Past this many texts that the terminal has not taken, new ones are skipped.
_MAX_WAITING = 2000
# How long the end of a command waits for the terminal to take the rest.
_CLOSING_S = 0.5

_ERASE_LINE = "\r\x1b[K"


class Printer:
    """Writes to a stream from a thread of its own."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        # None ends the thread.
        self._waiting: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._skipped = 0
        self._prompt: Prompt | None = None
        # The last line on the screen, where there is no prompt.
        self._status = ""
        self._thread = threading.Thread(target=self._write_all, daemon=True)
        self._thread.start()

    def print_above(self, prompt: "Prompt") -> None:
        """From now on, if this prints to the terminal."""
        if self._stream.isatty():
            self.show_status("")
            self._prompt = prompt

    def print(self, lines: Sequence[Line]) -> None:
        if not lines:
            return
        if self._waiting.qsize() > _MAX_WAITING:
            self._skipped += len(lines)
            return

        if self._skipped:
            lines = [f"({count(self._skipped, 'line')} skipped while output was blocked)", *lines]
            self._skipped = 0
        text = "".join(render(line, self._stream) + "\n" for line in lines)
        if self._status:
            text = _ERASE_LINE + text + self._status
        self._waiting.put(text)

    def show_status(self, status: str) -> None:
        """Keep one line, such as a progress bar, below all that is printed. Only for a terminal."""
        if self._prompt:
            self._prompt.show_status(status)
            return
        is_behind = not self._waiting.empty()
        if status == self._status or (status and is_behind):
            return
        self._waiting.put(_ERASE_LINE + status)
        self._status = status

    def close(self) -> None:
        self.show_status("")
        self._waiting.put(None)
        self._thread.join(_CLOSING_S)

    def _write_all(self) -> None:
        # Past the stream's buffer, whose lock would keep Python from exiting while a write is blocked.
        raw: Any = getattr(self._stream.buffer, "raw", self._stream.buffer)
        for text in iter(self._waiting.get, None):
            if self._prompt and self._prompt.print_above(text):
                continue
            data = text.encode(self._stream.encoding, errors="backslashreplace")
            with suppress(OSError):
                _write_whole(raw, data)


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
