"""Finds the changes between a recording and its faulted copy, and writes the run with any choice of them. No I/O."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import orjson

from scproxy.hunting.changes import Change, ChangedStretch, ChangeKind, place_of
from scproxy.outputs.recording_file import restamped
from scproxy.protocol.fields import LOCATION, Message
from scproxy.protocol.injections import typed
from scproxy.protocol.lines import join, parse
from scproxy.recording.encoding import encode_event


class _RecordedLine(NamedTuple):
    t: float
    text: bytes
    is_command: bool
    # The rest is for a fix or a reading alone: its channel, and the command before faults and after them.
    channel: str | None = None
    original: Message | None = None
    sent: Message | None = None


class _LinePair(NamedTuple):
    # None where a fault added a command.
    clean: _RecordedLine | None
    # None where the faults changed nothing.
    faulted: _RecordedLine | None = None
    # The number of that change.
    change: int | None = None


class FaultedRun:
    """Made from two recordings that hold the same commands in the same order, one without faults and one with them."""

    def __init__(self, clean: bytes, faulted: bytes) -> None:
        _, *clean_lines = clean.splitlines()
        self._header, *faulted_lines = faulted.splitlines()
        self.changes: list[Change] = []
        self._pairs: list[_LinePair] = []

        true_place = None
        for pair in _paired(map(_read, clean_lines), map(_read, faulted_lines)):
            if pair.clean and pair.clean.channel == LOCATION:
                true_place = place_of(pair.clean.sent)
            if pair.faulted:
                due = (pair.clean or pair.faulted).t
                self._pairs.append(pair._replace(change=len(self.changes)))
                self.changes.append(_change(pair.faulted, due=due, true_place=true_place))
            else:
                self._pairs.append(pair)

    @property
    def all_changes(self) -> tuple[int, ...]:
        return tuple(range(len(self.changes)))

    def stretches(self, kept: Iterable[int]) -> dict[int, ChangedStretch]:
        """By the number of the change that begins each."""
        wanted = set(kept)
        stretches: dict[int, ChangedStretch] = {}
        ongoing: dict[str | None, ChangedStretch] = {}
        for pair in self._pairs:
            if pair.change is not None and pair.change in wanted:
                change = self.changes[pair.change]
                if change.channel not in ongoing:
                    ongoing[change.channel] = ChangedStretch([])
                    stretches[pair.change] = ongoing[change.channel]
                ongoing[change.channel].changes.append(change)
            elif pair.clean:
                ongoing.pop(pair.clean.channel, None)
        return stretches

    def recording(self, kept: Sequence[int]) -> bytes:
        """The run with only these changes. A note marks each stretch of them, so that its page lists them."""
        wanted = set(kept)
        stretches = self.stretches(kept)
        lines = [self._header]
        t = -math.inf
        for pair in self._pairs:
            line = pair.faulted if pair.change in wanted else pair.clean
            if line is None:
                continue
            t = max(t, line.t)  # A connection keeps its order, so a delay holds up what follows.
            if pair.change in stretches:
                note = encode_event(t, "note", text=f"hunt: {stretches[pair.change]}")
                lines.append(note.rstrip())
            lines.append(line.text if line.t == t else restamped(line.text, t))
        return join(lines)


def _read(text: bytes) -> _RecordedLine:
    event = orjson.loads(text)
    message = parse(event["text"].encode()) if event["kind"] == "command" and "text" in event else event.get("msg")
    channel = typed(message).channel
    if "by" in event and event.get("sent", message) is None:  # It only marks time 0.
        return _RecordedLine(event["t"], text, is_command=False)
    if not channel:
        return _RecordedLine(event["t"], text, is_command=event["kind"] == "command")
    return _RecordedLine(
        event["t"],
        text,
        is_command=True,
        channel=channel,
        original=None if "by" in event else message,
        sent=event.get("sent", message),
    )


def _paired(clean_lines: Iterator[_RecordedLine], faulted_lines: Iterator[_RecordedLine]) -> Iterator[_LinePair]:
    """Each line without faults, beside the command that takes its place. An added command stands alone."""
    for faulted in faulted_lines:
        if not faulted.is_command:
            continue
        if faulted.channel and not faulted.original:
            yield _LinePair(clean=None, faulted=faulted)
            continue

        clean = next(clean_lines)
        while not clean.is_command:
            yield _LinePair(clean)
            clean = next(clean_lines)
        is_changed = faulted.channel and (faulted.t != clean.t or faulted.sent != clean.sent)
        yield _LinePair(clean, faulted if is_changed else None)

    for clean in clean_lines:
        yield _LinePair(clean)


def _change(line: _RecordedLine, *, due: float, true_place: tuple[float, float] | None) -> Change:
    assert line.channel
    return Change(
        t=due,
        channel=line.channel,
        kind=_kind_of_change(line),
        original=line.original,
        sent=line.sent,
        place=true_place,
    )


def _kind_of_change(line: _RecordedLine) -> ChangeKind:
    if not line.original:
        return "added"
    if not line.sent:
        return "dropped"
    return "delayed" if line.sent == line.original else "changed"
