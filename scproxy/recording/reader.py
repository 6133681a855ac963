"""Streams a recording, plain or gzipped: whole, cut short, or while it is being written."""

import codecs
import gzip
import io
import logging
import math
import os
import time
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from scproxy import progress
from scproxy.errors import DiskError, InputError
from scproxy.files.access import GZIP_MAGIC
from scproxy.protocol.lines import MAX_LINE_BYTES, is_blank, parse
from scproxy.recording.blocks import Block
from scproxy.recording.decoding import decode_events
from scproxy.recording.encoding import FORMAT_VERSION
from scproxy.recording.events import Ended, Event, Exchange, Noted, Outage
from scproxy.recording.header import Header, checked_header, plans_a_delay, start_time
from scproxy.recording.pairing import FEW_WAITING, MAX_WAITING, Pairing
from scproxy.recording.reply_times import uneven_connections

log = logging.getLogger(__name__)

# Room for a full line from the wire with every byte escaped, and for its changed copy.
_LONGEST_LINE = 8 * MAX_LINE_BYTES
_MAX_BLANK_LINES = 100_000
_TOO_MANY_BLANK_LINES = f"it has more than the limit of {_MAX_BLANK_LINES:,} empty lines in a row"
_BLOCK_BYTES = 128 * 1024
# How long a command in a growing file holds up the lines after it.
_PATIENCE_S = 1
# Whoever has just written a note is waiting to see it.
_PATIENCE_AFTER_NOTE_S = 0.1


class _FilePosition(NamedTuple):
    """Where a line begins in the unpacked file, and its number."""

    offset: int
    line: int


# For a file that was cut within its header.
_NO_EVENTS = _FilePosition(offset=0, line=0)


class Recording:
    """A recording on disk. Memory stays flat, and every pass stops where the first one did."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # This still names the file after a change of folder.
        self._absolute = path.absolute()
        # Why the file ends early, known after a full pass; None for a clean finish.
        self.damage: str | None = None
        # Where it has no end mark, the commands that are left without a reply. Known after a full pass.
        self.in_flight: list[Exchange] = []
        self._size = 0
        self.header, self._body = self._read_header()

    @property
    def is_derived(self) -> bool:
        """Made from another file, so replies may be absent."""
        return "source" in self.header

    @property
    def was_played(self) -> bool:
        """A target got its commands, as in `record` and `replay -o`, so each of them should have a reply."""
        return not self.is_derived or "agent" in self.header

    @property
    def started(self) -> float | None:
        """The Unix time of t = 0."""
        return start_time(self.header)

    @cached_property
    def origin(self) -> float | None:
        """When the client sent its first injection, which users know as time 0. None if there is none."""
        for block in self.blocks():
            if first := block.first_injection():
                return first.asked_t
        return None

    def blocks(self) -> Iterator[Block]:
        """The whole file, with each reply beside its command."""
        pairing = Pairing(
            limit=FEW_WAITING if self.is_derived else MAX_WAITING,
            ends_even=lambda conn: conn not in self._uneven_connections,
            may_hide_delays=plans_a_delay(self.header),
        )
        with self._naming_the_file():
            for offset, events in self.events_from(*self._body):
                pairing.feed(events, offset)
                yield from pairing.ready()
        self.in_flight = pairing.cut_off()
        yield from pairing.ready(give_up_before=math.inf)
        if not isinstance(pairing.latest, Ended):
            self._note_damage("has no end mark: it was cut short, or is still being written")

    def events_at(self, lines: Collection[int]) -> dict[int, Event]:
        """The events on these lines, with their replies. It reads no further than the last of them."""
        found: dict[int, Event] = {}
        if not lines:
            return found
        last_line = max(lines)
        for block in self.blocks():
            if block.events[0].line > last_line:
                break
            found |= {each.line: each for each in block.events if each.line in lines}
        return found

    def events_from(self, offset: int, line: int, block_bytes: int = _BLOCK_BYTES) -> Iterator[tuple[int, list[Event]]]:
        """Unpaired events from the line that begins at `offset`, a block at a time, each with its own offset."""
        blank_lines = 0
        with self._naming_the_file(), self._absolute.open("rb") as file:
            self._size = self._size or os.fstat(file.fileno()).st_size
            header, body = self._read_header()
            if header != self.header:
                raise self._changed()
            if body == _NO_EVENTS:
                return
            stream = _unpacked(file)
            stream.seek(offset)
            while data := self._read_lines(file, stream, offset, block_bytes):
                blank_lines = blank_lines + data.count(b"\n") if data.isspace() else 0
                if blank_lines > _MAX_BLANK_LINES:
                    raise InputError(_TOO_MANY_BLANK_LINES)
                if whole := self._whole_lines(data, line):
                    events = decode_events(whole, line)
                    yield offset, events
                    line += len(events)
                offset += len(data)
                progress.report("reading", file.tell(), self._size)

    def _whole_lines(self, data: bytes, first_line: int) -> bytes:
        """Its last line may be too long, or cut short."""
        if len(data) <= _LONGEST_LINE and data.endswith(b"\n"):
            return data
        before, newline, last = data.removesuffix(b"\n").rpartition(b"\n")
        earlier_lines = before + newline
        number = first_line + earlier_lines.count(b"\n")
        _check_length(last, f"line {number}")
        if data.endswith(b"\n") or _is_object(last):
            return earlier_lines + last + b"\n"
        if not is_blank(last):
            self._note_damage(f"is cut short in line {number}; the lines before it were read")
        return earlier_lines

    def _read_lines(self, file: io.BufferedReader, stream: io.BufferedIOBase, offset: int, size: int) -> bytes:
        """About `size` bytes, up to the end of a line."""
        data = b""
        try:
            # In steps, so that a cut in a gzip file costs nothing that came before it.
            while len(data) < size:
                more = stream.read1(size - len(data))
                if not more:
                    break
                data += more
            if not data.endswith(b"\n"):
                data += stream.readline(_LONGEST_LINE + 1)
        except EOFError:
            self._note_damage("is a gzip file that was cut short; the lines before the cut were read")
        if os.fstat(file.fileno()).st_size < self._size:
            raise self._changed()
        if isinstance(stream, gzip.GzipFile):
            return data
        return data[: max(self._size - offset, 0)]

    @cached_property
    def _uneven_connections(self) -> set[int]:
        events = (event for _, block in self.events_from(*self._body) for event in block)
        return uneven_connections(events, long_stretch=FEW_WAITING)

    def _read_header(self) -> tuple[Header, _FilePosition]:
        """Also where the line after it begins."""
        with self._naming_the_file(), self._absolute.open("rb") as file, suppress(EOFError):
            stream = _unpacked(file)
            for number in range(1, _MAX_BLANK_LINES):
                line = stream.readline(_LONGEST_LINE + 1)
                _check_length(line, f"line {number}")
                line = line.removeprefix(codecs.BOM_UTF8)
                if b"}\r{" in line:
                    raise InputError("its lines end in a carriage return alone; save it with LF or CRLF line endings")
                if not (line.endswith(b"\n") or _is_object(line)):
                    break
                if not is_blank(line):
                    return checked_header(parse(line)), _FilePosition(stream.tell(), number + 1)
            else:
                raise InputError(_TOO_MANY_BLANK_LINES)
        return {"scproxy": FORMAT_VERSION}, _NO_EVENTS

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except (OSError, zlib.error) as error:
            if self._size and isinstance(error, FileNotFoundError):
                raise self._changed() from None
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"cannot read it: {cause}").about(self.path) from None
        except InputError as error:
            raise error.about(self.path) from None

    def _changed(self) -> DiskError:
        return DiskError(f"{self.path} has been replaced, cut or removed since it was opened")

    def _note_damage(self, damage: str) -> None:
        if self.damage is None:
            self.damage = damage
            log.warning("%s %s", self.path, damage)


class Follower:
    """Pairs the lines of a recording that is being written, as it is given them."""

    def __init__(self) -> None:
        # As `Recording.origin`, once there has been an injection.
        self.origin: float | None = None
        self.ended = False
        self._pairing = Pairing(limit=FEW_WAITING)
        self._next_line = 2
        self._latest_at = time.monotonic()
        self._is_target_out = False
        self._noted_t = -math.inf

    def feed(self, data: bytes) -> list[Block]:
        """`data` goes on from the line after the header, and may be empty. Returns the blocks that are ready."""
        if data:
            events = decode_events(data, self._next_line)
            self._pairing.feed(events)
            self._next_line += len(events)
            self._latest_at = time.monotonic()
            self.ended = isinstance(self._pairing.latest, Ended)
            self._notice(events)
        now = self._pairing.latest.t + time.monotonic() - self._latest_at
        blocks = list(self._pairing.ready(give_up_before=self._give_up_before(now)))
        for block in blocks:
            first = block.first_injection() if self.origin is None else None
            if first:
                self.origin = first.asked_t
        return blocks

    def finish(self) -> list[Block]:
        self.ended = True
        return self.feed(b"")

    def _notice(self, events: list[Event]) -> None:
        for event in events:
            if type(event) is Outage:
                self._is_target_out = event.state != "back"
            elif type(event) is Noted:
                self._noted_t = event.t

    def _give_up_before(self, now: float) -> float:
        if self.ended or self._is_target_out:
            return math.inf
        if now < self._noted_t + _PATIENCE_S:
            return now - _PATIENCE_AFTER_NOTE_S
        return now - _PATIENCE_S


def tail(path: Path) -> Iterator[bytes]:
    """Whole lines after the header of a growing file, without end. Empty while there are no new ones."""
    with path.open("rb") as file:
        stream = _unpacked(file)
        unfinished = b""
        is_past_header = False
        while True:
            data, newline, unfinished = (unfinished + stream.read1(_BLOCK_BYTES)).rpartition(b"\n")
            _check_length(unfinished, f"the last line of {path}")
            lines = data + newline
            if is_past_header:
                yield lines
            else:
                is_past_header = not is_blank(lines)
                yield lines.lstrip().partition(b"\n")[2]


def _unpacked(file: io.BufferedReader) -> io.BufferedIOBase:
    return gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == GZIP_MAGIC else file


def _is_object(line: bytes) -> bool:
    """A line that lacks its newline is whole all the same if it is a JSON object."""
    return type(parse(line)) is dict


def _check_length(line: bytes, which: str) -> None:
    if len(line) > _LONGEST_LINE:
        raise InputError(f"{which} is longer than the limit of {_LONGEST_LINE:,} bytes")
