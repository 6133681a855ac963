"""Measures a terminal, and breaks lines between words so that they fit it."""

import os
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import TextIO

from scproxy.cli.console import Line, Styled
from scproxy.text import printable

# Below this, lines are left to the terminal to wrap.
_NARROWEST = 50
_WIDE_KINDS = ("W", "F")


def columns_of(stream: TextIO) -> int | None:
    """None unless it is a terminal. The last column stays free, since some terminals wrap as soon as it is filled."""
    with suppress(OSError, ValueError):
        columns = os.get_terminal_size(stream.fileno()).columns
        if columns >= _NARROWEST:
            return columns - 1
    return None


def wrapped(line: Line, *, columns: int | None, indent: int = 0) -> list[Line]:
    """Keeps the colours. An outcome or a remark that does not fit begins a new line.

    A word that fits in no line, such as a long path, is left whole so that it can be copied.
    """
    pieces = [line] if isinstance(line, str) else list(line)
    if columns is None or width_of(pieces) <= columns:
        return [pieces]

    lines: list[list[str | Styled]] = [[]]
    for piece in pieces:
        text = _text(piece)
        stands_apart = text.startswith("  ") and lines[-1]
        if stands_apart and width_of([*lines[-1], text]) > columns:
            lines.append([" " * indent])
            text = text.lstrip()
        for word in re.findall(r" *[^ ]+| +$", text):
            fits_here = width_of([*lines[-1], word]) <= columns
            fits_below = indent + width_of([word.lstrip()]) <= columns
            if fits_below and not fits_here:
                lines.append([" " * indent])
                word = word.lstrip()
            lines[-1].append(Styled(word, piece.colour) if isinstance(piece, Styled) else word)
    return list(lines)


def width_of(pieces: Iterable[str | Styled]) -> int:
    """In columns, of which a Chinese character or an emoji takes two."""
    text = "".join(map(_text, pieces))
    if text.isascii():
        return len(text)
    return len(text) + sum(unicodedata.east_asian_width(character) in _WIDE_KINDS for character in text)


def _text(piece: str | Styled) -> str:
    return printable(piece.text if isinstance(piece, Styled) else piece)
