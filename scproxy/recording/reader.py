"""Streams a recording, plain or gzipped, whole or cut short."""

import codecs
import gzip
import io
import logging
import re
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from scproxy.errors import InputError
from scproxy.protocol.lines import MAX_LINE_BYTES, Framer, is_blank, is_refusal, nests_deeper, parse
from scproxy.recording.events import (
    COMMAND,
    FORMAT_VERSION,
    KINDS,
    RESPONSE,
    Event,
    expects_reply,
    message_of,
    unembedded_bytes,
)
from scproxy.recording.pairing import Pairing

log = logging.getLogger(__name__)

# Room for a full line from the wire with every byte escaped, and for its changed copy.
MAX_STORED_LINE_BYTES = 8 * MAX_LINE_BYTES
MAX_T = 1e10
_MIN_T = -MAX_T
# What orjson can write again, with room for a wrapper.
_MAX_STORED_DEPTH = 250
_MAX_BLANK_LINES = 100_000
_BLOCK_BYTES = 256 * 1024
_FOLLOW_POLL_S = 0.1
GZIP_MAGIC = b"\x1f\x8b"
_REFUSAL = re.compile(rb'ok\\?"\s*:\s*false')
_PLAIN_ACK = b'"kind":"response","msg":{"ok":true}}'

# A line's number in the file, its event, and its bytes as stored.
Entry = tuple[int, Event, bytes]
SKIMMED: Event = {"kind": RESPONSE}


def parse_entries(lines: list[bytes], first_number: int, name: str, *, skim: bool = False) -> Iterator[Entry]:
    """The events on stored lines, without blank lines and unknown kinds.

    `skim` gives SKIMMED for most plain `{"ok":true}` replies, which are half of a recording, unparsed.
    """
    loads, last, shallow = orjson.loads, lines[-1] if lines else None, 2 * _MAX_STORED_DEPTH
    for number, line in enumerate(lines, first_number):
        if skim and line.endswith(_PLAIN_ACK) and line is not last:
            yield number, SKIMMED, line
            continue
        try:
            event = loads(line)
            usual = (
                event["kind"] in (COMMAND, RESPONSE)
                and "msg" in event
                and type(event["conn"]) is int
                and _MIN_T < event["t"] < MAX_T
                and len(line) <= shallow
            )
        except (ValueError, LookupError, TypeError):
            usual = False
        if usual or (event := _check_unusual(line, f"{name}: line {number}")):
            yield number, event, line


def _check_unusual(line: bytes, where: str) -> Event | None:
    if is_blank(line):
        return None
    try:
        event = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        raise InputError(f"{where} is not JSON ({error.msg}); mend or delete that line") from None
    if type(event) is not dict:
        raise InputError(f"{where} is not a JSON object; mend or delete that line")
    if nests_deeper(_MAX_STORED_DEPTH, line, event):
        raise InputError(f"{where} is nested deeper than the limit of {_MAX_STORED_DEPTH}")
    if "scproxy" in event and "kind" not in event:
        raise InputError(f"{where} is a second header; keep each recording in a file of its own")
    if type(event.get("kind")) is not str or event["kind"] not in KINDS:
        return None
    if type(event.get("t")) not in (int, float) or not _MIN_T < event["t"] < MAX_T:
        raise InputError(f'{where} needs a time in seconds as "t"')
    if type(event.setdefault("conn", 0)) is not int:
        raise InputError(f'{where} needs a whole number as "conn"')
    if event["kind"] in (COMMAND, RESPONSE) and "msg" not in event:
        try:
            unembedded_bytes(event)
        except (KeyError, TypeError, ValueError):
            raise InputError(f'{where} needs "msg", "text" or valid "base64"') from None
    return event


class Recording:
    """A recording on disk. Every pass reads the file anew, so memory stays flat."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # Why the file ends early, known after a full pass; None for a clean finish.
        self.damage: str | None = None
        self.header = self._read_header()

    @property
    def is_derived(self) -> bool:
        """Made from another file, so replies may be absent."""
        return "source" in self.header

    @property
    def started(self) -> float | None:
        """The Unix time of t = 0."""
        with suppress(KeyError, TypeError, ValueError, OverflowError, OSError):
            started = datetime.fromisoformat(self.header["started"]).timestamp()
            return started if 0 <= started < MAX_T else None
        return None

    def entries(self, *, skim: bool = False) -> Iterator[Entry]:
        """Every event in file order."""
        return chain.from_iterable(self.batches(skim=skim))

    def batches(self, *, follow: bool = False, skim: bool = False) -> Iterator[Iterator[Entry]]:
        """The events, a block at a time. `follow` waits for the end mark, yielding empty blocks meanwhile."""
        number, ended = 1, False
        for lines in self._blocks(follow):
            skipped = max(0, self._header_line + 1 - number)
            yield parse_entries(lines[skipped:], number + skipped, str(self.path), skim=skim)
            number += len(lines)
            if (last := next((line for line in reversed(lines) if not is_blank(line)), None)) is not None:
                ended = type(event := parse(last)) is dict and event.get("kind") == "end"
            if follow and ended:
                return
        if not ended:
            self._note_damage("has no end mark: it was cut short, or is still being written")

    @cached_property
    def refused(self) -> frozenset[int]:
        """Line numbers of the commands that the agent refused."""
        return self._outcomes[0] if self._may_hold_refusals() else frozenset()

    @property
    def unfinished(self) -> frozenset[int]:
        """Line numbers of the commands that never got their newline, nor a reply."""
        return self._outcomes[1]

    @cached_property
    def _outcomes(self) -> tuple[frozenset[int], frozenset[int]]:
        refused, unfinished, pairing = set(), set(), Pairing[int]()
        for number, event, _ in self.entries():
            kind = event["kind"]
            if kind == COMMAND and expects_reply(event):
                pairing.ask(event["conn"], number)
                if event.get("eol") == "":
                    unfinished.add(number)
            elif kind == RESPONSE and expects_reply(event) and (asked := pairing.answer(event["conn"])):
                unfinished.discard(asked)
                if is_refusal(message_of(event)) and "by" not in event:
                    refused.add(asked)
            elif kind == "close":
                pairing.close(event["conn"])
        return frozenset(refused), frozenset(unfinished)

    def _may_hold_refusals(self) -> bool:
        # Most recordings hold none, and a byte search proves that far sooner than pairing does.
        tail = b""
        for chunk in self._chunks(follow=False):
            if (b"f" in chunk or b"f" in tail) and _REFUSAL.search(tail + chunk):
                return True
            tail = (tail + chunk[-64:])[-64:]
        return False

    def _read_header(self) -> dict[str, Any]:
        lines = enumerate(chain.from_iterable(self._blocks(follow=False)), 1)
        self._header_line, first = next(((n, line) for n, line in lines if not is_blank(line)), (1, None))
        if first is None:
            return {"scproxy": FORMAT_VERSION}
        header = parse(first.removeprefix(codecs.BOM_UTF8))
        if type(header) is not dict or type(header.get("scproxy")) is not int:
            expected = '{"scproxy":1,...}'
            raise InputError(f"{self.path} is not a recording: its first line is not {expected} in UTF-8")
        if header["scproxy"] > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has recording format version {header['scproxy']}, and this scproxy reads up "
                f"to version {FORMAT_VERSION}; upgrade scproxy"
            )
        return header

    def _blocks(self, follow: bool) -> Iterator[list[bytes]]:
        framer, whole, blank = Framer(MAX_STORED_LINE_BYTES), 0, 0
        for chunk in self._chunks(follow):
            blank = blank + chunk.count(b"\n") if chunk.isspace() else 0
            if blank > _MAX_BLANK_LINES:
                raise InputError(f"{self.path} has more than the limit of {_MAX_BLANK_LINES:,} empty lines in a row")
            lines = framer.feed(chunk)
            whole += len(lines)
            yield lines
            if framer.overflowed:
                limit = f"the limit of {MAX_STORED_LINE_BYTES:,} bytes"
                raise InputError(f"{self.path}: line {whole + 1} is longer than {limit}")
        last = bytes(framer.partial)
        if type(parse(last.removeprefix(codecs.BOM_UTF8))) is dict:
            yield [last]
        elif not is_blank(last):
            self._note_damage(f"is cut short in line {whole + 1}; the lines before it were read")

    def _chunks(self, follow: bool) -> Iterator[bytes]:
        try:
            with self.path.open("rb") as file:
                stream: io.BufferedIOBase = file
                if file.peek(2)[:2] == GZIP_MAGIC:
                    stream, follow = gzip.GzipFile(fileobj=file), False
                while (chunk := stream.read1(_BLOCK_BYTES)) or follow:
                    if not chunk:
                        time.sleep(_FOLLOW_POLL_S)
                    yield chunk
        except EOFError:
            self._note_damage("is a gzip file that was cut short; the lines before the cut were read")
        except (OSError, zlib.error) as error:
            raise InputError(f"cannot read {self.path}: {getattr(error, 'strerror', error)}") from None

    def _note_damage(self, damage: str) -> None:
        if self.damage is None:
            self.damage = damage
            log.warning("%s %s", self.path, damage)
