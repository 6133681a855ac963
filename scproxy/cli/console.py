"""Printing. Results go to standard output and everything else to standard error.

Every line passes through `printable`, so text from the wire or a file cannot act on the terminal.
"""

import errno
import io
import json
import logging
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import click
import orjson

from scproxy.cli import windows
from scproxy.errors import DiskError
from scproxy.text import printable

# A closed terminal; and on Windows, a closed pipe.
_CLOSED = (errno.EIO, errno.EINVAL) if sys.platform == "win32" else (errno.EIO,)


class Styled(NamedTuple):
    """Text with a colour, which shows only on a terminal. "dim" and "bold" count as colours."""

    text: str
    colour: str


# One line of output: plain text, or pieces that are joined as they are.
Line = str | Iterable[str | Styled]


def render(line: Line, stream: TextIO) -> str:
    if isinstance(line, str):
        return printable(line)
    if _is_coloured(stream):
        return "".join(map(_painted, line))
    texts = [piece if isinstance(piece, str) else piece.text for piece in line]
    return printable("".join(texts))


def is_terminal(stream: TextIO) -> bool:
    if sys.platform == "win32":
        return stream.isatty() and windows.is_console(stream)
    return stream.isatty()


@cache
def _is_coloured(stream: TextIO) -> bool:
    return is_terminal(stream) and not os.environ.get("NO_COLOR")


def _painted(piece: str | Styled) -> str:
    if isinstance(piece, str):
        return printable(piece)
    text = printable(piece.text)
    if piece.colour == "dim":
        return click.style(text, dim=True)
    if piece.colour == "bold":
        return click.style(text, bold=True)
    return click.style(text, fg=piece.colour)


def result(line: Line = "", *, flush: bool = False) -> None:
    write_result(render(line, sys.stdout) + "\n", flush=flush)


def result_table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        result(indent + "  ".join(cells).rstrip())


def result_json(value: Any) -> None:
    write_result(json_text(value, option=orjson.OPT_INDENT_2) + "\n")


def json_text(value: Any, option: int = 0) -> str:
    """What could act on a terminal is escaped; JSON itself only escapes the lowest control characters."""
    text = orjson.dumps(value, default=lambda path: printable(str(path)), option=option).decode()
    if text.isascii() and "\x7f" not in text:
        return text
    return re.sub("[^\x00-\x7e]", _json_escape, text)


def _json_escape(character: re.Match[str]) -> str:
    return json.dumps(character[0]).strip('"')


def write_result(text: str, *, flush: bool = False) -> bool:
    """Text that is already safe to print. False if the reader has just gone, as `head` does, which is no failure."""
    try:
        if text:  # Even an empty write waits for a terminal that takes no output.
            sys.stdout.write(text)
        if flush:
            sys.stdout.flush()
    except OSError as failure:
        _discard_from_now_on(sys.stdout)
        if isinstance(failure, BrokenPipeError) or failure.errno in _CLOSED:
            return False
        raise DiskError(f"cannot write to standard output: {failure.strerror}") from None
    return True


def say(line: Line) -> None:
    """A message on standard error. A closed terminal is not worth failing for."""
    try:
        sys.stderr.write(render(line, sys.stderr) + "\n")
    except OSError:
        _discard_from_now_on(sys.stderr)


def _discard_from_now_on(stream: TextIO) -> None:
    """Otherwise Python reports the same failure again as it exits."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, stream.fileno())


def error(message: str) -> None:
    """A line that begins with two spaces is a detail. Any other line break is foreign text, and is spelled out."""
    first, *rest = message.split("\n  ")
    say([Styled("error: ", "red"), first])
    for line in rest:
        say("  " + line)


class LogHandler(logging.Handler):
    def __init__(self, show: Callable[[Line], None]) -> None:
        super().__init__()
        self._show = show

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno >= logging.WARNING:
            self._show([Styled("warning: ", "yellow"), message])
        else:
            self._show(message)


def set_up() -> None:
    # Python gives None for a stream that was closed before it started.
    sys.stdout = sys.stdout or Path(os.devnull).open("w")  # noqa: SIM115
    sys.stderr = sys.stderr or Path(os.devnull).open("w")  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(write_through=False, line_buffering=sys.stdout.isatty())

    logger = logging.getLogger("scproxy")
    logger.handlers = [LogHandler(say)]
    logger.setLevel(logging.INFO)
