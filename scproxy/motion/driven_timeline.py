"""The fixes that a phone reports on a drive."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from scproxy.errors import InputError
from scproxy.motion.driving import Drive, check_place_count
from scproxy.protocol.fields import DEFAULT_ACCURACY_M, LOCATION, LOCATION_FIELDS
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.samples import (
    ACCURACY,
    ALTITUDE,
    BEARING,
    LAT,
    LNG,
    MICROSECOND,
    SATELLITES,
    SPEED,
    Floats,
    Note,
    Series,
    Timeline,
)

# A longer route comes of a slip in a speed or a place, and would fill the memory with fixes.
MAX_ROUTE_DAYS = 14


@dataclass(frozen=True)
class DrivenTimeline(Timeline):
    """It keeps its drive, which knows the motion between the fixes and during a loss."""

    drive: Drive = field(kw_only=True)


def timeline_of(
    drive: Drive,
    notes: list[Note],
    *,
    moments: Floats | None = None,
    accuracies: ArrayLike = DEFAULT_ACCURACY_M,
    altitudes: ArrayLike = np.nan,
    satellites: ArrayLike = np.nan,
) -> DrivenTimeline:
    """A fix each second, and at each of the `moments`. An accuracy of NaN is a loss.

    The other fields are those at each place, or else they hold from each moment on.
    """
    days = drive.duration / 86_400
    if not days <= MAX_ROUTE_DAYS:
        raise InputError(f"it takes {days:.4g} days, past the limit of {MAX_ROUTE_DAYS}; check its speeds and places")

    stated_at = drive.times if moments is None else moments
    fields = np.zeros((len(stated_at), len(LOCATION_FIELDS)))
    fields[:, ACCURACY] = accuracies
    fields[:, SATELLITES] = satellites
    fields[:, ALTITUDE] = altitudes
    stated = Series(LOCATION, stated_at, fields, held=np.full(len(stated_at), moments is not None))

    end = float(_next_ms(max(drive.duration, stated_at[-1])))
    t = np.append(np.arange(end), end)
    if moments is not None:
        t = np.union1d(t, _next_ms(moments))
    jumps = _next_ms(drive.times[1:][drive.jumps])
    return DrivenTimeline(
        channels={LOCATION: _with_steps(_track(drive, stated, t, jumps))},
        duration=end,
        ticks_ms={LOCATION: 1000},
        notes=[Note(float(_next_ms(at)), text) for at, text in notes],
        jumps=jumps.tolist(),
        drive=drive,
    )


def _track(drive: Drive, stated: Series, t: Floats, jumps: Floats) -> Series:
    """The fixes at these times: the drive's position and motion, with the other fields as they are stated."""
    values = values_at(stated, t + MICROSECOND).round(2)
    values[:, [LAT, LNG, SPEED, BEARING]] = drive.at(t)
    lost = np.isnan(values[:, ACCURACY])
    values[lost] = np.nan
    still_lost = lost & np.append(False, lost[:-1])
    t = t[~still_lost]
    before_jump = np.isin(np.roll(t, -1), jumps)
    return Series(LOCATION, t, values[~still_lost], held=before_jump)


def _with_steps(track: Series) -> Series:
    """Between ticks a replay sends only steps, so each fix there gets a held sample a millisecond before it."""
    inner = track.t[1:-1]
    is_sent_anyway = track.held[:-2] | track.lost[:-2] | track.lost[1:-1]
    unsent = inner[(inner % 1 > 0) & ~is_sent_anyway]
    before = (unsent * 1000 - 1).round() / 1000
    t = np.union1d(track.t, before)
    held = np.isin(t, np.append(before, track.t[track.held]))
    return Series(LOCATION, t, values_at(track, t).round(8), held)


def smoothed(timeline: Timeline, pace: float) -> Timeline:
    """A track that was paced by --ground-speed, as a car would drive it."""
    fixes = timeline.channels[LOCATION].values
    check_place_count(len(fixes))
    driven = timeline_of(
        Drive(fixes[:, [LAT, LNG]], pace, smooth=True),
        notes=[],
        accuracies=np.nan_to_num(fixes[:, ACCURACY], nan=DEFAULT_ACCURACY_M),
        altitudes=fixes[:, ALTITUDE],
        satellites=fixes[:, SATELLITES],
    )
    return replace(driven, name=timeline.name)


def _next_ms(seconds: Floats | float) -> Floats:
    """Rounded up to a whole millisecond, but not for floating-point error."""
    return np.ceil(np.multiply(seconds, 1000) - 0.0005) / 1000 + 0.0
