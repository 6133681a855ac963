"""Writes a new recording from what the fault engine makes of a source. Memory stays flat."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np

from scproxy import progress
from scproxy.errors import InputError
from scproxy.faults.outcomes import Dropped, Held, Outcome, Send, fault_mark
from scproxy.faults.seeking import SeekableEngine
from scproxy.protocol.fields import CHANNELS
from scproxy.protocol.injections import DECODE_ERRORS
from scproxy.protocol.lines import join
from scproxy.protocol.stream import Command, Switch
from scproxy.recording.blocks import Block, ByChannel
from scproxy.recording.encoding import (
    BY_PROXY,
    COMMAND,
    OWN_CONNECTION,
    asked_at,
    encode_event,
    encode_line,
    wire_prefix,
)
from scproxy.recording.events import Ended, WireLine
from scproxy.recording.reader import Recording
from scproxy.recording.time_zero import encode_time_zero
from scproxy.sources.program import Program
from scproxy.sources.source import TimedEntry
from scproxy.text import printable, shorten
from scproxy.timeline.samples import MICROSECOND, to_microsecond

_CLIENT = 1
_LINES_PER_WRITE = 1000


class _Mark(NamedTuple):
    """A note, a jump or an entry of the app's log."""

    t: float
    # Its line, given its time in the new recording.
    encoded: Callable[[float], bytes]
    # The app logs in answer to a command, so at one time the command comes first.
    follows_commands: bool = False

    def is_before(self, command: Command) -> bool:
        return self.t < command.t if self.follows_commands else self.t <= command.t


class _LineTimes(msgspec.Struct):
    t: Any = None
    kind: Any = None
    asked_t: Any = None


_decode_times = msgspec.json.Decoder(_LineTimes).decode


class RecordingOutput:
    """Lines come out in time order. A command that is delayed holds back the lines that follow it."""

    def __init__(self, file: IO[bytes], engine: SeekableEngine, *, shift: float) -> None:
        """A time on the source's clock plus `shift` is a time in the new recording."""
        self._file = file
        self._engine = engine
        self._shift = shift
        self._lines: list[bytes] = []
        # Each held command, and after it the lines that wait for it.
        self._waiting: deque[list[bytes]] = deque()
        # When the last held command was released.
        self._not_before = -math.inf
        # In a copy, the latest time of the blocks that are done.
        self._latest = shift
        self.samples = 0

    def play(self, program: Program, app_log: Iterable[TimedEntry]) -> None:
        """Write the commands on one connection, without replies, and the marks among them."""
        marks = _marks_of(program, app_log)
        first_value = next(program.source.commands(program.start, program.end, CHANNELS), None)
        if first_value and first_value.t > program.start:
            self._lines.append(encode_time_zero(program.start + self._shift)[:-1])
        self._carry_out(self._engine.take_over(program.start))
        for command in program.commands(program.start, speed=1):
            while marks and marks[0].is_before(command):
                self._write_mark(marks.popleft())
            if len(self._lines) > _LINES_PER_WRITE:
                self._flush()
                progress.report("writing", command.t + self._shift, program.end + self._shift)
            is_injection = command.channel is not None
            if is_injection:
                self.samples += 1
            prefix = wire_prefix(command.t + self._shift, _CLIENT, COMMAND)
            self._feed(command, encode_line(prefix, command.line, is_json=is_injection)[:-1])
        for mark in marks:
            self._write_mark(mark)
        self._finish(program.end)

    def copy(self, recording: Recording) -> None:
        """Write a whole recording line by line, so that all a fault does not touch stays as it is."""
        first_line = math.inf
        for block in recording.blocks():
            if first_line == math.inf:
                first = block.first_injection()
                first_line = first.line if first else math.inf
            self._copy_block(block, _played(block, first_line))
        self._finish(to_microsecond(self._latest - self._shift))

    def _copy_block(self, block: Block, played: ByChannel) -> None:
        self.samples += sum(len(group) for channel, group in played.items() if channel)
        faulted = {channel: group for channel, group in played.items() if group and channel in self._engine.channels}
        latest = max(self._latest, block.latest_t)
        if self._engine.is_steady_until(latest - self._shift + MICROSECOND):
            self._copy_by_channel(block, faulted)
        else:
            self._copy_in_order(block, faulted)
        self._latest = latest
        self._flush()

    def _copy_by_channel(self, block: Block, faulted: ByChannel) -> None:
        """Several times as quick, since the lines that no fault can touch need no thought."""
        lines = [each.stored for each in block.events]
        first_line = block.events[0].line
        for channel, group in faulted.items():
            never_going_back = np.maximum.accumulate(np.maximum([each.t for each in group], self._latest))
            times = (never_going_back - self._shift).round(6).tolist()
            sent = [each.wire(original=False) for each in group]
            fates = self._engine.feed_channel(channel, times, sent)
            for exchange, fate in zip(group, fates, strict=True):
                lines[exchange.line - first_line] = _marked(exchange.stored, fate, was_changed=exchange.changed)
        for event in reversed(block.others):
            if type(event) is Ended:
                del lines[event.line - first_line]
        self._lines += lines

    def _copy_in_order(self, block: Block, faulted: ByChannel) -> None:
        by_line = {each.line: each for group in faulted.values() for each in group}
        latest = self._latest
        for event in block.events:
            if exchange := by_line.get(event.line):
                latest = max(latest, exchange.t)
                t = to_microsecond(latest - self._shift)
                command = Command(t, exchange.asked.channel, exchange.wire(original=False))
                self._feed(command, exchange.stored, was_changed=exchange.changed)
            elif type(event) is not Ended:
                t = event.t - self._shift
                if self._engine.due <= t:
                    self._carry_out(self._engine.advance(t - MICROSECOND))
                belongs_to_a_connection = bool(event.conn) or isinstance(event, WireLine)
                self._write(event.stored, event.t, follows=belongs_to_a_connection)

    def _feed(self, command: Command, stored: bytes, *, was_changed: bool = False) -> None:
        """`stored` is the command's line in a recording."""
        result = self._engine.feed(command)
        if result.before:
            self._carry_out(result.before)
        # The state at --start has no fate where a fault keeps it from the agent. Its line still marks time 0.
        fate = result.fate or Dropped()
        line = _marked(stored, fate, was_changed=was_changed)
        if type(fate) is Held:
            self._waiting.append([line])
        else:
            self._write(line, command.t + self._shift, follows=True)
        if result.after:
            self._carry_out(result.after)

    def _carry_out(self, outcomes: Iterable[Outcome]) -> None:
        """Those that are not about a command of the source."""
        for outcome in outcomes:
            if isinstance(outcome, Switch):
                self._write_event(outcome.t, "fault", name=outcome.name, state=outcome.state)
            elif isinstance(outcome, Send) and outcome.released:
                self._not_before = max(self._not_before, outcome.t + self._shift)
                for line in self._waiting.popleft():
                    self._write(line, -math.inf)
            elif isinstance(outcome, Send | Held):
                self._write_added(outcome)

    def _write_added(self, added: Send | Held) -> None:
        """On a connection of their own, so that the replies of the source still pair up."""
        t = added.t + self._shift
        line = encode_line(wire_prefix(t, OWN_CONNECTION, COMMAND), added.line, BY_PROXY)[:-1]
        if isinstance(added, Held):
            self._waiting.append([line])
        else:
            self._write(line, t)

    def _write_mark(self, mark: _Mark) -> None:
        self._carry_out(self._engine.advance(mark.t, idle=False))
        t = mark.t + self._shift
        self._write(mark.encoded(t)[:-1], t)

    def _write_event(self, t: float, kind: str, **details: Any) -> None:
        self._write(encode_event(t + self._shift, kind, **details)[:-1], t + self._shift)

    def _write(self, line: bytes, t: float, *, follows: bool = False) -> None:
        """`t` is the time that the line states. One that `follows` stays behind the commands before it."""
        if follows and self._waiting:
            self._waiting[-1].append(line)
        elif t < self._not_before:
            self._lines.append(restamped(line, self._not_before))
        else:
            self._lines.append(line)

    def _flush(self) -> None:
        self._file.write(join(self._lines))
        self._lines.clear()

    def _finish(self, end: float) -> None:
        self._carry_out(self._engine.finish(end))
        self._write_event(end, "end")
        self._flush()


def _marks_of(program: Program, app_log: Iterable[TimedEntry]) -> deque[_Mark]:
    source = program.source
    marks = [_Mark(note.t, partial(encode_event, kind="note", text=note.text)) for note in source.outline.notes]
    marks += [_Mark(t, partial(encode_event, kind="jump")) for t in program.jumps_after(program.start)]
    marks += [_Mark(t, entry.encoded, follows_commands=True) for t, entry in app_log]
    marks.sort(key=lambda mark: mark.t)
    return deque(mark for mark in marks if program.start <= mark.t <= program.end)


def _played(block: Block, first_line: float) -> ByChannel:
    """The commands that a replay would send."""
    at_agent = block.by_channel(original=False)
    blank = [each for each in at_agent.get(None, ()) if each.is_blank]
    void = {each.line for each in (*block.without_effect(original=False), *blank)}
    if not void and block.events[0].line >= first_line:
        return at_agent
    return {
        channel: [each for each in group if each.line >= first_line and each.line not in void]
        for channel, group in at_agent.items()
    }


def _marked(stored: bytes, fate: Send | Held | Dropped, *, was_changed: bool) -> bytes:
    """A command's line with its fate, which takes the place of what an earlier fault made of it."""
    mark = fault_mark(fate)
    if not mark:
        return stored
    if was_changed:
        stored = _rebuilt(stored, sent=None, damaged=None)
    return _with_mark(stored, mark)


def _with_mark(stored: bytes, mark: bytes) -> bytes:
    return stored.rstrip()[:-1] + mark + b"}"


def restamped(stored: bytes, t: float) -> bytes:
    """A recording's line that a delay has put off until `t`. A command still says when its client sent it."""
    if not stored.strip():
        return stored
    stated = _decode_times(stored)
    if stated.kind == "command" and stated.asked_t is None and stated.t < to_microsecond(t):
        stored = _with_mark(stored, asked_at(stated.t))
    if stored.startswith(b'{"t":'):
        return b'{"t":%.6f%b' % (t, stored[stored.index(b",") :])
    return _rebuilt(stored, t=round(t, 6))


def _rebuilt(stored: bytes, **changes: float | None) -> bytes:
    """With these keys changed, or with None removed. Every other value keeps its bytes."""
    try:
        keys = {**msgspec.json.decode(stored, type=dict[str, msgspec.Raw]), **changes}
    except DECODE_ERRORS as error:  # The reader passes over a key that it does not know, whatever its bytes.
        line = shorten(printable(stored.decode(errors="replace")))
        raise InputError(f"the line {line} is not JSON ({error}); mend or delete that line") from None
    return msgspec.json.encode({key: value for key, value in keys.items() if value is not None})
