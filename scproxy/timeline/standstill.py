"""A phone that stands still has no speed. Where we fill a gap with a standing position, our fixes say so."""

from dataclasses import replace

import numpy as np

from scproxy.protocol.fields import LOCATION
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.samples import MICROSECOND, SPEED, STEP_S, Bools, Series, Timeline
from scproxy.timeline.silences import is_followed_by_silence

# How far inside a gap its made-up fixes lie. Any nearer, and a scenario would send them as steps of their own.
_INSIDE_S = 2 * STEP_S


def standing_still(track: Series, stands: Bools) -> Series:
    """The track with a speed of 0 in each gap that `stands` marks. It has an entry for each sample but the last.

    Such a gap gets two made-up fixes, just inside each of its ends, so the real fixes keep their values.
    All but the speed stays as it was, whether the gap holds or glides.
    """
    claims_speed = np.fmax(track.values[:-1, SPEED], track.values[1:, SPEED]) > 0
    has_room = np.diff(track.t) > 3 * _INSIDE_S
    gaps = np.flatnonzero(stands & claims_speed & has_room & ~track.lost[:-1])
    if not len(gaps):
        return track

    times = np.column_stack([track.t[gaps] + _INSIDE_S, track.t[gaps + 1] - _INSIDE_S]).ravel().round(6)
    fixes = values_at(track, times)
    fixes[:, SPEED] = 0
    # A hold stays only before the real fix that ends it. Any other would be a step, and so a command of its own.
    fixes_hold = np.column_stack([np.zeros(len(gaps), bool), track.held[gaps]]).ravel()
    held = track.held.copy()
    held[gaps] = False

    before = np.repeat(gaps + 1, 2)
    return Series(
        track.channel,
        t=np.insert(track.t, before, times),
        values=np.insert(track.values, before, fixes, axis=0),
        held=np.insert(held, before, fixes_hold),
    )


def standing_in_silences(timeline: Timeline) -> Timeline:
    """A recording's timeline, for whatever fills its silences with ticks. Any other stays as it is."""
    track = timeline.track
    if track is None or not timeline.recorded:
        return timeline
    is_silent = is_followed_by_silence(track, timeline.duration)
    stands = (is_silent & track.held)[:-1]
    if is_silent[-1] and track.values[-1, SPEED] > 0:  # It stands from its last fix to the end.
        at_rest = track.values[-1:].copy()
        at_rest[:, SPEED] = 0
        t = np.append(track.t, timeline.duration)
        track = Series(LOCATION, t, np.vstack([track.values, at_rest]), held=np.append(track.held, False))
        stands = np.append(stands, True)
    return replace(timeline, channels=timeline.channels | {LOCATION: standing_still(track, stands)})


def edges_of_standstills(track: Series) -> Bools:
    """Each fix that `standing_still` made up, with the real fix beside it."""
    at_rest = track.values[:, SPEED] == 0
    is_edge = (at_rest[:-1] != at_rest[1:]) & (np.abs(np.diff(track.t) - _INSIDE_S) <= MICROSECOND)
    return np.asarray(np.append(is_edge, False) | np.append(False, is_edge))


def without_made_up_fixes(track: Series) -> Series:
    """Takes out what `standing_still` put in, for counting the real fixes."""
    is_edge = np.abs(np.diff(track.t) - _INSIDE_S) < MICROSECOND
    at_rest = track.values[:, SPEED] == 0
    stands = at_rest[:-1] & at_rest[1:] & ~is_edge
    real = np.ones(len(track.t), bool)
    real[1:-1] = ~((is_edge[:-1] & stands[1:]) | (stands[:-1] & is_edge[1:]))
    return track.rows(real)
