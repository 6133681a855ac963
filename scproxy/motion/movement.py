"""The movement along a track: a speed and a heading that change gradually, also where there is no fix."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scproxy import geo
from scproxy.motion.driving import DrivenTimeline
from scproxy.motion.legs import LONG_LEG_S, Legs, measure_legs
from scproxy.timeline.samples import BEARING, STEP_S, WITHIN_STEP_S, Bools, Floats, Series, Timeline, leg_distances

# Between long legs, a change takes at least this long, and longer if it would exceed this acceleration.
_CORNER_S, _CORNER_MPS2 = 4, 2.5
_SHARP_RAD = 0.6
# The shares of a corner at which its profiles have knots.
_KNOTS = np.linspace(0, 1, 7)
_TURN_AT_REST_RAD_S = 0.4
# No vehicle does this, so the track has jumped.
_IMPOSSIBLE_MPS2 = 30
_SAME_PLACE_M = 2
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
        earlier, later = (np.interp(times + side * _RAMP_S / 2, self.t, self.felt) for side in (-1, 1))
        return (later - earlier) / _RAMP_S

    def rate_changes(self) -> Floats:
        """The times between which the rate runs linearly."""
        lasting = np.append(True, np.diff(self.t) > 1e-6)
        t = self.t[lasting]
        slopes = np.diff(self.felt[lasting]) / np.diff(t)
        bends = t[np.abs(np.diff(slopes, prepend=0, append=0)) > 1e-7]
        # Outwards to whole milliseconds, or the last of a change would be spread over the steady time beside it.
        starts, ends = (((bends + side * _RAMP_S / 2) * 1000).round(3) for side in (-1, 1))
        return np.append(np.floor(starts) / 1000, np.ceil(ends) / 1000)


def movement_of(timeline: Timeline, track: Series) -> tuple[Series, Profile, Profile]:
    """The path, the speed and the heading. A route knows them during its losses too."""
    if not isinstance(timeline, DrivenTimeline):
        return _movement_along(track, timeline.duration, keyframes=track.channel in timeline.keyframed)
    drive, path = timeline.drive, _unbroken(track, timeline.drive.duration)
    if not drive.smooth:
        values = np.pad(drive.places, [(0, 0), (0, path.values.shape[1] - 2)], constant_values=np.nan)
        corners = Series(track.channel, drive.times, values, np.append(drive.jumps, False))
        return path, *_movement_along(corners, drive.duration, keyframes=True)[1:]
    # Its corners are rounded already, so the sensors feel the very motion that the fixes report.
    t = np.union1d(drive.changes, np.arange(drive.duration))
    _, _, speeds, bearings = drive.at(t).T
    headings = np.unwrap(np.radians(bearings))
    return path, Profile(t, speeds, speeds), Profile(t, headings, headings)


def _movement_along(track: Series, duration: float, *, keyframes: bool) -> tuple[Series, Profile, Profile]:
    path = _unbroken(track, duration)
    legs, bridged = _bridge(path, measure_legs(path, keyframes=keyframes))
    stated = path.values[~np.isnan(path.values[:, BEARING]), BEARING]
    headings = legs.headings(np.radians(stated[0]) if len(stated) else 0)
    return replace(path, held=np.append(~legs.travel, False)), *_through_corners(legs, bridged, headings)


def _through_corners(legs: Legs, bridged: Bools, headings: Floats) -> tuple[Profile, Profile]:
    """Speed and heading, with the change from each leg to the next spread over at most half of each.

    These legs have their times already, so unlike a `Drive` the phone cannot brake for a tight arc.
    """
    turns, halves = np.diff(headings), legs.seconds / 2
    # An unknown way is taken to be one long bend, which is longer than its chord.
    bends = np.sinc(np.pad(turns, 1).clip(-np.pi / 2, np.pi / 2) / np.pi)
    speeds = np.abs(legs.velocity) / np.where(bridged, (bends[:-1] + bends[1:]) / 2, 1)
    change, moving = np.abs(np.diff(legs.velocity)), speeds > 0
    reach = np.maximum(change / _CORNER_MPS2, _CORNER_S) / 2
    before, after = np.minimum(halves[:-1], reach), np.minimum(halves[1:], reach)
    is_felt = legs.travel[:-1] & legs.travel[1:] & (change < _IMPOSSIBLE_MPS2 * (before + after))

    # A row for each corner, of how much has changed at each of its knots.
    gained, turned = np.outer(np.diff(speeds), _KNOTS), np.outer(turns, _KNOTS)
    # A sharp corner between long legs is cut, slowing down, so as to come out of it on the track.
    drawn = legs.long & ~bridged & moving
    cut = drawn[:-1] & drawn[1:] & (np.abs(turns) > _SHARP_RAD)
    start, end = speeds[:-1, None][cut], (speeds[1:] * np.exp(1j * turns))[cut, None]
    velocity = start + (end - start) * _KNOTS
    gained[cut], turned[cut] = np.abs(velocity) - start, np.copysign(np.angle(velocity), turns[cut, None])

    def profile(first: float, changes: Floats, before: Floats, after: Floats) -> Profile:
        kept = changes.any(axis=1)
        times = (legs.t[1:-1] - before)[kept, None] + (before + after)[kept, None] * _KNOTS
        steps = np.diff(changes[kept], prepend=0)
        needed = np.append(True, cut[kept, None] | (_KNOTS % 1 == 0))
        t, total, felt = (np.append(0, each) for each in (times, steps, steps * is_felt[kept, None]))
        return Profile(np.maximum.accumulate(t[needed]), first + np.cumsum(total)[needed], np.cumsum(felt)[needed])

    speed = profile(speeds[0], gained, before, after)
    before, after = np.where(bridged[:-1], halves[:-1], before), np.where(bridged[1:], halves[1:], after)
    # To set off in a new direction, the phone turns in the last moments of the standstill.
    turning_s = np.abs(turns) / _TURN_AT_REST_RAD_S
    at_rest = np.minimum(turning_s, (legs.t[1:] - np.maximum.accumulate(legs.t[1:] * moving))[:-1])
    before = np.where(moving[:-1], before, at_rest)
    after = np.where(moving[:-1], after, np.minimum(after, turning_s - at_rest))
    return speed, profile(headings[0], turned, before, after)


def _unbroken(track: Series, duration: float) -> Series:
    """The fixes alone, held where a loss follows, without twins, and with a last one for a final rest."""
    fixes = np.flatnonzero(~track.lost)
    t, values = track.t[fixes], track.values[fixes]
    held = track.held[fixes] | np.append(track.lost[1:], False)[fixes]
    # A step in another field, such as accuracy, does not interrupt the movement.
    single = np.append((np.diff(t) > WITHIN_STEP_S) | (leg_distances(values) > _SAME_PLACE_M), True)
    t, values, held = t[single], values[single], held[single]
    if len(t) == 1 or (duration - t[-1] > LONG_LEG_S and not track.lost[-1]):
        t, values = np.append(t, max(duration, t[-1] + STEP_S)), np.vstack([values, values[-1]])
        held = np.append(held, False)
    return Series(track.channel, t, values, held)


def _bridge(path: Series, legs: Legs) -> tuple[Legs, Bools]:
    """Take holds and losses as travel where the pace before or after them explains the distance."""
    metres = geo.leg_vectors(*path.values[:, :2].T)
    velocity = metres / np.maximum(legs.seconds, WITHIN_STEP_S)
    speeds = np.pad(np.abs(legs.velocity), 1)
    pace = np.maximum(speeds[:-2], speeds[2:])
    bridged = path.held[:-1] & (legs.seconds > WITHIN_STEP_S) & (np.abs(velocity) <= 2 * pace + 0.5)
    velocity[np.abs(velocity) < 0.5] = 0
    return Legs(legs.t, np.where(bridged, velocity, legs.velocity), legs.travel | bridged, legs.long), bridged
