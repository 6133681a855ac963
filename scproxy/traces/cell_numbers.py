"""Reads cells of text as numbers, in all the ways that people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple
from unicodedata import normalize

import msgspec
import numpy as np

from scproxy.timeline.samples import Bools, Floats

BLANKS = frozenset({"", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none", "nil"})
SAMPLE_CELLS = 50
# An odd cell slows down only the block that it is in.
_BLOCK_CELLS = 2048
_UNREADABLE = math.inf
# Typeset minus signs become plain, and the spaces and apostrophes that group digits go.
_TIDY = str.maketrans({"−": "-", "\u2013": "-", "\xa0": None, "\u202f": None, " ": None, "'": None, "\u2019": None})
# For each decimal mark, the mark that groups thousands, and a number that is grouped so.
_THOUSANDS_MARK = {".": ",", ",": "."}
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?"),
}
# As in `(12.5)` and `12.5-`.
_ACCOUNTANTS_MINUS = re.compile(r"^(?:\(([\d.,]+)\)|([\d.,]+)-)$")
_LAST_MARK = re.compile(r"\d([.,])\d+(?:[eE][-+]?\d+)?\D{0,3}$")
_LONGEST_NUMBER = 60
_PART = r"\d+(?:[.,]\d+)?"
_ANGLE = re.compile(
    rf"""(?P<before>[NSEW+-]?) \s* (?P<degrees>{_PART})
    (?: [°\ufffd:\s]+ (?P<minutes>{_PART}) (?: ['\u2032\u2019:\s]+ (?P<seconds>{_PART}) )? )?
    [^\w-]* (?P<after>[NSEW]?)""",
    re.VERBOSE,
)


class CellNumbers(NamedTuple):
    # NaN where a cell has no number.
    values: Floats
    # Which cells held something else.
    unreadable: Bools


def first_filled(cells: Iterable[str]) -> list[str]:
    """The first few cells that hold something."""
    filled = (cell for cell in map(str.strip, cells) if cell.lower() not in BLANKS)
    return list(islice(filled, SAMPLE_CELLS))


def decimal_mark(cells: Iterable[str]) -> str:
    """Whichever of point and comma most of the cells end on."""
    endings = (_LAST_MARK.search(cell[-_LONGEST_NUMBER:].strip()) for cell in cells)
    marks = [ending[1] for ending in endings if ending]
    return "," if marks.count(",") > marks.count(".") else "."


def numbers(cells: Sequence[str], mark: str = ".", *, angles: bool = False) -> CellNumbers:
    """`mark` is the decimal mark. With `angles`, a cell may have degrees, minutes, seconds and a side."""
    values = np.empty(len(cells))
    for first in range(0, len(cells), _BLOCK_CELLS):
        rows = slice(first, first + _BLOCK_CELLS)
        block = cells[rows]
        try:
            values[rows] = _plain_numbers(block, mark)
        except ValueError:
            spellings = {cell: _number(cell, mark, angles=angles) for cell in set(block)}
            values[rows] = [spellings[cell] for cell in block]
    unreadable = np.isinf(values)
    values[unreadable] = np.nan
    return CellNumbers(values, unreadable)


def _plain_numbers(cells: Sequence[str], mark: str) -> list[float]:
    """Raises ValueError unless Python reads every cell as its writer meant it."""
    text = "\0".join(cells)
    if "_" in text or (mark == "," and "." in text):
        raise ValueError
    if mark == ",":
        cells = text.replace(",", ".").split("\0")
    try:
        return msgspec.convert(cells, list[float], strict=False)
    except msgspec.ValidationError:  # It is several times faster, but knows only JSON's spellings.
        return [float(cell) if cell else math.nan for cell in cells]


def _number(cell: str, mark: str, *, angles: bool) -> float:
    text = normalize("NFKC", cell.replace("º", "°")).strip()
    if text.lower() in BLANKS:
        return math.nan
    if angles and not _is_plain_with_comma(text):
        angle = _ANGLE.fullmatch(text.upper())
        if angle:
            return _degrees(angle)
    text = _ACCOUNTANTS_MINUS.sub(r"-\1\2", text.translate(_TIDY))
    if not angles and _GROUPED[mark].fullmatch(text):
        text = text.replace(_THOUSANDS_MARK[mark], "")
    if "_" in text:  # Python would pass over it.
        return _UNREADABLE
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return _UNREADABLE


def _is_plain_with_comma(text: str) -> bool:
    return text.replace(",", "", 1).lstrip("-").isdecimal()


def _degrees(angle: re.Match[str]) -> float:
    parts = angle.group("degrees", "minutes", "seconds")
    degrees, minutes, seconds = (float((part or "0").replace(",", ".")) for part in parts)
    if minutes >= 60 or seconds >= 60:
        return _UNREADABLE
    size = degrees + minutes / 60 + seconds / 3600
    is_negative = angle["before"] in ("-", "S", "W") or angle["after"] in ("S", "W")
    return -size if is_negative else size
