"""The movement along a track: a speed and a heading that change gradually, also where there is no fix."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scproxy import geo
from scproxy.motion.driven_timeline import DrivenTimeline
from scproxy.motion.legs import LONG_LEG_S, Legs, measure_legs
from scproxy.timeline.samples import (
    BEARING,
    LAT,
    LNG,
    MICROSECOND,
    STEP_S,
    WITHIN_STEP_S,
    Bools,
    Floats,
    Series,
    Timeline,
    leg_distances,
)

# Between long legs, a change takes at least this long, and longer if it would exceed this acceleration.
_CORNER_S = 4
_CORNER_MPS2 = 2.5
# A sharper corner between long legs is cut.
_SHARP_RAD = 0.6
# The shares of a corner at which its profiles have knots.
_KNOTS = np.linspace(0, 1, 7)
_TURN_AT_REST_RAD_S = 0.4
# No vehicle does this, so the track has jumped.
_IMPOSSIBLE_MPS2 = 30
# Two samples of one moment that are this close are one fix.
_ONE_FIX_M = 2
# A hold or a loss was travel if it needs no more than this many times the pace beside it, plus a creep.
_BRIDGING_PACE = 2
_BRIDGING_CREEP_MPS = 0.5
# A reading takes this long to reach a new value.
_RAMP_S = 0.4


class Profile(NamedTuple):
    """A quantity that runs linearly between knots. `felt` is the same without the changes at jumps."""

    t: Floats
    values: Floats
    felt: Floats

    def at(self, times: Floats) -> Floats:
        return np.interp(times, self.t, self.values)

    def rate(self, times: Floats) -> Floats:
        earlier = np.interp(times - _RAMP_S / 2, self.t, self.felt)
        later = np.interp(times + _RAMP_S / 2, self.t, self.felt)
        return (later - earlier) / _RAMP_S

    def rate_changes(self) -> Floats:
        """The times between which the rate runs linearly."""
        lasting = np.append(True, np.diff(self.t) > MICROSECOND)
        t = self.t[lasting]
        slopes = np.diff(self.felt[lasting]) / np.diff(t)
        bends = t[np.abs(np.diff(slopes, prepend=0, append=0)) > 1e-7]
        # Outwards to whole milliseconds, or the last of a change would be spread over the steady time beside it.
        starts_ms = np.floor(((bends - _RAMP_S / 2) * 1000).round(3))
        ends_ms = np.ceil(((bends + _RAMP_S / 2) * 1000).round(3))
        return np.append(starts_ms / 1000, ends_ms / 1000)


class Movement(NamedTuple):
    # The fixes, with a straight line wherever the way between two of them is unknown, and held before a jump.
    path: Series
    speed: Profile
    # Radians from north, unwrapped.
    heading: Profile


def movement_of(timeline: Timeline, track: Series) -> Movement:
    """A route knows its movement during its losses too."""
    if not isinstance(timeline, DrivenTimeline):
        return _movement_along(track, timeline.duration, keyframes=track.channel in timeline.keyframed)
    drive = timeline.drive
    path = _unbroken(track, drive.duration)
    if not drive.smooth:
        values = np.full((len(drive.places), path.values.shape[1]), np.nan)
        values[:, [LAT, LNG]] = drive.places
        corners = Series(track.channel, drive.times, values, held=np.append(drive.jumps, False))
        return _movement_along(corners, drive.duration, keyframes=True)._replace(path=path)
    # Its corners are rounded already, so the sensors feel the very motion that the fixes report.
    t = np.union1d(drive.changes, np.arange(drive.duration))
    _, _, speeds, bearings = drive.at(t).T
    headings = np.unwrap(np.radians(bearings))
    return Movement(path, Profile(t, speeds, felt=speeds), Profile(t, headings, felt=headings))


def _movement_along(track: Series, duration: float, *, keyframes: bool) -> Movement:
    path = _unbroken(track, duration)
    legs, bridged = _bridge(path, measure_legs(path, keyframes=keyframes))
    stated = path.values[~np.isnan(path.values[:, BEARING]), BEARING]
    headings = legs.headings(otherwise=np.radians(stated[0]) if len(stated) else 0)
    corners = _Corners(legs, bridged, headings)
    return Movement(replace(path, held=np.append(~legs.travel, False)), corners.speed(), corners.heading())


class _Corners:
    """The change from each leg to the next, spread over at most half of each.

    These legs have their times already, so unlike a `Drive` the phone cannot brake for a tight arc.
    """

    def __init__(self, legs: Legs, bridged: Bools, headings: Floats) -> None:
        self._legs = legs
        self._bridged = bridged
        self._first_heading = headings[0]
        self._turns = np.diff(headings)

        # An unknown way is taken to be one long bend, which is longer than its chord.
        bends = np.sinc(np.pad(self._turns, 1).clip(-np.pi / 2, np.pi / 2) / np.pi)
        self._speeds = np.abs(legs.velocity) / np.where(bridged, (bends[:-1] + bends[1:]) / 2, 1)
        self._moving = self._speeds > 0

        # How many seconds before and after its corner each change reaches.
        change = np.abs(np.diff(legs.velocity))
        reach = np.maximum(change / _CORNER_MPS2, _CORNER_S) / 2
        self._halves = legs.seconds / 2
        self._before = np.minimum(self._halves[:-1], reach)
        self._after = np.minimum(self._halves[1:], reach)
        possible = change < _IMPOSSIBLE_MPS2 * (self._before + self._after)
        self._is_felt = legs.travel[:-1] & legs.travel[1:] & possible

        # A sharp corner between long legs is cut, slowing down, so as to come out of it on the track.
        drawn = legs.long & ~bridged & self._moving
        self._is_cut = drawn[:-1] & drawn[1:] & (np.abs(self._turns) > _SHARP_RAD)
        entering = self._speeds[:-1, None][self._is_cut]
        leaving = (self._speeds[1:] * np.exp(1j * self._turns))[self._is_cut, None]
        # The velocity at each knot of each cut corner, with the heading that enters it as north.
        self._in_cuts = entering + (leaving - entering) * _KNOTS

    def speed(self) -> Profile:
        gained = np.outer(np.diff(self._speeds), _KNOTS)
        gained[self._is_cut] = np.abs(self._in_cuts) - self._speeds[:-1, None][self._is_cut]
        return self._profile(self._speeds[0], gained, self._before, self._after)

    def heading(self) -> Profile:
        turned = np.outer(self._turns, _KNOTS)
        turned[self._is_cut] = np.copysign(np.angle(self._in_cuts), self._turns[self._is_cut, None])
        before = np.where(self._bridged[:-1], self._halves[:-1], self._before)
        after = np.where(self._bridged[1:], self._halves[1:], self._after)

        # To set off in a new direction, the phone turns in the last moments of the standstill.
        leg_ends = self._legs.t[1:]
        stood_s = (leg_ends - np.maximum.accumulate(np.where(self._moving, leg_ends, 0)))[:-1]
        turning_s = np.abs(self._turns) / _TURN_AT_REST_RAD_S
        at_rest_s = np.minimum(turning_s, stood_s)
        sets_off = ~self._moving[:-1]
        before = np.where(sets_off, at_rest_s, before)
        after = np.where(sets_off, np.minimum(after, turning_s - at_rest_s), after)
        return self._profile(self._first_heading, turned, before, after)

    def _profile(self, first: float, changes: Floats, before: Floats, after: Floats) -> Profile:
        """`changes` has a row for each corner, of how much has changed at each of its knots."""
        kept = changes.any(axis=1)
        begins = (self._legs.t[1:-1] - before)[kept, None]
        t = np.append(0, begins + (before + after)[kept, None] * _KNOTS)
        steps = np.diff(changes[kept], prepend=0)
        values = first + np.cumsum(np.append(0, steps))
        felt = np.cumsum(np.append(0, np.where(self._is_felt[kept, None], steps, 0)))
        # Only a cut corner needs the knots between its ends.
        needed = np.append(True, self._is_cut[kept, None] | (_KNOTS % 1 == 0))
        return Profile(np.maximum.accumulate(t[needed]), values[needed], felt[needed])


def _unbroken(track: Series, duration: float) -> Series:
    """The fixes alone, held where a loss follows, without twins, and with a last one for a final rest."""
    fixes = np.flatnonzero(~track.lost)
    # A step in another field, such as accuracy, does not interrupt the movement.
    differs_from_next = (np.diff(track.t[fixes]) > WITHIN_STEP_S) | (leg_distances(track.values[fixes]) > _ONE_FIX_M)
    fixes = fixes[np.append(differs_from_next, True)]
    t = track.t[fixes]
    values = track.values[fixes]
    held = (track.held | np.append(track.lost[1:], False))[fixes]

    ends_at_rest = duration - t[-1] > LONG_LEG_S and not track.lost[-1]
    if ends_at_rest or len(t) == 1:
        t = np.append(t, max(duration, t[-1] + STEP_S))
        values = np.vstack([values, values[-1]])
        held = np.append(held, False)
    return Series(track.channel, t, values, held)


def _bridge(path: Series, legs: Legs) -> tuple[Legs, Bools]:
    """Take holds and losses as travel where the pace before or after them explains the distance, and say which."""
    metres = geo.leg_vectors(path.values[:, LAT], path.values[:, LNG])
    velocity = metres / np.maximum(legs.seconds, WITHIN_STEP_S)
    speeds = np.pad(np.abs(legs.velocity), 1)
    pace_beside = np.maximum(speeds[:-2], speeds[2:])
    explained = np.abs(velocity) <= _BRIDGING_PACE * pace_beside + _BRIDGING_CREEP_MPS
    bridged = path.held[:-1] & (legs.seconds > WITHIN_STEP_S) & explained
    velocity[np.abs(velocity) < _BRIDGING_CREEP_MPS] = 0
    return replace(legs, velocity=np.where(bridged, velocity, legs.velocity), travel=legs.travel | bridged), bridged
