"""Plays a journey backwards, for --reverse. Wherever the phone was at a time t, it is now at the end minus t."""

from dataclasses import replace

import numpy as np

from scproxy.errors import InputError
from scproxy.protocol.fields import LOCATION
from scproxy.timeline.samples import (
    BEARING,
    MICROSECOND,
    STEP_S,
    WITHIN_STEP_S,
    Floats,
    Note,
    Series,
    Timeline,
    latest_at,
)
from scproxy.timeline.time_map import without_drive

# Enough for any bearing, and few enough to hide the floating-point error of turning it round.
_BEARING_DECIMALS = 9


def reverse(timeline: Timeline) -> Timeline:
    """The track and the notes alone, since a phone that travels the other way feels other things."""
    track = timeline.track
    if not track or track.lost.all():
        raise InputError("--reverse needs a track, and this source has no positions")
    end = timeline.duration
    backwards, arrivals = _backwards(track, end)
    # A jump led to a fix from the one before it, which is now the one that it leads to.
    jumped_from = latest_at(track.t, np.array(timeline.jumps) - MICROSECOND)
    turned = replace(
        without_drive(timeline),
        channels={LOCATION: backwards},
        ticks_ms={LOCATION: timeline.ticks_ms[LOCATION]},
        keyframed=timeline.keyframed & {LOCATION},
        notes=[Note(round(max(end - note.t, 0), 6), note.text) for note in reversed(timeline.notes)],
        jumps=[t for t in np.unique(arrivals[jumped_from]).tolist() if t > 0],
    )
    return replace(turned, baseline=turned.baseline and turned.first_fix)


def _backwards(track: Series, end: float) -> tuple[Series, Floats]:
    """Also the new time at which each of the track's samples takes effect.

    A value that held after its sample now holds before it, so it needs an earlier sample: its arrival.
    """
    own_t = (end - track.t).round(6)
    # For each sample, what is true of the leg that it begins. The last one holds until the end.
    holds = np.append(track.held[:-1] | track.lost[:-1] | track.lost[1:], True)
    lasts = np.diff(track.t, append=end) > WITHIN_STEP_S
    has_arrival = holds & lasts
    has_arrival[-1] = own_t[-1] > 0

    # Between two holds, a value needs its arrival alone.
    has_own = ~(has_arrival & np.append(False, has_arrival[:-1]))
    after_own = np.where(has_own[1:], STEP_S, 0)
    arrival_t = np.append(own_t[1:] + after_own, 0).round(6)

    # Each sample gives its arrival and then itself, from the last sample to the first.
    wanted = np.column_stack([has_arrival, has_own])[::-1].ravel()
    t = np.column_stack([arrival_t, own_t])[::-1].ravel()[wanted]
    held = np.column_stack([np.ones(len(holds), bool), np.append(False, holds[:-1])])[::-1].ravel()[wanted]
    values = track.values[np.repeat(np.arange(len(holds))[::-1], 2)[wanted]]
    values[:, BEARING] = ((values[:, BEARING] + 180) % 360).round(_BEARING_DECIMALS) % 360
    return Series(LOCATION, t, values, held), np.where(has_arrival, arrival_t, own_t)
