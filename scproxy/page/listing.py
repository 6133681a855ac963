"""The page's list of events. Here each gets its words and its times, and in `placing` its place."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from scproxy.analysis.comparison import Difference
from scproxy.analysis.lint.findings import Finding
from scproxy.page.content import ListedEvent
from scproxy.page.exchanges import Example, ExchangeIndex
from scproxy.page.kinds import KINDS
from scproxy.page.outages import OutageSpan
from scproxy.page.part import Part
from scproxy.page.stretches import Stretches
from scproxy.page.wording import as_paragraph, as_text, joined
from scproxy.protocol.fields import LOCATION, QUANTITIES
from scproxy.recording.app_log import LogEntry
from scproxy.recording.events import Event, Seeked, Skipped, Switched
from scproxy.text import count, moment, quantity
from scproxy.timeline.samples import Series
from scproxy.timeline.told_places import without_coordinates

_LINES = {name: kind.line for name, kind in KINDS.items() if kind.line}
_LISTED_TYPES = {line.type for line in _LINES.values()}
_WHY_SKIPPED = {
    "lacking": "the target lacks it",
    "detached": "a fault had detached it",
    "seek": "a seek came while a fault held it",
    "ended": "its run had ended",
}
# Lint speaks to the author of a client. Where scproxy is the client, only the target can be at fault.
_TARGET_REMEDY = "The error is the target's own. Check its setup, such as its permissions and the channels it has."
# The readout of a distance has two decimals, and would show this as 0.
_LEAST_DISTANCE_M = 0.005


def listed(kind: str, t: float, title: str, *, end: float | None = None, **more: Any) -> ListedEvent:
    more.setdefault("lane", KINDS[kind].plural.lower())
    return ListedEvent(kind=kind, t=t, end=t if end is None else end, title=title, **more)


def note_event(t: float, text: str) -> ListedEvent:
    return listed("note", t, as_paragraph(text))


def log_event(t: float, entry: LogEntry) -> ListedEvent:
    kind, line = next((name, line) for name, line in _LINES.items() if line.is_from_app and line.fits(entry))
    return listed(kind, t, line.title(entry), aside=line.aside(entry))


def loss_events(track: Series | None) -> list[ListedEvent]:
    losses = track.losses(math.inf) if track else []
    return [listed("loss", start, "Signal lost", end=end, lane="signal lost") for start, end in losses]


def difference_events(difference: Difference, between: str) -> Iterator[ListedEvent]:
    """Where the position differs most, and each other field that is past its tolerance."""
    position = difference.fields.get("position")
    # A loss takes every field of a fix away, and is an event of its own.
    moments_lost = position.one_sided if position and position.max_error is not None else 0
    for name, field in difference.fields.items():
        worst = field.max_error or 0
        is_worth_listing = worst >= _LEAST_DISTANCE_M if field is position else field.exceeding > 0
        explained = moments_lost if QUANTITIES[name].channel == LOCATION else 0
        if is_worth_listing and field.max_error_at_s is not None:
            # The chart gives a distance to the centimetre, however long it is.
            size = f"{worst:,.2f} m" if field is position else quantity(worst, field.unit)
            yield listed("difference", field.max_error_at_s, f"Worst {name} difference: {size}", aside=between)
        elif field.first_difference_s is not None and field.one_sided > explained:
            yield listed("difference", field.first_difference_s, f"Only one has {name}", aside=between)


@dataclass
class RecordedEvents:
    """Lists what a recording holds beside its exchanges, on the clock that begins at `origin`."""

    origin: float
    part: Part
    stretches: Stretches
    exchanges: ExchangeIndex

    def lines(self, recorded: list[Event]) -> list[ListedEvent]:
        """Notes, faults, seeks, skipped commands and the other kinds that are a line, in the order of the file."""
        fault_ends = _fault_ends(recorded)
        events = []
        for event in recorded:
            if type(event) in _LISTED_TYPES:
                events += self._single_line(event)
            elif isinstance(event, Switched) and event.state == "start":
                name = as_text(event.name)
                end = self._time(fault_ends.get(event.line, math.inf))
                events.append(self._at(event, "fault", f"Fault {name}", end=end, lane=name))
            elif isinstance(event, Seeked) and (event.cause != "source" or event.source > 0):
                events.append(self._at(event, "seek", _seek_title(event)))
        return events + list(self._skipped(recorded))

    def outage(self, outage: OutageSpan) -> Iterator[ListedEvent]:
        t = self._time(outage.t)
        cause = as_text(outage.cause) if self.part.may_quote(t) else ""
        is_over = outage.back or outage.is_given_up
        yield listed(
            "outage",
            t,
            "No reply" if outage.is_hang else "No connection",
            end=t if outage.is_given_up else self._time(outage.end),
            lasted_s=outage.seconds if is_over else None,
            aside=joined("given up" if outage.is_given_up else "", cause),
            moment=self.stretches.moment_of(t, line=outage.line),
        )
        if outage.back:
            yield self._at(outage.back, "return", "The target is back", lane="outages")

    def finding(self, finding: Finding, example: Example | None, *, is_ours: bool) -> ListedEvent:
        """`is_ours` says that scproxy itself was the client."""
        t = self._time(example.t) if example else 0
        remedy = _TARGET_REMEDY if is_ours and finding.rule == "refused" else finding.remedy
        details = [("remedy", remedy)]
        if self.part.may_quote(t):
            title = as_text(finding.message)
            rule = finding.rule
            if example and example.command:
                details[:0] = [("command", example.command), ("reply", example.reply or "none")]
            elif example and example.reply:
                details[:0] = [("reply", example.reply)]
        else:
            title = finding.rule
            rule = "its example is left out"
        repeats = f"{finding.count:,} times" if finding.count > 1 else ""
        return listed(
            finding.severity,
            t,
            title,
            aside=joined(rule, f"line {finding.line:,}", repeats),
            details=details,
            line=finding.line,
            moment=self.stretches.moment_of(t, line=finding.line),
        )

    def _single_line(self, event: Event) -> list[ListedEvent]:
        kind, line = next(
            (name, line) for name, line in _LINES.items() if line.type is type(event) and line.fits(event)
        )
        if not line.is_from_app:
            command = self.exchanges.command_after(event)
        elif self.part.may_quote(self._time(event.t)):
            command = self.exchanges.fix_before(event)
        else:
            return []
        title = line.title(event)
        if kind == "note" and self.part.is_moved:
            title = without_coordinates(title)
        return [self._at(event, kind, title, aside=line.aside(event), line=command)]

    def _skipped(self, recorded: list[Event]) -> Iterator[ListedEvent]:
        """One event for all that were skipped on one channel for one cause."""
        groups = defaultdict[tuple[str | None, str], list[Skipped]](list)
        for event in recorded:
            if isinstance(event, Skipped) and self.part.has(self._time(event.t)):
                groups[event.channel, event.cause].append(event)
        for (channel, cause), group in groups.items():
            commands = count(len(group), f"{as_text(channel or 'other')} command")
            why = _WHY_SKIPPED.get(cause, as_text(cause))
            end = self._time(group[-1].t)
            yield self._at(group[0], "warning", f"Skipped {commands}", end=end, lane="skipped", aside=why)

    def _at(self, event: Event, kind: str, title: str, **more: Any) -> ListedEvent:
        t = self._time(event.t)
        return listed(kind, t, title, moment=self.stretches.moment_of(t, line=event.line), **more)

    def _time(self, t: float) -> float:
        return round(t - self.origin, 6)


def _fault_ends(recorded: list[Event]) -> dict[int, float]:
    """When each fault stopped, by the line on which it started."""
    ends: dict[int, float] = {}
    started_on = defaultdict[str, list[int]](list)
    for event in recorded:
        if not isinstance(event, Switched):
            continue
        if event.state == "start":
            started_on[event.name].append(event.line)
        else:
            ends |= dict.fromkeys(started_on.pop(event.name, []), event.t)
    return ends


def _seek_title(seek: Seeked) -> str:
    if seek.cause == "pass":
        return f"Pass {seek.pass_number}"
    if seek.cause == "source":
        return f"Source {seek.source + 1}: {as_text(seek.name)}"
    return f"Seek to {moment(seek.to)}"
