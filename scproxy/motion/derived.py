"""Speed and bearing worked out from the track itself."""

from dataclasses import replace

import numpy as np

from scproxy.motion.legs import Legs, measure_legs
from scproxy.protocol.fields import LARGEST, LOCATION
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.samples import BEARING, LAT, SPEED, STEP_S, WITHIN_STEP_S, Floats, Series, Timeline, leg_distances

# A source counts as moving, for the hint, when it covers this much ground.
_MOVING_SOURCE_M = 50
_MOTION = [SPEED, BEARING]


def _ground_covered(series: Series) -> Floats:
    """Metres from each fix to the next. A hold, a jump or a loss covers no ground."""
    metres = leg_distances(series.values)
    return np.where(series.held[:-1] | np.isnan(metres), 0, metres)


def lacks_motion(series: Series) -> bool:
    """Whether the track moves although no fix tells a speed or a bearing."""
    tells_motion = series.has(SPEED) or series.has(BEARING)
    return not tells_motion and bool(_ground_covered(series).sum() > _MOVING_SOURCE_M)


def states_speed_while_moving(series: Series) -> bool:
    """Whether playing the track faster or slower would contradict the speeds that its fixes tell."""
    states_speed = series.values[:-1, SPEED] > 0
    return bool(_ground_covered(series)[states_speed].sum() > _MOVING_SOURCE_M)


def with_motion(timeline: Timeline, *, overwrite: bool = False) -> Timeline:
    """The timeline with the track's speed and bearing wherever a fix lacks them, or with `overwrite` everywhere."""
    track = timeline.track
    if not track:
        return timeline
    if len(track.t) == 1:
        standing = np.array([[0, np.nan]])
        return _with_track(timeline, track.t, _filled(track.values, standing, overwrite))

    legs = measure_legs(track, keyframes=LOCATION in timeline.keyframed)
    on_legs = np.column_stack([np.abs(legs.velocity), legs.headings(otherwise=np.nan)])
    at_fixes = _at_fixes(track, legs, on_legs)
    filled = _filled(track.values, at_fixes, overwrite)
    ends_t, ends = _ends_of_long_legs(track, legs, on_legs, filled, overwrite)
    rests_t, rests = _rests(timeline, track, at_fixes, overwrite)
    return _with_track(timeline, np.concatenate([track.t, ends_t, rests_t]), np.vstack([filled, ends, rests]))


def _at_fixes(track: Series, legs: Legs, on_legs: Floats) -> Floats:
    """Speed and heading at each fix: those of the leg that it starts, or between close fixes, of the curve."""
    motion = np.vstack([on_legs, _at_rest(on_legs[-1])])
    # Where travel ends without a hold, the fix arrives as the leg that led to it.
    holds = track.held[:-1] & (legs.seconds > WITHIN_STEP_S) & ~track.lost[1:]
    ends_without_hold = np.append(~legs.travel[1:] & ~holds[1:], True)
    arriving = np.flatnonzero(legs.travel & ends_without_hold)
    motion[arriving + 1] = on_legs[arriving]

    close = legs.travel & ~legs.long
    before = np.flatnonzero(close[:-1] & close[1:])
    after = before + 1
    share = legs.seconds[before] / (legs.seconds[before] + legs.seconds[after])
    motion[after] = on_legs[before] + (on_legs[after] - on_legs[before]) * share[:, None]
    return motion


def _ends_of_long_legs(
    track: Series, legs: Legs, on_legs: Floats, filled: Floats, overwrite: bool
) -> tuple[Floats, Floats]:
    """The added samples by which a long leg keeps its speed and bearing to its last millisecond."""
    long = np.flatnonzero(legs.travel & legs.long)
    if not overwrite:
        long = long[np.isnan(track.values[long][:, _MOTION]).any(axis=1)]
    t = (track.t[long + 1] - STEP_S).round(6)
    ends = _filled(values_at(track, t), on_legs[long], overwrite)
    like_next_fix = np.isclose(ends, filled[long + 1], rtol=0, equal_nan=True)[:, _MOTION].all(axis=1)
    return t[~like_next_fix], ends[~like_next_fix]


def _rests(timeline: Timeline, track: Series, at_fixes: Floats, overwrite: bool) -> tuple[Floats, Floats]:
    """The added samples by which the last fix before a loss or the end is at rest while it is repeated."""
    is_last = np.append(track.lost[1:], True)
    is_repeated = np.diff(track.t, append=timeline.duration) > timeline.ticks_ms[LOCATION] / 1000 + STEP_S
    is_moving = at_fixes[:, 0] > 0
    last = np.flatnonzero(is_last & is_repeated & is_moving)
    if not overwrite:
        last = last[np.isnan(track.values[last, SPEED])]
    return (track.t[last] + STEP_S).round(6), _filled(track.values[last], _at_rest(at_fixes[last]), overwrite)


def _at_rest(motion: Floats) -> Floats:
    """No speed, and the same heading."""
    return motion * [0, 1]


def _filled(fixes: Floats, motion: Floats, overwrite: bool) -> Floats:
    """The fixes with this motion, which is rows of a speed and a heading in radians."""
    speeds, headings = motion.T
    bearings = np.degrees(headings).round(2) % 360
    derived = np.column_stack([np.minimum(speeds, LARGEST), bearings]).round(3)
    lost = np.isnan(fixes[:, [LAT]])
    wanted = (overwrite | np.isnan(fixes[:, _MOTION])) & ~np.isnan(derived) & ~lost
    return np.hstack([fixes[:, :SPEED], np.where(wanted, derived, fixes[:, _MOTION])])


def _with_track(timeline: Timeline, t: Floats, values: Floats) -> Timeline:
    """The track's own samples come first, and keep their holds. Those after them are sorted in."""
    own_holds = timeline.channels[LOCATION].held
    held = np.pad(own_holds, (0, len(t) - len(own_holds)))
    order = np.argsort(t, kind="stable")
    track = Series(LOCATION, t[order], values[order], held[order])
    return replace(timeline, channels=timeline.channels | {LOCATION: track})
