"""The content of a live replay's page: what each target got, over the sources as they are played."""

from collections.abc import Iterator
from dataclasses import replace as with_fields
from functools import cached_property
from itertools import groupby

import numpy as np
from msgspec.structs import replace

from scproxy.page.composing import in_order, labelled, likeness
from scproxy.page.content import Content, DrawnLayer, ListedEvent, Log, Playing, Summary
from scproxy.page.gathering import Gathered, gather_values
from scproxy.page.growing import GrowingRecording
from scproxy.page.in_step import in_step
from scproxy.page.layers import compared, has_keyframes, samples_of, sent_layer, shown_track, untouched_sensors
from scproxy.page.placing import TRUE_PLACE, LayerTrack, placed
from scproxy.page.stretches import Stretches
from scproxy.protocol.fields import LOCATION
from scproxy.sources.source import Source
from scproxy.timeline.collector import recorded_series
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.options import ReadOptions
from scproxy.timeline.samples import Floats, Series, Timeline

# A target's recording has these kinds too, but only once the target has answered all that came before them.
_OF_THE_RUN = ("note", "seek", "fault", "change")


class _DrawnSource:
    """One of the replay's sources, which is read only once the replay has come to it."""

    def __init__(self, source: Source) -> None:
        self.source = source

    @cached_property
    def gathered(self) -> Gathered:
        return gather_values(self.source)

    @cached_property
    def track(self) -> Series | None:
        return shown_track(self.source)

    @cached_property
    def playing(self) -> Playing:
        end = self.gathered.end
        events = [replace(event, end=min(event.end, end)) for event in self.gathered.events]
        return Playing(track=samples_of(self.track) if self.track else None, events=events)


class ReplayComposer:
    """`story` has the events of the run itself, and each of `targets` is as `-o` writes it."""

    def __init__(self, story: GrowingRecording, targets: list[GrowingRecording], sources: list[Source]) -> None:
        self._story = story
        self._targets = targets
        self._sources = [_DrawnSource(source) for source in sources]
        # A long source takes a while to lay out, so these are kept until the next stretch begins.
        self._stretches_laid_out = 0
        self._timeline = Timeline({}, duration=0, ticks_ms={})
        self._source_layer = DrawnLayer("source", channels={}, end=0)

    def content(self) -> Content:
        story = self._story.gathered()
        stretches = story.stretches
        self._lay_out(stretches)
        runs = [target.gathered_as_played() for target in self._targets]
        reached = max(run.end for run in (story, *runs))
        sources = self._sources[: stretches.listed[-1].source + 1] if stretches else []

        targets = _TargetLayers(has_several=len(runs) > 1, source_layer=len(runs))
        for run, recording in zip(runs, self._targets, strict=True):
            targets.add(with_fields(run, original=self._as_due(run, recording)))

        events = [event for event in story.events if event.kind in _OF_THE_RUN]
        events += [self._in_story(event, stretches) for event in targets.events]
        if stretches:
            events += self._unplayed(events, stretches, reached=reached, layer=len(runs))
        events = self._placed(events, stretches, runs) if stretches else events

        return Content(
            title="",
            start=0,
            end=max(reached, self._timeline.duration),
            reached=reached,
            layers=(*targets.layers, self._source_layer),
            events=in_order(events),
            logs=tuple(targets.logs),
            summaries=[*(run.summary for run in runs), *targets.comparisons, *(s.gathered.summary for s in sources)],
            notices=[notice for source in sources for notice in source.gathered.notices],
            targets=[run.target for run in runs if run.target],
            is_replay=True,
            stretches=stretches.listed,
            ending=story.ending,
            playing=sources[-1].playing if sources else None,
        )

    def _lay_out(self, stretches: Stretches) -> None:
        if len(stretches.listed) == self._stretches_laid_out:
            return
        self._stretches_laid_out = len(stretches.listed)
        self._timeline = stretches.lay_out({index: each.source for index, each in enumerate(self._sources)})
        self._source_layer = DrawnLayer(
            "source",
            channels={name: samples_of(series) for name, series in self._timeline.channels.items()},
            end=self._timeline.duration,
            keyframes=has_keyframes(self._sources[stretches.listed[-1].source].source),
        )

    def _as_due(self, run: Gathered, recording: GrowingRecording) -> Source | None:
        """What the target would have got without faults or refusals.

        The source itself moves on between two fixes, and would be up to a tick ahead of a target that lacks nothing.
        """
        if run.original is None or run.sent is None:
            return run.original
        timeline = run.original.whole
        if timeline.track and self._timeline.track:
            track = _due_track(run, timeline.track, source=self._timeline.track, missed=recording.missed_fixes())
            timeline = with_fields(timeline, channels=timeline.channels | {LOCATION: track.stepping_at(timeline.jumps)})
        timeline = in_step(timeline, run.sent.whole, added=recording.added_fixes())
        due = run.original.with_timeline(timeline)
        if run.given_up_at is None:
            return due
        # A target that has failed is not lagging behind.
        last_taken = max(float(series.t[-1]) for series in run.sent.whole.channels.values())
        return due.with_options(ReadOptions(end=last_taken))

    @staticmethod
    def _in_story(event: ListedEvent, stretches: Stretches) -> ListedEvent:
        """A busy target's recording reaches the disk between two flushes, so it may know of one more stretch."""
        if event.moment and event.moment.stretch < len(stretches.listed):
            return event
        return replace(event, moment=stretches.moment_of(event.t))

    def _unplayed(
        self, played: list[ListedEvent], stretches: Stretches, *, reached: float, layer: int
    ) -> list[ListedEvent]:
        """The notes and losses that are still ahead, and the notes that a seek has passed over."""
        present = len(stretches.listed) - 1
        stretch = stretches.listed[present]
        shift = stretch.t - stretch.at
        seen = {likeness(event) for event in played if event.moment and event.moment.stretch == present}
        ahead = []
        for event in self._sources[stretch.source].playing.events:
            moment = stretches.moment_in(present, at=event.t)
            coming = replace(event, t=round(event.t + shift, 6), end=round(event.end + shift, 6), moment=moment)
            if coming.t >= reached and likeness(coming) not in seen:
                ahead.append(replace(coming, aside="not reached", layer=layer))

        listed = {_note_in_pass(event) for event in (*played, *ahead)}
        passed_over = {_note_in_pass(note): replace(note, layer=layer) for note in self._passed_over(stretches)}
        return ahead + [note for key, note in passed_over.items() if key not in listed]

    def _passed_over(self, stretches: Stretches) -> Iterator[ListedEvent]:
        """Each at the time of the seek, just before it."""
        for index, (before, after) in enumerate(zip(stretches.listed, stretches.listed[1:], strict=False)):
            if (before.source, before.pass_number) != (after.source, after.pass_number):
                continue
            left_at = before.at + stretches.length_of(index)
            for event in self._sources[before.source].playing.events:
                if event.kind == "note" and left_at <= event.t <= after.at:
                    moment = stretches.moment_in(index, at=event.t)
                    yield replace(event, t=after.t, end=after.t, aside="passed over", moment=moment)

    def _placed(self, events: list[ListedEvent], stretches: Stretches, runs: list[Gathered]) -> list[ListedEvent]:
        """Places go by the source, so a target that has died or lags behind moves none."""

        def source_of(event: ListedEvent) -> int:
            return event.moment.source if event.moment else 0

        result = []
        for source, group in groupby(sorted(events, key=source_of), key=source_of):
            its_events = list(group)
            times = [event.moment.at if event.moment else event.t for event in its_events]
            result += placed(its_events, times, LayerTrack(len(runs), self._sources[source].track))
        return _with_lost_fixes_remarked(result, stretches, runs)


def _due_track(run: Gathered, original: Series, *, source: Series, missed: Floats) -> Series:
    """The original's fixes, and the source's where the recording has none.

    Under a delay the original is no guide: it lacks what is still held back, and a seek sends fixes of earlier times.
    """
    sent = shown_track(run.sent)
    if sent and run.log and run.log.held_s.any():
        t = np.concatenate([missed, original.t, sent.t])
        values = values_at(source, t)
    elif len(missed):
        t = np.concatenate([missed, original.t])
        values = np.concatenate([values_at(source, missed), original.values])
    else:
        return original
    return recorded_series(LOCATION, t, values, origin=0, hold_after=None)


def _note_in_pass(event: ListedEvent) -> tuple[object, ...]:
    moment = event.moment
    return (event.title, moment.source, moment.pass_number, round(moment.at, 2)) if moment else ()


def _with_lost_fixes_remarked(
    events: list[ListedEvent], stretches: Stretches, runs: list[Gathered]
) -> list[ListedEvent]:
    """Where a fault had taken the fix away, the source's place is not one that the app knew."""
    track = shown_track(runs[0].sent)
    if track is None:
        return events
    positions = LayerTrack(0, track).positions_at([event.t for event in events])
    result = []
    for event, position in zip(events, positions, strict=True):
        is_played = track.t[0] <= event.t <= runs[0].end and not stretches.is_left_at_once(event.t, event.moment)
        if is_played and position is None and not event.place_remark:
            event = replace(event, place_remark=TRUE_PLACE)
        result.append(event)
    return result


class _TargetLayers:
    """A layer for each target, with its exchanges, its own events and its distance from the source."""

    def __init__(self, *, has_several: bool, source_layer: int) -> None:
        self._has_several = has_several
        self._source_layer = source_layer
        self.layers: list[DrawnLayer] = []
        self.logs: list[Log] = []
        self.events: list[ListedEvent] = []
        self.comparisons: list[Summary] = []

    def add(self, run: Gathered) -> None:
        index = len(self.layers)
        label = run.name if self._has_several else "as sent"
        layer = sent_layer(run, label, end=run.given_up_at)
        events = self._own_events(run, label)
        if run.log:
            self.logs.append(replace(run.log, label=label, layer=index, original_layer=self._source_layer))
        if run.sent and run.original:
            between = f"{label} against the source"
            comparison = compared(run.sent, run.original, between=between, without=untouched_sensors(run))
            comparison = comparison.unknown_during(run.given_up)
            layer = replace(layer, distance=comparison.distance(from_layer=self._source_layer, end=layer.end))
            self.comparisons.append(comparison.summary)
            events += comparison.events
        self.layers.append(layer)
        self.events += [replace(event, layer=index) for event in events]

    def _own_events(self, run: Gathered, label: str) -> list[ListedEvent]:
        """A loss is listed once, however many targets had it."""
        known_losses = {likeness(event) for event in self.events if event.kind == "loss"}
        losses = [event for event in run.events if event.kind == "loss" and likeness(event) not in known_losses]
        others = [event for event in run.events if event.kind not in ("loss", *_OF_THE_RUN)]
        if self._has_several:
            others = [labelled(event, label) for event in others]
        return losses + others
