"""Makes a run's original hold and step where its faulted version does, so that only the faults part the two."""

from dataclasses import replace

import numpy as np

from scproxy.protocol.fields import LOCATION
from scproxy.timeline.samples import Bools, Floats, Series, Timeline, latest_at


def in_step(original: Timeline, sent: Timeline, *, added: Floats) -> Timeline:
    """`added` are the times of the fixes that a fault sent between the client's own."""
    track = original.track
    if track is None or sent.track is None:
        return original
    repeats = np.setdiff1d(np.intersect1d(added, sent.track.t), track.t)
    repeats = repeats[repeats > track.t[0]]
    if len(repeats):
        track = _repeated_at(track, repeats, held=sent.track.held[latest_at(sent.track.t, repeats)])
    return replace(original, channels=original.channels | {LOCATION: track.stepping_at(sent.jumps)})


def _repeated_at(track: Series, times: Floats, *, held: Bools) -> Series:
    """With its latest fix once more at each of these times."""
    before = latest_at(track.t, times)
    return Series(
        LOCATION,
        t=np.insert(track.t, before + 1, times),
        values=np.insert(track.values, before + 1, track.values[before], axis=0),
        held=np.insert(track.held, before + 1, held),
    )
