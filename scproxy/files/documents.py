"""Parses JSON and YAML that people write, with errors that name the line.

Parsed JSON can take 40 times the room of its text, so a scenario's long timeline is left as text,
in batches, for its reader to parse one at a time.
"""

import codecs
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from scproxy.errors import InputError, InvalidDocumentError
from scproxy.files.access import YAML_SUFFIXES, read_bytes
from scproxy.text import shorten

MAX_KEYFRAMES = 15_000_000
# A file up to this size can be parsed at once, whatever it holds.
MAX_WHOLE_BYTES = 64 * 1024**2
# In a larger one, the limit for one keyframe, and for all that lies outside the timeline.
MAX_PIECE_BYTES = 8 * 1024**2
MAX_YAML_BYTES = 256 * 1024
_BATCH_BYTES = 64 * 1024


@dataclass
class UnparsedList:
    """A long JSON list, as the texts of short ones."""

    length: int
    batches: list[bytes]

    def __len__(self) -> int:
        return self.length


class _Outline(msgspec.Struct):
    """Finds the text of a document's timeline without parsing it."""

    timeline: msgspec.Raw = msgspec.Raw()


def read_document(path: Path) -> Any:
    """JSON or YAML, as its extension says, or else its first character."""
    suffix = path.suffix.lower()
    name = str(path)
    data = _as_utf8(read_bytes(path), name)
    if suffix == ".json" or (suffix not in YAML_SUFFIXES and data.lstrip().startswith(b"{")):
        return parse_json(data, name)
    from scproxy.files.yaml_reading import parse_yaml

    _check_size(len(data), MAX_YAML_BYTES, name)
    return parse_yaml(data.decode(), name)


def is_plan(document: Any) -> bool:
    if not isinstance(document, dict) or "baseline" in document:
        return False
    return any(str(key).lower() == "scenarios" for key in document)


def parse_json(data: bytes, name: str) -> Any:
    """The document. If most of it is a long `timeline`, that is an `UnparsedList`."""
    data = _as_utf8(data, name)
    try:
        timeline = memoryview(msgspec.json.decode(data, type=_Outline).timeline)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        if len(data) > MAX_WHOLE_BYTES:
            raise InvalidDocumentError(name, [f"not valid JSON: {error}"]) from None
        return parse_piece(data, name)

    outside_bytes = len(data) - len(timeline)
    piece_limit = MAX_PIECE_BYTES if len(data) > MAX_WHOLE_BYTES else len(data)
    _check_size(outside_bytes, piece_limit, f"{name}: what lies outside the timeline")
    if len(timeline) <= max(outside_bytes, _BATCH_BYTES):
        return parse_piece(data, name)
    if timeline[0] != ord("["):
        raise InvalidDocumentError(name, ["timeline: must be a list"])
    if data.count(b'"at_s"') > MAX_KEYFRAMES:
        raise InputError(f"{name} has more than the limit of {MAX_KEYFRAMES:,} keyframes")
    start = data.find(timeline)
    without_timeline = data[:start] + b"[]" + data[start + len(timeline) :]
    document = parse_piece(without_timeline, name)
    document["timeline"] = _in_batches(timeline, piece_limit, name)
    return document


def parse_piece(data: bytes, name: str) -> Any:
    # The standard parser lets NaN through, so that validation can say where it stands.
    try:
        return json.loads(data, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        problem = f"line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}"
    except RecursionError:
        problem = "is nested too deep"
    except ValueError as error:
        problem = str(error)
    raise InvalidDocumentError(name, [problem])


def _as_utf8(data: bytes, name: str) -> bytes:
    encoding = json.detect_encoding(data)
    if encoding == "utf-8" and data.isascii():
        return data
    # In pieces, because one emoji would make the whole text take four bytes a character.
    pieces = (data[start : start + _BATCH_BYTES] for start in range(0, len(data), _BATCH_BYTES))
    done: list[bytes] = []
    try:
        for text in codecs.iterdecode(pieces, encoding):
            done.append(text.encode())
    except UnicodeDecodeError as error:
        done.append(error.object[: error.start])
        line = 1 + sum(piece.count(b"\n") for piece in done)
        raise InputError(f"{name}: line {line} is not Unicode text; save the file as UTF-8") from None
    return b"".join(done)


def _in_batches(text: memoryview, piece_limit: int, name: str) -> UnparsedList:
    items = msgspec.json.decode(text, type=list[msgspec.Raw])
    batches = []
    first = 0
    size = 0
    for index, length in enumerate(map(len, items)):
        size += length
        if size >= _BATCH_BYTES or index + 1 == len(items):
            _check_size(length, piece_limit, f"{name}: timeline[{index}]")
            batches.append(msgspec.json.encode(items[first : index + 1]))
            first = index + 1
            size = 0
    return UnparsedList(len(items), batches)


def _check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise InputError(f"{what} is larger than the limit of {limit:,} bytes")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
        where = f"the keyframe at {shorten(str(mapping['at_s']))} s" if "at_s" in mapping else "one object"
        raise ValueError(f"the key '{shorten(repeated)}' appears twice in {where}; keep one")
    return mapping
