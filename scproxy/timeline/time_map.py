"""Leaves stretches out of a timeline, and moves up what follows. --cut and --max-stop are both made of this.

    the file's time     0 ──────── A ╌╌╌╌╌╌ B ──────── end
    the new time        0 ──────── A ──────── end − (B − A)

Where two kept stretches meet is a seam. There each channel steps from its state just before A to its state at B.
"""

from collections.abc import Iterable
from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from scproxy.protocol.fields import LOCATION
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.samples import LAT, LNG, STEP_S, Bools, Floats, Indices, Note, Series, Timeline, latest_at, same

# With this share of its time left out, a leg is a quarter quicker than it was.
_MOST_LEFT_OUT_OF_A_LEG = 0.2


class Span(NamedTuple):
    """A stretch of time."""

    start: float
    end: float

    @property
    def seconds(self) -> float:
        return round(self.end - self.start, 6)


class TimeMap:
    """The stretches of a source that are kept, end to end from 0. Each but the last stops just short of its end."""

    def __init__(self, part: Span, left_out: Iterable[Span]) -> None:
        """What is left out may overlap, and reach beyond the part. If it covers the part, `kept` is empty."""
        self.kept = _remainder(part, left_out)
        self._starts = np.array([span.start for span in self.kept], float)
        self._ends = np.array([span.end for span in self.kept], float)
        # When each kept stretch begins in the new time.
        *self.offsets, self.duration = np.cumsum([0.0, *(span.seconds for span in self.kept)]).round(6).tolist()

    def keeps(self, t: ArrayLike) -> Bools:
        """Which of these times lie in a kept stretch."""
        return np.asarray(self._inside(np.asarray(t, float)) | np.isin(t, self._starts))

    def new_times(self, t: ArrayLike) -> Floats:
        """A time that is left out goes to the seam."""
        t = np.asarray(t, float)
        spans = latest_at(self._starts, t)
        into_span = t.clip(self._starts[spans], self._ends[spans]) - self._starts[spans]
        return np.asarray((np.take(self.offsets, spans) + into_span).round(6))

    def apply(self, timeline: Timeline, *, keeps_every_note: bool = False) -> Timeline:
        """The timeline in the new time."""
        timeline = self._holding_old_openings(timeline)
        channels = {}
        for name, series in timeline.channels.items():
            if series.t[0] <= self._ends[-1]:
                is_commands = timeline.recorded and name not in timeline.keyframed
                channels[name] = self._of_commands(series) if is_commands else self._of_curve(series)
        mapped = replace(
            without_drive(timeline),
            channels=channels,
            duration=self.duration,
            ticks_ms={name: timeline.ticks_ms[name] for name in channels},
            notes=self._notes(timeline.notes, keeps_every_note),
            jumps=self._jumps(timeline),
            started=None if timeline.started is None else timeline.started + self.kept[0].start,
        )
        if mapped.baseline and self.kept[0].start:
            return replace(mapped, baseline=mapped.first_fix)
        return mapped

    def _holding_old_openings(self, timeline: Timeline) -> Timeline:
        """A stretch of a recording opens with the fix before it. To glide on from an old one would be too quick."""
        track = timeline.track
        if not (track and timeline.recorded):
            return timeline
        starts = self._starts[(self._starts > track.t[0]) & (self._starts < track.t[-1])]
        opening = latest_at(track.t, starts)
        following = opening + 1
        moves = _lie_apart(track.values[opening], track.values[following])
        is_too_quick = moves & is_much_shortened(track.t[opening], track.t[following], opened_at=starts)
        if not is_too_quick.any():
            return timeline
        jumps = np.union1d(timeline.jumps, track.t[following[is_too_quick]]).tolist()
        return replace(timeline, channels=timeline.channels | {LOCATION: track.stepping_at(jumps)}, jumps=jumps)

    def _inside(self, t: Floats, *, margin: float = 0) -> Bools:
        """Which of these times are after the start of a kept stretch, and more than `margin` before its seam."""
        spans = latest_at(self._starts, t)
        limits = np.append((self._ends[:-1] - margin).round(6), np.nextafter(self._ends[-1], np.inf))
        return np.asarray((t > self._starts[spans]) & (t < limits[spans]))

    def _of_commands(self, series: Series) -> Series:
        """Each sample was really sent, so none is made up: a stretch opens with the last one before it."""
        inner = np.flatnonzero(self._inside(series.t))
        starts = self._starts[self._starts >= series.t[0]]
        rows = np.append(latest_at(series.t, starts), inner)
        t = self.new_times(np.append(starts, series.t[inner]))
        order = np.argsort(t, kind="stable")
        is_opening = order < len(starts)
        t = t[order]
        rows = rows[order]

        # A channel whose value has not changed in what is left out is not sent again.
        seams = np.flatnonzero(is_opening[1:]) + 1
        is_unchanged = same(series.values[rows[seams]], series.values[rows[seams - 1]]).all(axis=1)
        is_sent = series.t[rows[seams]] == starts[order[seams]]
        held = series.held[rows]
        held[seams[~is_unchanged] - 1] = True
        kept = np.delete(np.arange(len(t)), seams[is_unchanged & ~is_sent])

        # As in any recording, the last command of a millisecond is its sample.
        kept = kept[np.diff(np.round(t[kept] * 1e6) // 1000, append=np.inf) > 0]
        # A step after a command that goes is one after the command before it.
        return Series(series.channel, t[kept], series.values[rows[kept]], np.logical_or.reduceat(held, kept))

    def _of_curve(self, series: Series) -> Series:
        """Values glide between the samples, so each stretch gets one at both its ends."""
        closings = (self._ends[:-1] - STEP_S).round(6)
        closings = closings[closings > self._starts[:-1]]
        inner = self._inside(series.t, margin=STEP_S)
        added = np.setdiff1d(np.concatenate([self._starts, closings, self._ends[-1:]]), series.t[inner])
        added = added[added >= series.t[0]]

        t = self.new_times(np.append(added, series.t[inner]))
        order = np.argsort(t, kind="stable")
        values = np.vstack([values_at(series, added), series.values[inner]])[order]
        held = np.append(series.held[latest_at(series.t, added)], series.held[inner])[order]
        mapped = Series(series.channel, t[order], values, held).stepping_at(self.offsets[1:])
        return _without_needless(mapped, np.flatnonzero(order < len(added)))

    def _notes(self, notes: list[Note], keeps_every_note: bool) -> list[Note]:
        """A note at the very end of a kept stretch stays too, since it tells where that has led.

        Those that meet at a seam follow it a step apart, in order, since a scenario would join them into one.
        """
        t = np.array([note.t for note in notes], float)
        is_kept = self.keeps(t) | np.isin(t, self._ends)
        mapped: list[Note] = []
        last_old_t = None
        for note, new_t, kept in zip(notes, self.new_times(t).tolist(), is_kept.tolist(), strict=True):
            if not (kept or keeps_every_note):
                continue
            if note.t == last_old_t:
                new_t = mapped[-1].t
            elif mapped and new_t <= mapped[-1].t:
                new_t = min(round(mapped[-1].t + STEP_S, 6), self.duration)
            mapped.append(Note(new_t, note.text))
            last_old_t = note.t
        return mapped

    def _jumps(self, timeline: Timeline) -> list[float]:
        """The source's own, and each seam at which the position changes."""
        own = np.array(timeline.jumps, float)
        jumps = self.new_times(own[self._inside(own)])
        if track := timeline.track:
            before = values_at(track, self._ends[:-1] - STEP_S)
            after = values_at(track, self._starts[1:])
            moves = _lie_apart(before, after)
            jumps = np.union1d(jumps, np.array(self.offsets[1:])[moves])
        return list(jumps.tolist())


def is_much_shortened(departure: ArrayLike, arrival: ArrayLike, *, opened_at: ArrayLike) -> Bools:
    """Whether a leg would be too quick if its first fix were sent only at `opened_at`."""
    share_left_out = np.subtract(opened_at, departure) / np.subtract(arrival, departure)
    return np.asarray(share_left_out > _MOST_LEFT_OUT_OF_A_LEG)


def without_drive(timeline: Timeline) -> Timeline:
    """A route's timeline knows the drive behind it, which no longer fits once its time is edited."""
    return Timeline(**{field.name: getattr(timeline, field.name) for field in fields(Timeline)})


def _lie_apart(fixes: Floats, others: Floats) -> Bools:
    """Row by row. A loss has no place, so it lies apart from nothing."""
    return np.asarray((np.abs(others - fixes)[:, [LAT, LNG]] > 0).any(axis=1))


def _remainder(part: Span, left_out: Iterable[Span]) -> list[Span]:
    kept = []
    start = part.start
    is_untouched = True
    for gap in sorted(left_out):
        if gap.end <= part.start or gap.start >= part.end:
            continue
        if gap.start > start:
            kept.append(Span(start, gap.start))
        start = max(start, gap.end)
        is_untouched = False
    if start < part.end or is_untouched:
        kept.append(Span(start, part.end))
    return kept


def _without_needless(series: Series, added: Indices) -> Series:
    """Without those of the added samples that have the values of both their neighbours."""
    added = added[added > 0]
    following = np.minimum(added + 1, len(series.t) - 1)
    values = series.values
    is_needless = (same(values[added], values[added - 1]) & same(values[added], values[following])).all(axis=1)
    if not is_needless.any():
        return series
    kept = np.delete(np.arange(len(series.t)), added[is_needless])
    return Series(series.channel, series.t[kept], values[kept], series.held[kept])
