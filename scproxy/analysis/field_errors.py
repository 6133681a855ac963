"""How far apart two sources are in one field, moment by moment. `diff` and the page both go by this."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from scproxy.protocol.fields import QUANTITIES
from scproxy.sources.fate_times import FateTimes
from scproxy.sources.recorded import RecordingSource
from scproxy.sources.source import Source
from scproxy.timeline.collector import last_of_each_millisecond
from scproxy.timeline.interpolator import errors, values_at
from scproxy.timeline.samples import MICROSECOND, SPEED, Bools, Floats, Series, Timeline, latest_at
from scproxy.timeline.silences import is_followed_by_silence
from scproxy.timeline.ticks import resample

# A live run never hits a step or a loss to the microsecond. A match this near in time is a match.
TIME_SLACK_S = 0.01
# An error that passes its tolerance by less than this comes from rounding.
FLOAT_NOISE = 1e-7
# Nothing is sent during a loss, but a channel with more ticks than this for each command was not the one recorded.
_TICKS_PER_COMMAND = 100


class FieldErrors(NamedTuple):
    """The error at each sample of either source. For the position, also at the end of each hold.

    Between those moments two tracks move in straight lines, so they are never further apart than at one of them.
    """

    # On the first source's own clock.
    t: Floats
    # In the field's unit. Infinite where only one source has a value, and 0 where neither has.
    errors: Floats
    is_sample: Bools

    @property
    def worst(self) -> tuple[float, float] | None:
        """The largest error and its time, over the moments at which it is not infinite."""
        in_both = np.isfinite(self.errors)
        if not in_both.any():
            return None
        index = np.where(in_both, self.errors, -1).argmax()
        return float(self.errors[index]), float(self.t[index])


@dataclass(frozen=True)
class ComparedSource:
    """A source as its target lived through it."""

    timeline: Timeline
    # For a recording, by channel.
    fate_times: dict[str, FateTimes]

    def closes_at(self, channel: str) -> float:
        """When a true value ends a faulted run. Infinite if none does."""
        closing = self.fate_times[channel].closing if channel in self.fate_times else ()
        return float(min(closing, default=np.inf))


class SourcePair:
    """Two sources, ready to be compared."""

    def __init__(self, first: Source, second: Source) -> None:
        self.a = _compared(first, beside=second.timeline)
        self.b = _compared(second, beside=first.timeline)
        self.start = max(first.options.start, 0)

    def has(self, name: str) -> bool:
        """Whether either has this field."""
        field = QUANTITIES[name]
        both = [each.timeline.channels.get(field.channel) for each in (self.a, self.b)]
        return any(series and series.has(field.columns[0]) for series in both)

    def errors(self, name: str, tolerance: float) -> FieldErrors:
        """Of a field that the pair `has`. An error past `tolerance` is forgiven if it is only one of timing."""
        channel = QUANTITIES[name].channel
        a = self.a.timeline.channels.get(channel)
        b = self.b.timeline.channels.get(channel)
        samples = np.unique(np.concatenate([series.t for series in (a, b) if series]))
        if a is None or b is None:
            return FieldErrors(self._on_own_clock(samples), np.full(len(samples), np.inf), np.ones(len(samples), bool))

        t = np.union1d(samples, self._ends_of_holds(a, b)) if name == "position" else samples
        apart = errors(name, values_at(a, t), values_at(b, t))
        if name == "speed":
            self._forgive_standstills(apart, t, a, b)
        _forgive_late_values(apart, t, name, a, b, tolerance)

        is_sample = np.isin(t, samples) if name == "position" else np.ones(len(t), bool)
        closes_at = min(self.a.closes_at(channel), self.b.closes_at(channel))
        counts = (is_sample | np.isfinite(apart)) & (t < closes_at - MICROSECOND / 2)
        counts &= ~_in_a_shared_edge(t, a, b)
        return FieldErrors(self._on_own_clock(t[counts]), apart[counts], is_sample[counts])

    def _on_own_clock(self, t: Floats) -> Floats:
        return np.round(t + self.start, 6)

    def _ends_of_holds(self, a: Series, b: Series) -> Floats:
        ends = []
        for own, other in ((a, b), (b, a)):
            is_hold = (own.steps | own.lost[1:]) & ~own.lost[:-1]
            holds = np.flatnonzero(is_hold & (np.diff(own.t) > TIME_SLACK_S))
            if self.a.timeline.recorded and self.b.timeline.recorded:
                # Where both agents got nothing, it makes no difference whether we read the gap as a hold.
                holds = holds[~_is_gap_of(other, own.t[holds], own.t[holds + 1])]
            ends.append(own.t[holds + 1])
        # The last moment of a hold is just before the value that ends it.
        moments = np.round(np.concatenate(ends) - MICROSECOND, 6)
        return moments[moments > 0]

    def _forgive_standstills(self, apart: Floats, t: Floats, a: Series, b: Series) -> None:
        """In a recording's silence the agent holds the last speed, and the fixes that we make up say 0. Both agree."""
        for own, track, other in ((self.a, a, b), (self.b, b, a)):
            if own.timeline.recorded:
                latest = latest_at(track.t, t)
                is_silent = is_followed_by_silence(track, own.timeline.duration)[latest] & (t > track.t[latest])
                stands = values_at(other, t[is_silent])[:, SPEED] == 0
                apart[np.flatnonzero(is_silent)[stands]] = 0


def _compared(source: Source, *, beside: Timeline) -> ComparedSource:
    if not isinstance(source, RecordingSource):
        return ComparedSource(_as_played(source.timeline, beside=beside), fate_times={})
    timeline = source.timeline
    fate_times = source.fate_times
    # What a replay left unanswered is missing. In a capture it is the tester's work.
    if fate_times and source.recording.is_derived:
        channels = {name: _without(series, fate_times[name].unanswered) for name, series in timeline.channels.items()}
        timeline = replace(timeline, channels=channels)
    return ComparedSource(timeline, fate_times)


def _without(series: Series, times: Floats) -> Series:
    """With no value from each of these times to the next sample."""
    if not len(times):
        return series
    values = series.values.copy()
    # Of the commands in one millisecond, the last is the sample.
    values[np.searchsorted(series.t, times).clip(max=len(series.t) - 1)] = np.nan
    return replace(series, values=values)


def _as_played(timeline: Timeline, *, beside: Timeline) -> Timeline:
    """If `beside` is a recording of this timeline's ticks, only those count: nobody saw what lies between them."""
    if timeline.recorded or not beside.recorded:
        return timeline
    channels = dict(timeline.channels)
    for channel in channels.keys() & beside.channels.keys():
        recorded = beside.channels[channel]
        ticks = timeline.duration * 1000 / timeline.ticks_ms[channel]
        if ticks >= _TICKS_PER_COMMAND * len(recorded.t):
            continue
        played = resample(timeline, [channel]).channels[channel]
        times, values = last_of_each_millisecond(played.t, played.values, origin=0)
        if np.array_equal(times, recorded.t):
            channels[channel] = replace(recorded, values=values)
    return replace(timeline, channels=channels)


def _is_gap_of(series: Series, starts: Floats, ends: Floats) -> Bools:
    """For each stretch, whether it runs from a sample of this series to the next."""
    first = latest_at(series.t, starts + TIME_SLACK_S)
    following = np.minimum(first + 1, len(series.t) - 1)
    starts_alike = np.abs(series.t[first] - starts) <= TIME_SLACK_S
    ends_alike = np.abs(series.t[following] - ends) <= TIME_SLACK_S
    return np.asarray(starts_alike & ends_alike)


def _forgive_late_values(apart: Floats, t: Floats, name: str, a: Series, b: Series, tolerance: float) -> None:
    too_far = np.flatnonzero(apart > tolerance + FLOAT_NOISE)
    # Each must find its value in the other nearby; one side alone would let a spike pass.
    a_in_b = _least_error_nearby(name, fixed=a, shifted=b, times=t[too_far])
    found = too_far[a_in_b <= tolerance]
    b_in_a = _least_error_nearby(name, fixed=b, shifted=a, times=t[found])
    nearby = np.maximum(a_in_b[a_in_b <= tolerance], b_in_a)
    apart[found] = np.where(nearby <= tolerance, nearby, apart[found])


def _least_error_nearby(name: str, *, fixed: Series, shifted: Series, times: Floats) -> Floats:
    wanted = values_at(fixed, times)
    earliest = times - TIME_SLACK_S
    latest = times + TIME_SLACK_S

    def error_at(t: Floats) -> Floats:
        return errors(name, wanted, values_at(shifted, t))

    least = on_time = error_at(times)
    for edge in (earliest, latest):
        at_edge = error_at(edge)
        # A steady glide that passes the value on the way to the edge does so at this share of it.
        share = np.divide(on_time, on_time + at_edge, out=np.zeros(len(times)), where=np.isfinite(on_time))
        least = np.min([least, at_edge, error_at(times + share * (edge - times))], axis=0)

    # Noisy values part so quickly that only the very sample matches, so each is tried.
    first = np.searchsorted(shifted.t, earliest)
    counts = np.searchsorted(shifted.t, latest, side="right") - first
    for nth in range(counts.max(initial=0)):
        rows = np.flatnonzero(counts > nth)
        least[rows] = np.minimum(least[rows], errors(name, wanted[rows], shifted.values[first[rows] + nth]))
    return np.where(_between_close_samples(fixed, times), 0, least)


def _between_close_samples(series: Series, times: Floats) -> Bools:
    """The moments inside a leg that is no longer than the slack. One source may glide there, and the other step."""
    before = latest_at(series.t, times)
    after = np.minimum(before + 1, len(series.t) - 1)
    is_between = (series.t[before] < times) & (times < series.t[after])
    return np.asarray(is_between & (series.t[after] - series.t[before] <= TIME_SLACK_S))


def _in_a_shared_edge(t: Floats, a: Series, b: Series) -> Bools:
    """The moments at which both are losing the signal, or both finding it, and one is a little ahead.

    A recovery may send an old fix just before a new one, so it lasts until the last sample within the slack.
    """
    slack = TIME_SLACK_S + FLOAT_NOISE
    inside = np.zeros(len(t), bool)
    for to_lost in (True, False):
        own = _edges(a, to_lost=to_lost)
        other = _edges(b, to_lost=to_lost)
        if not len(other):
            continue
        nearest = other[latest_at(other, own + slack)]
        is_shared = np.abs(nearest - own) <= slack
        begins = np.minimum(own, nearest)[is_shared]
        ends = np.maximum(own, nearest)[is_shared] if to_lost else begins + slack
        for first, last in zip(np.searchsorted(t, begins), latest_at(t, ends), strict=True):
            inside[first:last] = True
    return inside


def _edges(series: Series, *, to_lost: bool) -> Floats:
    """When it loses the signal, or else when it recovers."""
    lost = series.lost
    changes: Bools = (lost[1:] == to_lost) & (lost[:-1] != to_lost)
    return series.t[1:][changes]
