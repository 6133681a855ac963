"""What the sensors of a phone would feel on a track, as it lies flat with its top edge forward.

The axes are Android's: x to the right, y forward, z up. Readings are sampled only where they bend, so their
number follows the track's and not the tick's.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pygeomag import GeoMag  # type: ignore[import-untyped]

from scproxy.errors import InputError
from scproxy.motion.movement import Profile, movement_of
from scproxy.protocol.fields import LARGEST, LOCATION, SENSORS
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.samples import ALTITUDE, DEFAULT_TICKS_MS, STEP_S, Floats, Series, Timeline, leg_distances
from scproxy.units import STANDARD_GRAVITY

# One model at the middle of its five years, so that a track gives the same readings on any day.
_MAGNETIC_MODEL, _MAGNETIC_YEAR = "wmm/WMM_2025.COF", 2027.5
_MAGNETIC_CELL_DEG, _MAX_MAGNETIC_CELLS = 0.1, 1000
# Readings glide between samples, so there is one at least this often.
_SAMPLE_EVERY_RAD, _SAMPLE_EVERY_M, _SAMPLE_EVERY_CLIMB_M = 0.1, 50_000, 50
_MAX_SAMPLES_A_LEG = 64
_SLOWEST_TICK_MS = 200


def with_sensors(timeline: Timeline, speed: float = 1) -> Timeline:
    """The timeline with every sensor that it lacks. `speed` is how many times faster the track is travelled."""
    missing = [sensor for sensor in SENSORS if sensor not in timeline.channels]
    if not missing:
        return timeline
    track = timeline.track
    if not track or track.lost.all():
        raise InputError("--derive-sensors needs a track, and this source has no positions")
    phone = _Phone(*movement_of(timeline, track), timeline.duration, speed if math.isfinite(speed) else 1)
    derived = {sensor: getattr(phone, sensor)() for sensor in missing}
    # The new sensors keep pace with the source's own, unless those are too slow to follow a turn.
    ticks = [tick for name, tick in timeline.ticks_ms.items() if name != LOCATION and tick <= _SLOWEST_TICK_MS]
    ticks_ms = dict.fromkeys(missing, min(ticks, default=DEFAULT_TICKS_MS["sensors"])) | timeline.ticks_ms
    return replace(timeline, channels=timeline.channels | derived, ticks_ms=ticks_ms)


class _Phone(NamedTuple):
    """It has a method for each sensor."""

    # The fixes, with a straight line wherever the way between two of them is unknown, and held before a jump.
    path: Series
    speed: Profile
    # Radians from north, unwrapped.
    heading: Profile
    duration: float
    pace: float

    def accelerometer(self) -> Series:
        t = self._sample_times(self.heading.rate_changes(), self.speed.rate_changes())
        sideways, forward = self.speed.at(t) * self.heading.rate(t), self.speed.rate(t)
        return _readings("accelerometer", t, [sideways * self.pace**2, forward * self.pace**2, STANDARD_GRAVITY], 5)

    def gyroscope(self) -> Series:
        t = self._sample_times(self.heading.rate_changes())
        # A bearing grows clockwise, and z counts counter-clockwise.
        return _readings("gyroscope", t, [0, 0, -self.heading.rate(t) * self.pace], 6)

    def magnetometer(self) -> Series:
        turning = _subdivided(self.heading.t, np.abs(np.diff(self.heading.values)) / _SAMPLE_EVERY_RAD)
        t = self._sample_times(turning, self._path_times(leg_distances(self.path.values) / _SAMPLE_EVERY_M))
        places = values_at(self.path, np.maximum(t, self.path.t[0]))
        north, east, down = _earth_field(*places[:, :2].T)
        level = (north + 1j * east) * np.exp(-1j * self.heading.at(t))
        return _readings("magnetometer", t, [level.imag, level.real, -down], 2)

    def barometer(self) -> Series:
        path, values = self.path, self.path.values.copy()
        known = ~np.isnan(altitudes := values[:, ALTITUDE])
        altitudes[~known] = np.interp(path.t[~known], path.t[known], altitudes[known]) if known.any() else 0
        t = self._sample_times(self._path_times(np.abs(np.diff(altitudes)) / _SAMPLE_EVERY_CLIMB_M))
        altitude = values_at(replace(path, values=values), np.maximum(t, path.t[0]))[:, ALTITUDE]
        return _readings("barometer", t, [_standard_pressure(altitude)], 3)

    def _path_times(self, pieces: Floats) -> Floats:
        """The times of the fixes, with each leg in so many pieces and a last moment before each jump."""
        t, jumps = self.path.t, self.path.held[:-1]
        return np.append(_subdivided(t, np.where(jumps, 1, pieces)), t[1:][jumps] - STEP_S)

    def _sample_times(self, *times: Floats) -> Floats:
        return np.unique(np.clip(np.concatenate([[0, self.duration], *times]).round(3), 0, self.duration))


def _standard_pressure(altitude_m: Floats) -> Floats:
    """Hectopascals in the International Standard Atmosphere, which stops cooling at 11 km."""
    troposphere = 1013.25 * (1 - np.clip(altitude_m, -11_000, 11_000) / 44_330.8) ** 5.25588
    return np.asarray(troposphere * np.exp(-np.maximum(altitude_m - 11_000, 0) / 6341.6))


def _earth_field(lat: Floats, lng: Floats) -> Floats:
    """Rows of µT to the north, to the east and down. The model is slow, so places in one small cell share it."""
    cell = _MAGNETIC_CELL_DEG
    while True:
        _, firsts, cells = np.unique(lat // cell * 10_000 + lng // cell, return_index=True, return_inverse=True)
        if len(firsts) <= _MAX_MAGNETIC_CELLS:
            break
        cell *= 2
    model = GeoMag(coefficients_file=_MAGNETIC_MODEL)
    fields = [model.calculate(float(lat[first]), float(lng[first]), 0, _MAGNETIC_YEAR) for first in firsts]
    nanotesla: Floats = np.array([(field.x, field.y, field.z) for field in fields])
    return nanotesla[cells].T / 1000


def _subdivided(t: Floats, pieces: Floats) -> Floats:
    counts = np.clip(np.ceil(pieces), 1, _MAX_SAMPLES_A_LEG)
    ends = np.append(0, np.cumsum(counts))
    return np.interp(np.arange(ends[-1] + 1), ends, t)


def _readings(sensor: str, t: Floats, axes: list[Floats | float], decimals: int) -> Series:
    # Adding 0 turns -0.0 into 0.0.
    values = np.clip(np.column_stack(np.broadcast_arrays(*axes)), -LARGEST, LARGEST).round(decimals) + 0.0
    changes = (values[1:] != values[:-1]).any(axis=1)
    needed = np.append(True, changes) | np.append(changes, True)
    return Series.gliding(sensor, t[needed], values[needed])
