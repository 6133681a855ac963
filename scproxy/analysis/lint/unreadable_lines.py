"""Names the one mistake behind a line that is not JSON, so that it does not surface as several."""

import codecs
import json
import re
from typing import NamedTuple

import orjson

from scproxy.analysis.lint.findings import Diagnosis
from scproxy.protocol.lines import MAX_DEPTH, UNREADABLE, parse
from scproxy.text import shorten

# A number with a comma for its point: as the value of a key, or among a sensor's values.
_COMMA_NUMBER = re.compile(rb"(?<=[:\[,\s])(-?\d{1,20}),(\d{1,20}(?:[eE][-+]?\d{1,3})?)(?=\s{0,9}[,}\]])")
_REPLACEMENT_CHARACTER = "\ufffd"


class _LenientReading(NamedTuple):
    """What Python's own parser makes of a line. It takes NaN, and stops after the first value."""

    # Such as NaN and Infinity.
    constants: list[str]
    # What follows the first value, or None if not even that is whole.
    rest: str | None


def diagnose_unreadable(line: bytes) -> Diagnosis:
    if line.startswith(codecs.BOM_UTF8):
        return Diagnosis("bom", "the line starts with a UTF-8 byte order mark (BOM)")

    text = line.decode(errors="replace").strip()
    has_bad_bytes = _REPLACEMENT_CHARACTER in text and _REPLACEMENT_CHARACTER.encode() not in line
    if has_bad_bytes or "\0" in text:
        return Diagnosis("encoding", f"the line is not UTF-8 text: {shorten(text, width=40)}")

    example = shorten(text, width=100)
    reading = _read_leniently(text)
    if reading.constants:
        return Diagnosis("nan", f"{reading.constants[0]} is not valid JSON: {example}")
    if number := _number_with_decimal_comma(line):
        return Diagnosis("decimal-comma", f"{number} has a decimal comma: {example}")
    if reading.rest and reading.rest.lstrip(" ,\r").startswith("{"):
        return Diagnosis("multiple-objects", f"two JSON objects share a line: {example}")
    if reading.rest is None and text.startswith(("{", "[")) and text.endswith(("{", "[", ",")):
        return Diagnosis("pretty-printed", "the JSON is indented over several lines, and each is read as a command")
    return Diagnosis("invalid-json", f"the line is not valid JSON ({_why_invalid(line, text)}): {example}")


def _read_leniently(text: str) -> _LenientReading:
    constants: list[str] = []
    try:
        _, end = json.JSONDecoder(parse_constant=constants.append).raw_decode(text)
    except (ValueError, RecursionError):
        return _LenientReading(constants, rest=None)
    return _LenientReading(constants, rest=text[end:])


def _number_with_decimal_comma(line: bytes) -> str | None:
    """The first such number, if the line would be valid with points."""
    number = _COMMA_NUMBER.search(line)
    if number is None:
        return None
    with_points = _COMMA_NUMBER.sub(rb"\1.\2", line)
    return None if parse(with_points) is UNREADABLE else number[0].decode()


def _why_invalid(line: bytes, text: str) -> str:
    if text.startswith("{'"):
        return "it has single quotes, like a printed Python dict"
    if text.endswith(("HTTP/1.1", "HTTP/1.0")):
        return "it is an HTTP request, and the agent speaks plain TCP"
    try:
        orjson.loads(line)
    except orjson.JSONDecodeError as error:
        return f"{error.msg} at column {error.colno}"
    return f"it is nested deeper than {MAX_DEPTH} levels"
