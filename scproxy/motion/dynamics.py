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
from scproxy.timeline.samples import (
    ALTITUDE,
    DEFAULT_TICKS_MS,
    LAT,
    LNG,
    STEP_S,
    Floats,
    Series,
    Timeline,
    leg_distances,
)
from scproxy.units import STANDARD_GRAVITY

# One model at the middle of its five years, so that a track gives the same readings on any day.
_MAGNETIC_MODEL = "wmm/WMM_2025.COF"
_MAGNETIC_YEAR = 2027.5
# The model is slow, so the places in one cell share a value. Cells grow until there are no more than so many.
_MAGNETIC_CELL_DEG = 0.1
_MAX_MAGNETIC_CELLS = 1000
# Readings glide between samples, so there is one at least this often in a turn, on a long way and in a climb.
_SAMPLE_EVERY_RAD = 0.1
_SAMPLE_EVERY_M = 50_000
_SAMPLE_EVERY_CLIMB_M = 50
_MAX_SAMPLES_A_LEG = 64
# A sensor that is sent less often than this cannot follow a turn.
_SLOWEST_TICK_MS = 200
# The International Standard Atmosphere stops cooling at this height.
_TROPOPAUSE_M = 11_000


def with_sensors(timeline: Timeline, speed: float = 1) -> Timeline:
    """The timeline with every sensor that it lacks. `speed` is how many times faster the track is travelled."""
    missing = [sensor for sensor in SENSORS if sensor not in timeline.channels]
    if not missing:
        return timeline
    track = timeline.track
    if not track or track.lost.all():
        raise InputError("--derive-sensors needs a track, and this source has no positions")
    pace = speed if math.isfinite(speed) else 1
    sensors = _DerivedSensors(*movement_of(timeline, track), duration=timeline.duration, pace=pace)
    derived = {sensor: getattr(sensors, sensor)() for sensor in missing}
    ticks_ms = dict.fromkeys(missing, _sensor_tick_ms(timeline)) | timeline.ticks_ms
    return replace(timeline, channels=timeline.channels | derived, ticks_ms=ticks_ms)


def _sensor_tick_ms(timeline: Timeline) -> float:
    """The new sensors keep pace with the source's own, unless those are too slow."""
    own = [tick for name, tick in timeline.ticks_ms.items() if name != LOCATION and tick <= _SLOWEST_TICK_MS]
    return min(own, default=DEFAULT_TICKS_MS["sensors"])


class _DerivedSensors(NamedTuple):
    """A phone's movement, with a method for each sensor that feels it."""

    path: Series
    speed: Profile
    heading: Profile
    duration: float
    # How many times faster than its own time the path is travelled.
    pace: float

    def accelerometer(self) -> Series:
        t = self._sample_times(self.heading.rate_changes(), self.speed.rate_changes())
        sideways = self.speed.at(t) * self.heading.rate(t) * self.pace**2
        forward = self.speed.rate(t) * self.pace**2
        return _readings("accelerometer", t, [sideways, forward, STANDARD_GRAVITY], decimals=5)

    def gyroscope(self) -> Series:
        t = self._sample_times(self.heading.rate_changes())
        # A bearing grows clockwise, and z counts counter-clockwise.
        return _readings("gyroscope", t, [0, 0, -self.heading.rate(t) * self.pace], decimals=6)

    def magnetometer(self) -> Series:
        turning = _subdivided(self.heading.t, pieces=np.abs(np.diff(self.heading.values)) / _SAMPLE_EVERY_RAD)
        travelling = self._path_times(pieces=leg_distances(self.path.values) / _SAMPLE_EVERY_M)
        t = self._sample_times(turning, travelling)
        places = values_at(self.path, np.maximum(t, self.path.t[0]))
        north, east, down = _earth_field(places[:, LAT], places[:, LNG])
        level = (north + 1j * east) * np.exp(-1j * self.heading.at(t))
        return _readings("magnetometer", t, [level.imag, level.real, -down], decimals=2)

    def barometer(self) -> Series:
        path = _with_every_altitude(self.path)
        climbs = np.abs(np.diff(path.values[:, ALTITUDE]))
        t = self._sample_times(self._path_times(pieces=climbs / _SAMPLE_EVERY_CLIMB_M))
        altitude = values_at(path, np.maximum(t, path.t[0]))[:, ALTITUDE]
        return _readings("barometer", t, [_standard_pressure(altitude)], decimals=3)

    def _path_times(self, pieces: Floats) -> Floats:
        """The times of the fixes, with each leg in so many pieces and a last moment before each jump."""
        t = self.path.t
        jumps = self.path.held[:-1]
        return np.append(_subdivided(t, np.where(jumps, 1, pieces)), t[1:][jumps] - STEP_S)

    def _sample_times(self, *times: Floats) -> Floats:
        """These times and both ends, in order and to the millisecond."""
        wanted = np.concatenate([[0, self.duration], *times]).round(3)
        return np.unique(np.clip(wanted, 0, self.duration))


def _with_every_altitude(path: Series) -> Series:
    """A fix without an altitude lies between those that have one, or else at sea level."""
    values = path.values.copy()
    known = ~np.isnan(values[:, ALTITUDE])
    if known.any():
        values[~known, ALTITUDE] = np.interp(path.t[~known], path.t[known], values[known, ALTITUDE])
    else:
        values[:, ALTITUDE] = 0
    return replace(path, values=values)


def _standard_pressure(altitude_m: Floats) -> Floats:
    """Hectopascals, by the two formulas of the International Standard Atmosphere."""
    in_troposphere_m = np.clip(altitude_m, -_TROPOPAUSE_M, _TROPOPAUSE_M)
    above_m = np.maximum(altitude_m - _TROPOPAUSE_M, 0)
    pressure = 1013.25 * (1 - in_troposphere_m / 44_330.8) ** 5.25588
    return np.asarray(pressure * np.exp(-above_m / 6341.6))


def _earth_field(lat: Floats, lng: Floats) -> Floats:
    """Rows of µT to the north, to the east and down."""
    cell_deg = _MAGNETIC_CELL_DEG
    while True:
        cell_numbers = lat // cell_deg * 10_000 + lng // cell_deg
        _, firsts, cells = np.unique(cell_numbers, return_index=True, return_inverse=True)
        if len(firsts) <= _MAX_MAGNETIC_CELLS:
            break
        cell_deg *= 2
    model = GeoMag(coefficients_file=_MAGNETIC_MODEL)
    fields = [model.calculate(float(lat[first]), float(lng[first]), alt=0, time=_MAGNETIC_YEAR) for first in firsts]
    nanotesla: Floats = np.array([(field.x, field.y, field.z) for field in fields])
    return nanotesla[cells].T / 1000


def _subdivided(t: Floats, pieces: Floats) -> Floats:
    """These times, with each gap in so many equal pieces."""
    counts = np.clip(np.ceil(pieces), 1, _MAX_SAMPLES_A_LEG)
    ends = np.append(0, np.cumsum(counts))
    return np.interp(np.arange(ends[-1] + 1), ends, t)


def _readings(sensor: str, t: Floats, axes: list[Floats | float], decimals: int) -> Series:
    """A sensor's series, without the samples that lie between two of the same value."""
    values = np.column_stack(np.broadcast_arrays(*axes))
    # Adding 0 turns -0.0 into 0.0.
    values = np.clip(values, -LARGEST, LARGEST).round(decimals) + 0.0
    changes = (values[1:] != values[:-1]).any(axis=1)
    needed = np.append(True, changes) | np.append(changes, True)
    return Series.gliding(sensor, t[needed], values[needed])
