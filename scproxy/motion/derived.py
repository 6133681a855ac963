"""Speed and bearing worked out from the track itself."""

from dataclasses import replace

import numpy as np

from scproxy.motion.legs import Legs, measure_legs
from scproxy.protocol.fields import LARGEST, LOCATION
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.samples import BEARING, SPEED, STEP_S, WITHIN_STEP_S, Floats, Series, Timeline, leg_distances

# A source counts as moving, for the hint, when it covers this much ground.
_MOVING_SOURCE_M = 50
_MOTION = [SPEED, BEARING]


def _ground_covered(series: Series) -> Floats:
    """Metres from each fix to the next. A hold, a jump or a loss covers no ground."""
    metres = leg_distances(series.values)
    return np.where(series.held[:-1] | np.isnan(metres), 0, metres)


def lacks_motion(series: Series) -> bool:
    """Whether the track moves although no fix tells a speed or a bearing."""
    return bool(np.isnan(series.values[:, [SPEED, BEARING]]).all() and _ground_covered(series).sum() > _MOVING_SOURCE_M)


def states_speed_while_moving(series: Series) -> bool:
    """Whether playing the track faster or slower would contradict the speeds that its fixes tell."""
    return bool(_ground_covered(series)[series.values[:-1, SPEED] > 0].sum() > _MOVING_SOURCE_M)


def with_motion(timeline: Timeline, *, overwrite: bool = False) -> Timeline:
    """The timeline with the track's speed and bearing wherever a fix lacks them, or with `overwrite` everywhere."""
    if not (track := timeline.track):
        return timeline
    if len(track.t) == 1:
        return _with_track(timeline, track.t, _filled(track.values, np.array([[0, np.nan]]), overwrite))
    legs = measure_legs(track, keyframes=LOCATION in timeline.keyframed)
    on_legs = np.column_stack([np.abs(legs.velocity), legs.headings(np.nan)])
    at_fixes = _at_fixes(track, legs, on_legs)
    filled = _filled(track.values, at_fixes, overwrite)

    # A long leg keeps its speed and bearing to its last millisecond.
    long = np.flatnonzero(legs.travel & legs.long)
    long = long[overwrite | np.isnan(track.values[long][:, _MOTION]).any(axis=1)]
    ends_t = (track.t[long + 1] - STEP_S).round(6)
    ends = _filled(values_at(track, ends_t), on_legs[long], overwrite)
    differs = ~np.isclose(ends, filled[long + 1], rtol=0, equal_nan=True)[:, _MOTION].all(axis=1)

    # The last fix before a loss or the end is repeated until then, at rest.
    waits = np.diff(track.t, append=timeline.duration) > timeline.ticks_ms[LOCATION] / 1000 + STEP_S
    last = np.flatnonzero(np.append(track.lost[1:], True) & waits & (at_fixes[:, 0] > 0))
    last = last[overwrite | np.isnan(track.values[last, SPEED])]
    rests = _filled(track.values[last], at_fixes[last] * [0, 1], overwrite)
    t = np.concatenate([track.t, ends_t[differs], (track.t[last] + STEP_S).round(6)])
    return _with_track(timeline, t, np.vstack([filled, ends[differs], rests]))


def _at_fixes(track: Series, legs: Legs, on_legs: Floats) -> Floats:
    """Speed and heading at each fix: those of the leg that it starts, or between close fixes, of the curve."""
    motion = np.vstack([on_legs, on_legs[-1] * [0, 1]])
    # Where travel ends without a hold, the fix arrives as the leg that led to it.
    holds = track.held[:-1] & (legs.seconds > WITHIN_STEP_S) & ~track.lost[1:]
    arriving = np.flatnonzero(legs.travel & np.append(~legs.travel[1:] & ~holds[1:], True))
    motion[arriving + 1] = on_legs[arriving]

    close = legs.travel & ~legs.long
    between = np.flatnonzero(close[:-1] & close[1:])
    share = legs.seconds[between] / (legs.seconds[between] + legs.seconds[between + 1])
    motion[between + 1] = on_legs[between] + (on_legs[between + 1] - on_legs[between]) * share[:, None]
    return motion


def _filled(fixes: Floats, motion: Floats, overwrite: bool) -> Floats:
    derived = np.column_stack([np.minimum(motion[:, 0], LARGEST), np.degrees(motion[:, 1]).round(2) % 360]).round(3)
    wanted = (overwrite | np.isnan(fixes[:, _MOTION])) & ~np.isnan(derived) & ~np.isnan(fixes[:, :1])
    return np.hstack([fixes[:, :SPEED], np.where(wanted, derived, fixes[:, _MOTION])])


def _with_track(timeline: Timeline, t: Floats, values: Floats) -> Timeline:
    """The track's own samples come first, and keep their holds. Those after them are sorted in."""
    held, order = timeline.channels[LOCATION].held, np.argsort(t, kind="stable")
    track = Series(LOCATION, t[order], values[order], np.pad(held, (0, len(t) - len(held)))[order])
    return replace(timeline, channels=timeline.channels | {LOCATION: track})
