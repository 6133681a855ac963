"""Runs a command in a real pseudo-terminal, and shows what a user would see there."""

import os
import re
import subprocess
import threading
from contextlib import contextmanager, suppress

import pyte

from tests.support import PATIENCE_S, wait_until

COLUMNS = 80
ROWS = 24
ENTER = "\r"
TAB = "\t"
UP = "\x1b[A"
CTRL_C = "\x03"
CTRL_Z = "\x1a"


class Terminal:
    def __init__(self, command):
        import pty
        import termios

        self._keyboard, self._device = pty.openpty()
        termios.tcsetwinsize(self._device, (ROWS, COLUMNS))
        self.first_mode = self.mode()
        self.screen = pyte.HistoryScreen(COLUMNS, ROWS, history=10_000)
        self.is_reading = threading.Event()
        self.is_reading.set()
        self._lock = threading.Lock()

        environment = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            [str(word) for word in command],
            preexec_fn=lambda: os.login_tty(self._device),
            env=environment | {"TERM": "xterm"},
        )
        self._drawing = threading.Thread(target=self._draw, daemon=True)
        self._drawing.start()

    def _draw(self):
        stream = pyte.ByteStream(self.screen)
        with suppress(OSError):
            while self.is_reading.wait():
                data = os.read(self._keyboard, 65_536)
                if not data:
                    return
                with self._lock:
                    stream.feed(data)

    def mode(self):
        import termios

        return termios.tcgetattr(self._keyboard)

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def lines(self):
        """Those that have scrolled away too, down to the last that is not empty."""
        with self._lock:
            gone = ["".join(row[column].data for column in range(COLUMNS)) for row in self.screen.history.top]
            rows = [*gone, *self.screen.display]
        return "\n".join(row.rstrip() for row in rows).rstrip().split("\n")

    def expect(self, pattern):
        try:
            return wait_until(lambda: re.search(pattern, "\n".join(self.lines()), re.MULTILINE))
        except AssertionError:
            raise AssertionError("\n".join([f"no {pattern} in:", *self.lines()])) from None

    def port(self):
        return int(self.expect(r"listening on \S+:(\d+)")[1])

    def expect_prompt(self, typed=""):
        self.expect(r"^" + re.escape(f"> {typed}".rstrip()) + r"\Z")

    def wait(self):
        return self.process.wait(PATIENCE_S)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._device)
        self.is_reading.set()
        self._drawing.join(PATIENCE_S)  # Or it would go on to read whatever is opened next under the same number.
        os.close(self._keyboard)


@contextmanager
def in_terminal(*command):
    terminal = Terminal(command)
    try:
        yield terminal
    finally:
        terminal.close()
