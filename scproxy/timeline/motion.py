"""Speed and bearing worked out from the track itself."""

from bisect import bisect_right

import numpy as np

from scproxy import geo
from scproxy.protocol.fields import LARGEST, Message
from scproxy.timeline.samples import BEARING, LAT, LNG, SPEED, Floats, Series, latest_at, leg_distances

# Below this a track is standing still, and its direction means nothing.
_MOVING_MPS = 0.05
# A source counts as moving, for the hint, when it covers this much ground.
_MOVING_SOURCE_M = 50


def _ground_covered(series: Series) -> Floats:
    """Metres from each fix to the next. A hold, a jump or a loss covers no ground."""
    metres = leg_distances(series.values)
    return np.where(series.held[:-1] | np.isnan(metres), 0, metres)


def lacks_motion(series: Series) -> bool:
    """Whether the track moves although no fix tells a speed or a bearing."""
    return bool(np.isnan(series.values[:, [SPEED, BEARING]]).all() and _ground_covered(series).sum() > _MOVING_SOURCE_M)


class Motion:
    """The speed and bearing of the leg that is under way at each moment."""

    def __init__(self, series: Series) -> None:
        start, end = series.values[:-1], series.values[1:]
        gaps = np.diff(series.t)
        speeds = np.divide(_ground_covered(series), gaps, out=np.zeros(len(gaps)), where=gaps > 0)
        bearings = geo.bearing(start[:, LAT], start[:, LNG], end[:, LAT], end[:, LNG])
        moving = np.flatnonzero(speeds > _MOVING_MPS)
        # While standing, keep facing the way of the last movement, or else of the first.
        latest = latest_at(moving, np.arange(len(series.t)))
        self._bearings: list[float] = bearings[moving[latest]].round(2).tolist() if len(moving) else []
        self._speeds: list[float] = [*speeds.round(3).tolist(), 0.0]
        self._times: list[float] = series.t.tolist()
        self._ends_run: list[bool] = np.append(series.lost[1:], True).tolist()

    def fill(self, t: float, fix: Message) -> Message:
        """The fix with any missing speed and bearing added."""
        leg = max(bisect_right(self._times, t) - 1, 0)
        if leg and self._ends_run[leg] and t == self._times[leg]:
            leg -= 1  # A run's last fix arrives at the speed of the leg that led to it.
        derived = {"speed_mps": self._speeds[leg]} | ({"bearing_deg": self._bearings[leg]} if self._bearings else {})
        return fix if derived.keys() <= fix.keys() else fix | derived | fix


def scale_speed(fix: Message, factor: float) -> Message:
    if factor == 1 or not fix.get("speed_mps"):
        return fix
    return {**fix, "speed_mps": min(fix["speed_mps"] * factor, LARGEST)}
