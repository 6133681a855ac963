"""Gathers what one source brings to the page. A recording is read once, whole or as it grows."""

import math
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

import numpy as np

from scproxy.analysis.lint.findings import Finding
from scproxy.analysis.lint.linter import Linter
from scproxy.analysis.summary import describe
from scproxy.analysis.summary_rows import summary_rows
from scproxy.analysis.traffic_count import TrafficCount
from scproxy.page.content import ListedEvent, Log, RunOutcome, Summary, TargetLine
from scproxy.page.exchanges import ExchangeIndex, Result
from scproxy.page.in_step import in_step
from scproxy.page.listing import RecordedEvents, log_event, loss_events, note_event
from scproxy.page.outages import OutageSpan, outages_in
from scproxy.page.part import Part
from scproxy.page.stretches import SeekHistory, Stretches
from scproxy.page.target_line import TargetAnswers
from scproxy.page.wording import as_text
from scproxy.protocol.fields import LOCATION
from scproxy.recording.blocks import Block
from scproxy.recording.events import Ended, Event, Opened, Reply, Skipped
from scproxy.sources.recorded import RecordingSource
from scproxy.sources.source import Source
from scproxy.sources.survey import Survey
from scproxy.text import moment
from scproxy.timeline.samples import Floats, Series


@dataclass
class Gathered:
    """One source's share of the page."""

    name: str
    start: float
    end: float
    part: Part
    # The source as `diff` takes it, and what the agent got of it. They are None where there are no samples.
    source: Source | None
    sent: Source | None
    # Without their places.
    events: list[ListedEvent]
    summary: Summary
    notices: list[str]

    # The rest is for a recording.
    log: Log | None = None
    # What the client sent, where faults changed it.
    original: Source | None = None
    target: TargetLine | None = None
    # Where a replay wrote it.
    stretches: Stretches = field(default_factory=lambda: SeekHistory().stretches(origin=0))
    ending: RunOutcome | None = None
    # From each time that a replay gave up on its target, until that came back for a later source, or to infinity.
    given_up: list[tuple[float, float]] = field(default_factory=list)

    @property
    def given_up_at(self) -> float | None:
        """When a replay gave up on its target for good."""
        return next((start for start, end in self.given_up if end == math.inf), None)


def gather(source: Source) -> Gathered:
    if not isinstance(source, RecordingSource):
        gathered = gather_values(source)
        gathered.events += [log_event(t, entry) for t, entry in source.app_log]
        return gathered
    recording = source.recording
    gatherer = RecordingGatherer(source)

    def survey_original(block: Block) -> None:
        """Most files have no faults. So this begins at the first one, and reads only the lines before it again."""
        if source.options.original or not gatherer.differs_from_original:
            return
        if not gatherer.unfaulted.bookmarks:
            for earlier in takewhile(lambda each: each.events[0].line < block.events[0].line, recording.blocks()):
                gatherer.unfaulted.add(earlier)
        gatherer.unfaulted.add(block)

    survey = source.read(gatherer.add, survey_original)
    findings = gatherer.linter.finish(recording.in_flight)
    examples = gatherer.linter.events
    # Those about the track as a whole come without their line.
    examples |= recording.events_at({finding.line for finding in findings} - examples.keys())
    sent = source if survey.channels else None
    return gatherer.so_far(sent, findings, origin=recording.origin or 0)


def gather_values(source: Source) -> Gathered:
    """A source's values, losses and notes, without any exchanges."""
    whole = source.whole
    start, end = source.span_within(whole.duration)
    part = Part.chosen_by(source.options)
    events = loss_events(whole.track) + [note_event(note.t, note.text) for note in whole.notes]
    return Gathered(
        name=source.name,
        start=start,
        end=end,
        part=part,
        source=source,
        sent=source,
        events=[event for event in events if part.overlaps(event.t, event.end)],
        summary=_summary(source, describe(source, source.timeline)),
        notices=_part_notices(source, whole.duration),
    )


class RecordingGatherer:
    """Takes a recording's blocks, and keeps what the page needs beside the timeline."""

    def __init__(self, source: RecordingSource, *, is_growing: bool = False) -> None:
        recording = source.recording
        self._source = source
        self._part = Part.chosen_by(source.options)
        self._is_replay = recording.is_derived and recording.was_played
        # A replay's lost connections are events of their own.
        self.linter = Linter(["connection-failed"] if recording.is_derived else [], derived=recording.is_derived)
        self._traffic = TrafficCount(source, origin=0 if is_growing else None)
        self._exchanges = ExchangeIndex(was_played=recording.was_played, original=source.options.original)
        self._seeks = SeekHistory()
        self._others: list[Event] = []
        self._answers = TargetAnswers(self._part)

        self.differs_from_original = False
        # The run before faults. The caller gives it the blocks, since most files need no such survey.
        self.unfaulted = Survey(recording, replace(source.options, original=True))

    def add(self, block: Block) -> None:
        self.linter.feed(block)
        self._traffic.add(block)
        self._exchanges.add(block)
        self._seeks.add(block)
        self._others += [event for event in block.others if not isinstance(event, Reply)]
        self._answers.add(block)
        if any(each.by or each.changed or each.delayed or each.lost_to_fault for each in block.unusual):
            self.differs_from_original = True

    def so_far(self, sent: Source | None, findings: list[Finding], *, origin: float) -> Gathered:
        """All that has been added, on the clock that begins at `origin`."""
        source = self._source
        duration = max(round(self._traffic.end - origin, 6), 0)
        start, end = source.span_within(duration)
        stretches = self._seeks.stretches(origin)
        outages = outages_in(self._others, is_replay=self._is_replay)
        log = self._exchanges.log(source.name, origin, self._part)
        events = self._events(sent, findings, outages, RecordedEvents(origin, self._part, stretches, self._exchanges))
        early = [*log.t[:1].tolist(), *(event.t for event in events if self._part.has(event.t))]
        given_up = [each for each in outages if each.is_given_up]
        return Gathered(
            name=source.name,
            start=min([start, *early]),
            end=end,
            part=self._part,
            source=sent,
            sent=self._without_unanswered(sent, origin) if sent and self._is_replay else sent,
            events=events,
            summary=_summary(source, describe(source, sent.timeline if sent else None, self._traffic)),
            notices=self._notices(duration, has_findings=bool(findings)),
            log=log,
            original=self._original(sent, origin) if self.differs_from_original else None,
            target=self._target_line(outages, origin),
            stretches=stretches,
            ending=self._ending() if self._is_replay else None,
            given_up=[(round(each.t - origin, 6), round(each.end - origin, 6)) for each in given_up],
        )

    def added_fixes(self) -> Floats:
        """When a fault sent a fix of its own, on the file's own clock."""
        return self._exchanges.times_of(LOCATION, Result.ADDED)

    def missed_fixes(self) -> Floats:
        """When a fix was due that is on neither side of the recording, on the file's own clock."""
        skipped = [each for each in self._others if isinstance(each, Skipped) and each.cause == "detached"]
        times = [each.t for each in skipped if each.channel == LOCATION]
        return np.append(times, self._exchanges.times_of(LOCATION, Result.REFUSED))

    def _events(
        self, sent: Source | None, findings: list[Finding], outages: list[OutageSpan], lister: RecordedEvents
    ) -> list[ListedEvent]:
        events = loss_events(sent.whole.track if sent else None) + lister.lines(self._others)
        for outage in outages:
            events += lister.outage(outage)
        events = [event for event in events if self._part.overlaps(event.t, event.end)]

        hand_connections = {event.conn for event in self._others if isinstance(event, Opened) and event.hand}
        for finding in findings:
            line = self.linter.events.get(finding.line)
            is_ours = self._is_replay or bool(line and line.conn in hand_connections)
            events.append(lister.finding(finding, self._exchanges.example(finding.line, line), is_ours=is_ours))
        return events

    def _without_unanswered(self, sent: Source, origin: float) -> Source | None:
        """A replay may have sent far ahead of a target that died. The target never had those values."""
        timeline = sent.read_samples()
        channels = {}
        for name, series in timeline.channels.items():
            unanswered = np.round(self._exchanges.times_of(name, Result.NO_REPLY) - origin, 6)
            is_kept = ~np.isin(series.t, unanswered)
            if is_kept.all():
                channels[name] = series
            elif is_kept.any():
                held = series.held | np.append(~is_kept[1:], False)
                channels[name] = Series(name, series.t[is_kept], series.values[is_kept], held[is_kept])
        if all(channels.get(name) is series for name, series in timeline.channels.items()):
            return sent
        return sent.with_timeline(replace(timeline, channels=channels)) if channels else None

    def _original(self, sent: Source | None, origin: float) -> Source | None:
        if not self.unfaulted.channels:
            return None
        timeline = self.unfaulted.timeline_so_far()
        if sent is None:
            return self._source.with_timeline(timeline)
        timeline = in_step(timeline, sent.whole, added=np.round(self.added_fixes() - origin, 6))
        return self._source.with_timeline(timeline).beside(sent)

    def _notices(self, duration: float, *, has_findings: bool) -> list[str]:
        source = self._source
        notices = _part_notices(source, duration)
        if notices and has_findings:
            notices.append("The findings are those of the whole file.")
        if self._part.is_moved:
            notices.append(f"{source.name} has been moved, so its exact lines are left out.")
        if source.recording.damage:
            notices.append(f"{source.name} {source.recording.damage}.")
        return notices

    def _target_line(self, outages: list[OutageSpan], origin: float) -> TargetLine | None:
        agent = self._source.recording.header.get("agent")
        if agent is None:
            return None
        return self._answers.line(str(agent), self._traffic.tally, outages, origin=origin)

    def _ending(self) -> RunOutcome | None:
        end = self._others[-1] if self._others else None
        if not isinstance(end, Ended):
            return None
        # A failed assertion may name a place from anywhere in the run.
        cause = as_text(end.error or "") if self._part.is_everything else None
        return RunOutcome(end.exit_code, cause)


def _summary(source: Source, facts: dict[str, Any]) -> Summary:
    rows = [(name, as_text(value)) for name, value in summary_rows(facts)]
    return Summary(source.name, rows, notices=[as_text(notice) for notice in source.notices])


def _part_notices(source: Source, duration: float) -> list[str]:
    start, end = source.span_within(duration)
    if start <= 0 and end >= duration:
        return []
    return [f"This is a part of {source.name}: from {moment(start)} to {moment(end)} of its {moment(duration)}."]
