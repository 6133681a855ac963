"""Chooses the moments at which a route has something to say, so that it stays within a tolerance of a track.

Compaction proposes them. A route does not move quite as a scenario does: it follows great circles, keeps time in
milliseconds, and reports only some of its places. So the writer reads the route back, and `mend` adds what it lacks.
"""

import cmath
import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from scproxy import geo
from scproxy.places import Place
from scproxy.protocol.fields import DEFAULT_ACCURACY_M, LOCATION
from scproxy.scenario.bands import EARTH_MARGIN, MOST_DECIMALS
from scproxy.scenario.compaction import compact
from scproxy.timeline.interpolator import errors, values_at
from scproxy.timeline.options import resolve_tolerances
from scproxy.timeline.samples import (
    ACCURACY,
    LAT,
    LNG,
    WITHIN_STEP_S,
    Bools,
    Floats,
    Indices,
    Note,
    Series,
    Timeline,
    latest_at,
    leg_distances,
)

# Compaction gets this share of the tolerance. The rest is for the ways in which a route moves differently.
_COMPACTED_SHARE = 0.97
# A track that keeps exactly its place for this long waits there.
_SHORTEST_WAIT_S = 2
# Within this time of a wait, a phone that moves is further from it than the tolerance.
_CLEARING_S = 5
# A leg slower than this is a receiver's drift, and becomes a wait if the tolerance allows.
_DRIFT_MPS = 0.2
# So does a leg that is shorter than this share of the tolerance, whatever its pace.
_NEGLIGIBLE_SHARE = 0.1
# A step of a millisecond that goes no further than this only makes a replay send a fix between two ticks.
_SMALLEST_JUMP_M = 0.5
# A route states accuracies to the centimetre, and takes none of 0.
_ACCURACY_DECIMALS = 2
_BEST_ACCURACY_M = 0.01


@dataclass
class Waypoint:
    """Where the phone is at one moment. It travels there from the waypoint before, or waits if that is its place."""

    # None during a loss.
    place: Place | None
    # It waits at the place before, and then is here at once.
    is_jump: bool = False
    # The end of a wait between two ticks has no fix unless it is given one.
    needs_fix: bool = False


class Waypoints:
    """The waypoints of one track, its accuracies and its notes. Each is kept by its time in whole milliseconds."""

    def __init__(self, timeline: Timeline, tolerances: dict[str, float]) -> None:
        """The track has a fix, a sample at 0 s, and at most one sample in a millisecond."""
        track = timeline.channels[LOCATION]
        self._tolerance = tolerances["position"]
        # How far the route may be from a sample, as measured on a sphere.
        self.limit = self._tolerance * EARTH_MARGIN
        self._ms = whole_ms(track.t)
        self._track = _positions(track, self._ms / 1000, jumps=whole_ms(np.array(timeline.jumps)) / 1000)
        self.end_ms = max(int(whole_ms(np.array(timeline.duration))), int(self._ms[-1]))
        self.accuracies = _accuracy_steps(self._ms, track.values[:, ACCURACY], tolerances["accuracy"])
        self.notes: dict[int, list[str]] = {}
        for note in timeline.notes:
            self.notes.setdefault(int(whole_ms(np.array(note.t))), []).append(note.text)
        self._wait_edges = set(self._ms[_ends_of_waits(self._track, self._tolerance)].tolist())
        self.by_ms = self._compacted()
        self._turn_drift_into_waits()
        self._drop_needless()

    @property
    def jump_count(self) -> int:
        return sum(waypoint.is_jump for waypoint in self.by_ms.values())

    def mend(self, apart: Floats) -> bool:
        """`apart` has the route's distance from each sample. Returns whether there was anything left to try."""
        too_far = np.flatnonzero(apart > self.limit)
        times = sorted(self.by_ms)
        legs = latest_at(np.array(times), self._ms[too_far])
        before = {ms: replace(waypoint) for ms, waypoint in self.by_ms.items()}
        firsts = np.flatnonzero(np.diff(legs, prepend=-1))
        for leg, samples in zip(legs[firsts], np.split(too_far, firsts[1:]), strict=True):
            worst = int(samples[apart[samples].argmax()])
            self._mend_sample(worst, times[max(leg - 1, 0) : leg + 3], before)
        return self.by_ms != before

    def _mend_sample(self, sample: int, nearby: list[int], measured: dict[int, Waypoint]) -> None:
        """Tries the cheapest remedy that the `measured` waypoints lacked. `nearby` are the times of those around it."""
        ms = int(self._ms[sample])
        for earlier, later in pairwise(nearby):
            waypoint = self.by_ms[later]
            ends_a_wait = waypoint.place == self.by_ms[earlier].place
            # Without a fix there, the route glides from the whole second before it to the one after.
            if ends_a_wait and later % 1000 and later // 1000 == ms // 1000 and not measured[later].needs_fix:
                waypoint.needs_fix = True
                return
        if self._pin(sample):
            return
        self.by_ms[ms].needs_fix = True
        if sample + 1 < len(self._ms) and not self._track.lost[sample + 1]:
            self._pin(sample + 1)
            self.by_ms[int(self._ms[sample + 1])].is_jump = True

    def _pin(self, sample: int) -> bool:
        """Puts a waypoint exactly on a sample. Returns whether that is new."""
        place = _place(self._track.values[sample])
        waypoint = self.by_ms.setdefault(int(self._ms[sample]), Waypoint(None))
        is_new = waypoint.place != place
        waypoint.place = place
        return is_new

    def _compacted(self) -> dict[int, Waypoint]:
        track = self._track
        stated_ms = np.array([*self.notes, *self.accuracies, self.end_ms])
        # Compaction keeps a keyframe at each note.
        pinned = np.unique([*stated_ms, *self._wait_edges]) / 1000
        timeline = Timeline({LOCATION: track}, self.end_ms / 1000, {}, notes=[Note(t, "") for t in pinned.tolist()])
        keyframes = compact(timeline, resolve_tolerances(self._tolerance * _COMPACTED_SHARE))

        # The others close a hold or cross the antimeridian, and a route needs neither.
        keyframe_ms = np.round(keyframes.t * 1000).astype(int)
        is_wanted = np.isin(keyframe_ms, np.union1d(self._ms, stated_ms))
        jumps = set(self._ms[1:][track.steps & ~track.lost[:-1] & ~track.lost[1:]].tolist())
        return {
            ms: Waypoint(_place(row), is_jump=ms in jumps)
            for ms, row in zip(keyframe_ms[is_wanted].tolist(), keyframes.tables[LOCATION][is_wanted], strict=True)
        }

    def _turn_drift_into_waits(self) -> None:
        for start, end in pairwise(sorted(self.by_ms)):
            origin = self.by_ms[start].place
            goal = self.by_ms[end]
            if origin is None or goal.place is None or goal.is_jump or origin == goal.place:
                continue
            seconds = (end - start) / 1000
            metres = geo.distance(*origin, *goal.place)
            is_drift = seconds >= _SHORTEST_WAIT_S and metres <= _DRIFT_MPS * seconds
            if not is_drift and metres > _NEGLIGIBLE_SHARE * self._tolerance:
                continue
            if self._fits(start, origin, end, origin):
                goal.place = origin

    def _drop_needless(self) -> None:
        """Compaction must pass through the ends of waits and losses, which can cost it a waypoint beside them."""
        times = sorted(self.by_ms)
        earlier = times[0]
        for ms, later in pairwise(times[1:]):
            self._simplify(earlier, ms, later)
            if ms in self.by_ms:
                earlier = ms

    def _simplify(self, earlier: int, ms: int, later: int) -> None:
        """Takes a waypoint between two travels away, or else lets it become a part of the wait beside it."""
        own = self.by_ms[ms]
        before = self.by_ms[earlier].place
        after = self.by_ms[later].place
        if before is None or own.place is None or after is None:
            return
        if own.place in (before, after) or own.is_jump or self.by_ms[later].is_jump:
            return
        is_stated = ms in self.notes or ms in self.accuracies
        if not is_stated and self._fits(earlier, before, later, after):
            del self.by_ms[ms]
            return
        for wait_ms, place in ((earlier, before), (later, after)):
            is_near_wait = wait_ms in self._wait_edges and abs(wait_ms - ms) < _SHORTEST_WAIT_S * 1000
            if is_near_wait and self._fits(earlier, before, ms, place) and self._fits(ms, place, later, after):
                own.place = place
                return

    def _fits(self, start_ms: int, start: Place, end_ms: int, end: Place) -> bool:
        """Whether a steady way between these two is within the tolerance of every sample."""
        samples = slice(np.searchsorted(self._ms, start_ms), np.searchsorted(self._ms, end_ms, side="right"))
        shares = (self._ms[samples] - start_ms) / (end_ms - start_ms)
        way = cmath.rect(float(geo.distance(*start, *end)), math.radians(geo.bearing(*start, *end)))
        lat, lng, _ = geo.follow(*start, np.asarray(shares * way))
        fixes = self._track.values[samples]
        apart = geo.distance(lat, lng, fixes[:, LAT], fixes[:, LNG])
        return bool((apart <= self._tolerance * _COMPACTED_SHARE).all())


def whole_ms(t: Floats) -> Indices:
    """The millisecond in which each time lies."""
    return np.asarray(np.round(t * 1e6) // 1000).astype(int)


def _positions(track: Series, t: Floats, *, jumps: Floats) -> Series:
    """The track at these times, with no field but its position."""
    values = np.full_like(track.values, np.nan)
    values[:, [LAT, LNG]] = track.values[:, [LAT, LNG]]
    is_tiny = (np.diff(t) <= WITHIN_STEP_S) & (leg_distances(values) < _SMALLEST_JUMP_M) & ~np.isin(t[1:], jumps)
    return Series(LOCATION, t, values, held=track.held & ~np.append(is_tiny, False))


def _place(fix: Floats) -> Place | None:
    lat, lng = fix[[LAT, LNG]].round(MOST_DECIMALS).tolist()
    return None if np.isnan(lat) else (lat, lng)


def _ends_of_waits(track: Series, tolerance: float) -> Indices:
    """The samples at which the phone comes to a stay at exactly one place, and those at which it leaves one.

    A parked receiver steps from one such stay to the next. That is neither coming nor leaving.
    """
    stays: Bools = leg_distances(track.values) == 0
    edges = np.flatnonzero(np.diff(stays, prepend=False, append=False)).reshape(-1, 2)
    edges = edges[track.t[edges[:, 1]] - track.t[edges[:, 0]] >= _SHORTEST_WAIT_S]
    beyond = track.t[edges] + [-_CLEARING_S, _CLEARING_S]
    samples = edges.ravel()
    apart = errors("position", track.values[samples], values_at(track, beyond.ravel()))
    return np.asarray(samples[apart > tolerance])


def _accuracy_steps(ms: Indices, accuracies: Floats, tolerance: float) -> dict[int, float]:
    """The fewest changes that keep within the tolerance of each accuracy, by their times."""
    is_stated = ~np.isnan(accuracies)
    ms = ms[is_stated]
    accuracies = accuracies[is_stated]
    if not len(ms):
        return {}
    reach = max(tolerance - _BEST_ACCURACY_M, 0)
    firsts = _runs_within(accuracies, 2 * reach)
    steps = {}
    current = DEFAULT_ACCURACY_M
    for first, run in zip(firsts, np.split(accuracies, firsts[1:]), strict=True):
        typical = float(np.median(run).clip(run.max() - reach, run.min() + reach))
        accuracy = max(round(typical, _ACCURACY_DECIMALS), _BEST_ACCURACY_M)
        if accuracy != current:
            steps[int(ms[first])] = accuracy
            current = accuracy
    return steps


def _runs_within(values: Floats, width: float) -> list[int]:
    """Where each of the fewest runs begins whose values lie within `width` of each other."""
    firsts = [0]
    low = float(values[0])
    high = low
    changes = np.flatnonzero(np.diff(values)) + 1
    for index, value in zip(changes.tolist(), values[changes].tolist(), strict=True):
        low = min(low, value)
        high = max(high, value)
        if high - low > width:
            firsts.append(index)
            low = value
            high = low
    return firsts
