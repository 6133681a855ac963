"""Runs a source through the fault engine into a new recording. Memory stays flat."""

import math
from collections.abc import Iterable
from typing import IO, TYPE_CHECKING

import orjson

from scproxy.protocol.lines import join
from scproxy.protocol.stream import Command, Transition
from scproxy.protocol.validation import channel_of
from scproxy.recording.events import (
    COMMAND,
    OWN_CONNECTION,
    encode_added,
    encode_event,
    encode_line,
    expects_reply,
    restamp,
    sent_extra,
    wire_body,
    wire_prefix,
    with_sent,
)
from scproxy.recording.reader import SKIMMED, parse_entries
from scproxy.sources.recorded import IGNORED, RecordedRun
from scproxy.timeline.samples import Note, to_microsecond

if TYPE_CHECKING:
    from scproxy.faults.effect import Verdict
    from scproxy.faults.engine import Engine, Happenings

_CLIENT = 1
_LINES_PER_WRITE = 1000


class DerivedWriter:
    """Writes lines in time order. A delayed command holds back whatever follows it."""

    def __init__(self, file: IO[bytes], engine: "Engine | None", shift: float) -> None:
        """A time on the source's clock plus `shift` is a time in the new recording."""
        self._file, self._engine, self._shift = file, engine, shift
        self._lines: list[bytes] = []
        self._not_before = -math.inf
        self.samples = 0

    def write_commands(self, commands: Iterable[Command], notes: list[Note], end: float) -> None:
        engine, coming = self._engine, sorted(notes, reverse=True)
        for t, channel, message, line in commands:
            self._write_notes(coming, t)
            body, extras, verdict = line[:-1] if line else orjson.dumps(message), b"", None
            if not engine:
                self.samples += channel is not None
            else:
                verdict = self._judge(engine, t, channel, message)
                if not verdict.copies or verdict.message is not message:
                    extras = sent_extra(orjson.dumps(verdict.message) if verdict.copies else None)
            self._write(encode_line(wire_prefix(self._time(t), _CLIENT, COMMAND), body, message, extras))
            if verdict and verdict.copies > 1:
                self._write_copies(t, verdict, body if verdict.message is message else None)
        self._write_notes(coming, end)
        self._finish(end)

    def rewrite(self, run: RecordedRun, engine: "Engine") -> None:
        """Copy a recording line by line, so that all a fault does not touch stays as it is."""
        origin, accepted, write = run.origin, run.accepted, self._lines.append
        end, begun = 0.0, False
        for number, event, stored in run.recording.entries(skim=True):
            if event is SKIMMED:
                if engine.due == math.inf and self._not_before <= end:  # Then its time changes nothing.
                    write(stored)
                    continue
                event = next(parse_entries([stored], number, str(run.recording.path)))[1]
            stamp, copies = event["t"], 1
            if event["kind"] == COMMAND and (message := accepted(number, event)) is not IGNORED:
                t, channel = to_microsecond(stamp - origin), channel_of(message)
                begun = begun or channel is not None or t > 0
                if channel or (begun and expects_reply(event)):
                    verdict = self._judge(engine, t, channel, message)
                    copies = verdict.copies
                    if not copies or verdict.message is not message:
                        stored = with_sent(event, stored, orjson.dumps(verdict.message) if copies else None)
            elif begun and engine.due < stamp - origin:
                self.write_happenings(engine.advance(stamp - origin - 1e-6))
            if stamp > end:
                end = stamp
            if event["kind"] != "end":
                write(stored if stamp >= self._not_before else restamp(stored, self._not_before))
            if copies > 1:
                untouched = verdict.message is message and "sent" not in event
                self._write_copies(t, verdict, wire_body(event, stored) if untouched else None)
            if len(self._lines) > _LINES_PER_WRITE:
                self._flush()
        self._finish(to_microsecond(end - origin))

    def _write(self, line: bytes) -> None:
        self._lines.append(line[:-1])
        if len(self._lines) > _LINES_PER_WRITE:
            self._flush()

    def _flush(self) -> None:
        self._file.write(join(self._lines))
        self._lines.clear()

    def _judge(self, engine: "Engine", t: float, channel: str | None, message: object) -> "Verdict":
        if engine.due <= t:
            self.write_happenings(engine.advance(t))
        self.samples += channel is not None
        verdict = engine.process(t, channel, message)
        if verdict.delay:
            self._not_before = self._time(t + verdict.delay)
        return verdict

    def _write_copies(self, t: float, verdict: "Verdict", body: bytes | None) -> None:
        for _ in range(verdict.copies - 1):
            self._write_added(t, body or orjson.dumps(verdict.message))

    def _write_added(self, t: float, line: bytes) -> None:
        # On a connection of their own, so that the replies of the source still pair up.
        self._write(encode_added(wire_prefix(self._time(t), OWN_CONNECTION, COMMAND), line))

    def write_happenings(self, happenings: "Happenings") -> None:
        for each in happenings:
            if isinstance(each, Transition):
                self._write(encode_event(self._time(each.t), "fault", name=each.name, state=each.state))
            else:
                self._write_added(each.t, orjson.dumps(each.message))

    def _write_notes(self, coming: list[Note], t: float) -> None:
        while coming and coming[-1].t <= t:
            note = coming.pop()
            if self._engine and self._engine.due < note.t:
                self.write_happenings(self._engine.advance(note.t))
            self._write(encode_event(self._time(note.t), "note", text=note.text))

    def _finish(self, end: float) -> None:
        if self._engine:
            self.write_happenings(self._engine.advance_idle(end))
        self._write(encode_event(self._time(end), "end"))
        self._flush()

    def _time(self, t: float) -> float:
        return max(t + self._shift, self._not_before)
