"""Extra keyframes wherever engines could read a segment differently: at a wrapping angle, or as a step."""

from collections.abc import Iterable

import numpy as np

from scproxy.protocol.fields import Field, channel_fields
from scproxy.timeline.interpolator import turns_outside
from scproxy.timeline.samples import STEP_S, WITHIN_STEP_S, Floats, Indices, Timeline

# A turn near 180° could be read either way round.
_LARGEST_TURN = 175


class Knots:
    """Keyframes before rounding, with the columns of all channels side by side.

    An angle is in range, and `turns` counts its whole turns.
    """

    def __init__(self, timeline: Timeline, t: Floats, tables: list[Floats]) -> None:
        self.t = t
        self.values = np.hstack(tables)
        self._channels = list(timeline.channels)
        # Both by column.
        self.angles: dict[int, Field] = {}
        self.turns: dict[int, Floats] = {}
        column = 0
        for series in timeline.channels.values():
            for field, samples in zip(channel_fields(series.channel), series.values.T, strict=True):
                if field.circular:
                    self.angles[column] = field
                    self.turns[column] = _turns_at(t, self.values[:, column], series.t, samples)
                column += 1

    def tables(self) -> dict[str, Floats]:
        """Each channel's columns, as a view."""
        widths = np.cumsum([len(channel_fields(channel)) for channel in self._channels])
        return dict(zip(self._channels, np.hsplit(self.values, widths[:-1]), strict=True))

    def change(self, column: int, segments: Indices) -> Floats:
        """How far a column moves along each segment. Nothing moves to or from null."""
        change: Floats = self.values[segments + 1, column] - self.values[segments, column]
        if column in self.turns:
            change += 360 * (self.turns[column][segments + 1] - self.turns[column][segments])
        return np.nan_to_num(change)

    def wrap(self) -> None:
        """Brings every angle into its range."""
        for column, field in self.angles.items():
            outside = turns_outside(self.values[:, column], field)
            self.values[:, column] -= 360 * outside
            self.turns[column] += outside

    def insert(self, times: Floats) -> None:
        """Add keyframes that lie on the present lines."""
        times = np.setdiff1d(np.round(times, 6), self.t)
        segments = np.searchsorted(self.t, times) - 1
        share = (times - self.t[segments]) / (self.t[segments + 1] - self.t[segments])
        rows = self.values[segments]
        for column in range(rows.shape[1]):
            rows[:, column] += self.change(column, segments) * share
        self.t = np.insert(self.t, segments + 1, times)
        self.values = np.insert(self.values, segments + 1, rows, axis=0)
        self.turns = {key: np.insert(turns, segments + 1, turns[segments]) for key, turns in self.turns.items()}
        self.wrap()


def turns_made(angles: Floats) -> Floats:
    """The whole turns to add to each angle so that every step goes the short way."""
    return np.append(0, np.cumsum(-np.round(np.diff(angles) / 360)))


def _turns_at(t: Floats, angles: Floats, sample_t: Floats, samples: Floats) -> Floats:
    """The turns made by `angles`, which lie on the way through `samples`."""
    order = np.argsort(np.concatenate([sample_t, t]), kind="stable")
    turns = turns_made(np.nan_to_num(np.concatenate([samples, angles])[order]))
    return turns[order >= len(sample_t)]


def mend_seams(knots: Knots, sample_times: Floats, columns: Iterable[int]) -> None:
    """Split long turns, and put a pair of keyframes, with no sample between them, on each crossing."""
    knots.wrap()
    for column in columns:
        while len(wide := _wide_turns(knots, column, sample_times)):
            knots.insert((knots.t[wide] + knots.t[wide + 1]) / 2)
        segments = _open_segments(knots, column, sample_times)
        turns = knots.turns[column]
        crossing = segments[turns[segments] != turns[segments + 1]]
        if len(crossing):
            _mend_crossings(knots, column, crossing, sample_times)


def _mend_crossings(knots: Knots, column: int, segments: Indices, sample_times: Floats) -> None:
    turns_before = knots.turns[column][segments]
    turns_after = knots.turns[column][segments + 1]
    crossing_us = _crossing_microseconds(knots, column, segments)
    following = np.searchsorted(sample_times, crossing_us / 1e6, side="right")
    next_millisecond = (crossing_us // 1000 + 1) / 1000
    after = np.minimum.reduce([next_millisecond, sample_times[following], knots.t[segments + 1]])
    before = np.maximum.reduce([after - STEP_S, sample_times[following - 1], knots.t[segments]])
    knots.insert(np.concatenate([before, after]))
    _respell(knots, column, before, turns_before)
    _respell(knots, column, after, turns_after)


def _crossing_microseconds(knots: Knots, column: int, segments: Indices) -> Floats:
    """When each segment crosses the seam. They are whole, so that a crossing on a keyframe cannot round past it."""
    field = knots.angles[column]
    turns = knots.turns[column]
    seam = np.where(turns[segments + 1] > turns[segments], field.high, field.low)
    to_seam = seam - knots.values[segments, column]
    change = knots.change(column, segments)
    share = np.divide(to_seam, change, out=np.zeros(len(change)), where=change != 0)
    start = knots.t[segments]
    end = knots.t[segments + 1]
    crossing = np.floor((start + share * (end - start)) * 1e6 + 1e-3)
    before_end = np.minimum(crossing, np.round(end * 1e6) - 1)
    return np.asarray(np.maximum(before_end, np.round(start * 1e6)))


def _respell(knots: Knots, column: int, times: Floats, turns: Floats) -> None:
    """On the seam itself either spelling is right, so each keyframe gets that of its own side."""
    field = knots.angles[column]
    rows = np.searchsorted(knots.t, np.round(times, 6))
    respelled = knots.values[rows, column] + 360 * (knots.turns[column][rows] - turns)
    knots.values[rows, column] = respelled.clip(field.low, field.high)
    knots.turns[column][rows] = turns


def fill_short_segments(knots: Knots, sample_times: Floats) -> None:
    """A segment of a millisecond may be played as a step, so no sample may depend on its glide."""
    times = sample_times[:-1]
    segments = np.searchsorted(knots.t, times, side="right") - 1
    is_short = np.diff(knots.t) <= WITHIN_STEP_S
    knots.insert(times[is_short[segments]])


def _open_segments(knots: Knots, column: int, sample_times: Floats) -> Indices:
    """Segments along which the angle glides for long enough to be read."""
    is_long = np.diff(knots.t) > WITHIN_STEP_S
    holds_sample = np.searchsorted(sample_times, knots.t[1:]) > np.searchsorted(sample_times, knots.t[:-1], "right")
    present = ~np.isnan(knots.values[:, column])
    return np.flatnonzero((is_long | holds_sample) & present[:-1] & present[1:])


def _wide_turns(knots: Knots, column: int, sample_times: Floats) -> Indices:
    segments = _open_segments(knots, column, sample_times)
    return segments[np.abs(knots.change(column, segments)) > _LARGEST_TURN]
