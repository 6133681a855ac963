"""Gathers what one source brings to the page. A recording is read once, whole or as it grows."""

import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from scproxy.analysis.findings import Finding
from scproxy.analysis.linter import Linter
from scproxy.analysis.summary import Traffic, describe, summary_rows
from scproxy.page.content import Delivery, Ending, ListedEvent, Log, Stretch, Summary
from scproxy.page.lists import ExchangeIndex, as_text, finding_event, note_event, recorded_events
from scproxy.page.part import Part
from scproxy.protocol.fields import LOCATION
from scproxy.recording.blocks import Block
from scproxy.recording.events import Closed, Ended, Event, Opened, Reply, Seeked, Skipped
from scproxy.recording.reader import Follower, tail
from scproxy.sources.recorded import RecordingSource
from scproxy.sources.source import Source
from scproxy.sources.survey import Survey
from scproxy.text import moment
from scproxy.timeline.options import ReadOptions

# A file that grows as fast as it can be read is still shown this often.
_LONGEST_CATCH_UP_S = 2


@dataclass
class Gathered:
    """One source's share of the page."""

    name: str
    start: float
    end: float
    # What the agent got. None where there are no samples.
    sent: Source | None
    # Its notes, faults and findings, also those outside the part that is shown.
    events: list[ListedEvent]
    summary: Summary
    # Says so, if --start or --end leave something out.
    part: str | None
    log: Log | None = None
    # What the client sent, where faults changed it.
    original: Source | None = None
    # Where a replay wrote it.
    delivery: Delivery | None = None
    ending: Ending | None = None


def gather(source: Source) -> Gathered:
    if not isinstance(source, RecordingSource):
        return gather_values(source)
    gatherer, recording = _Gatherer(source, None), source.recording
    survey = source.read(gatherer.add)
    for block in recording.blocks() if gatherer.is_faulted and not source.options.original else ():
        gatherer.unfaulted.add(block)
    findings, examples = gatherer.linter.finish(recording.in_flight), gatherer.linter.events
    # Those about the track as a whole come without their line.
    examples |= recording.events_at({finding.line for finding in findings} - examples.keys())
    return gatherer.so_far(source if survey.channels else None, recording.origin or 0, findings)


def gather_values(source: Source) -> Gathered:
    """A source's values and notes, without any exchanges."""
    start, end = source.span_within(source.whole.duration)
    notes, summary = [note_event(*note) for note in source.whole.notes], describe(source, source.timeline)
    part = _part(source, start, end, source.whole.duration)
    return Gathered(source.name, start, end, source, notes, _summary(source, summary), part)


class _Gatherer:
    """Takes a recording's blocks, and keeps what the page needs beside the timeline."""

    def __init__(self, source: RecordingSource, origin: float | None) -> None:
        self._source, recording = source, source.recording
        # A replay's lost connections are events of their own.
        self.linter = Linter(["connection-failed"] if recording.is_derived else [], derived=recording.is_derived)
        self._traffic = Traffic(source, origin)
        self._exchanges = ExchangeIndex(has_replies=not recording.is_derived or "agent" in recording.header)
        self._others: list[Event] = []
        # The run before faults. The caller gives it the blocks, since most files need no such survey.
        self.is_faulted, self.unfaulted = False, Survey(recording, replace(source.options, original=True))

    def add(self, block: Block) -> None:
        self.linter.feed(block)
        self._traffic.add(block)
        self._exchanges.add(block)
        self._others += [event for event in block.others if not isinstance(event, Reply)]
        self.is_faulted = self.is_faulted or any(each.by or each.changed or each.dropped for each in block.unusual)

    def so_far(self, sent: Source | None, origin: float, findings: list[Finding]) -> Gathered:
        """All that has been added, on the clock that begins at `origin`."""
        source, duration = self._source, max(round(self._traffic.end - origin, 6), 0)
        start, end = source.span_within(duration)
        # What came before the first injection is shown too, unless --start leaves it out.
        shown = Part.chosen_by(source.options)
        first = shown.first
        log = self._exchanges.log(source.name, origin, first, end)
        if shown.is_moved:
            log.texts.clear()
        events = list(recorded_events(self._others, origin))[::-1]
        for finding in findings:
            t, command, reply = self._exchanges.example(finding.line, self.linter.events.get(finding.line))
            t = 0 if t is None else round(t - origin, 6)
            if shown.may_quote(t):
                events.append(finding_event(finding, t, command, reply))
            else:
                events.append(finding_event(replace(finding, message=finding.rule), t, None, None))
        start = min([start, *log.t[:1].tolist(), *(each.t for each in events if each.t >= first)])

        original = None
        if self.is_faulted and self.unfaulted.channels:
            timeline = self.unfaulted.timeline_so_far()
            if sent and timeline.track:  # Where only one of them stepped, they would seem to part for a moment.
                timeline.channels[LOCATION] = timeline.track.stepping_at(sent.whole.jumps)
            original = source.with_timeline(timeline)
            original = original.beside(sent) if sent else original
        if (part := _part(source, start, end, duration)) and findings:
            part += " The findings are those of the whole file."
        summary = _summary(source, describe(source, sent.timeline if sent else None, self._traffic))
        return Gathered(source.name, start, end, sent, events, summary, part, log, original, *self._delivery(origin))

    def _delivery(self, origin: float) -> tuple[Delivery | None, Ending | None]:
        stretches, skipped, ending = list[Stretch](), Counter[str](), None
        trouble: str | None = "not connected"
        for event in self._others:
            if isinstance(event, Seeked):
                stretches.append(Stretch(round(event.t - origin, 6), event.to, event.source, event.pass_number))
            elif isinstance(event, Opened):
                trouble = None
            elif isinstance(event, Closed) and event.state:
                trouble = as_text(event.error)
            elif isinstance(event, Ended):
                ending = Ending(event.exit_code, as_text(event.error or ""))
                if not Part.chosen_by(self._source.options).is_everything:
                    ending = Ending(event.exit_code, "see the recording")
            elif isinstance(event, Skipped):
                skipped["not sent" if event.cause == "ended" else "skipped"] += 1
        if not stretches:
            return None, None
        name, counts = as_text(str(self._source.recording.header.get("agent"))), self._exchanges.counts()
        return Delivery(name, trouble, counts | skipped, stretches), ending


class GrowingRecording(_Gatherer):
    def __init__(self, name: str, path: Path) -> None:
        super().__init__(RecordingSource(path, ReadOptions()), 0)
        self._source.name, self._lines, self.follower = name, tail(path), Follower()
        self._sent = Survey(self._source.recording, ReadOptions())

    def catch_up(self, close_at: float) -> bool:
        """Whether the file had anything new. Once the time `close_at` has passed, it is read to its end and left."""
        has_news, deadline = False, time.monotonic() + _LONGEST_CATCH_UP_S
        for data in self._lines:
            for block in self.follower.feed(data):
                for reader in (self._sent, self.unfaulted, self):
                    reader.add(block)
                has_news = True
            if not data and time.monotonic() > close_at:
                self._lines = iter(())
            if not data or time.monotonic() > deadline:
                break
        return has_news

    def sent(self) -> Source:
        return self._source.with_timeline(self._sent.timeline_so_far())

    def gathered(self) -> Gathered:
        sent = self.sent() if self._sent.channels else None
        return self.so_far(sent, self.follower.origin or 0, self.linter.so_far())


def _summary(source: Source, facts: dict[str, Any]) -> Summary:
    rows = [(name, as_text(value)) for name, value in summary_rows(facts)]
    return Summary(source.name, rows, [as_text(notice) for notice in source.notices])


def _part(source: Source, start: float, end: float, duration: float) -> str | None:
    if start <= 0 and end >= duration:
        return None
    return f"This is a part of {source.name}: from {moment(start)} to {moment(end)} of its {moment(duration)}."
