"""Works out from a trace's own values which units it has, and whether it lacks gravity. The rules are lint's."""

from typing import NamedTuple

import numpy as np

from scproxy.plausibility.bearings import BEARING_UNITS
from scproxy.plausibility.fixes import TrackCheck
from scproxy.plausibility.sensor_units import USUAL_MAGNITUDE, describe_magnitude, is_impossible, likely_unit
from scproxy.plausibility.speeds import SPEED_UNITS
from scproxy.timeline.samples import BEARING, SPEED, Floats, Series
from scproxy.traces.tables.headers import INVERTED
from scproxy.traces.tables.units import factor_of
from scproxy.traces.tables.vocabulary import SENSOR_FIELDS
from scproxy.traces.trace import ACCELEROMETER, GRAVITY, LINEAR, Rows, Trace

# A unit holds throughout a track if fewer than this share of its fixes fit the protocol's own unit.
_FEW_AGREEING = 0.25
# With gravity in it, the middle half of the accelerations lies within these, in g.
_LOWEST_G = 0.85
_HIGHEST_G = 1.2
# No phone is shaken so hard that this is its usual acceleration, in g.
_MOST_USUAL_G = 2
# A usual acceleration of under half of gravity cannot include it.
_WITHOUT_GRAVITY_MPS2 = 5
# Nearly all of gravity on the y or the z axis, but the wrong way round for a phone that is upright or face up.
_UPSIDE_DOWN_MPS2 = -8
# Readings above this percentile may be glitches.
_PEAK_PERCENTILE = 98


class _Quartiles(NamedTuple):
    low: float
    typical: float
    high: float


def check_track(trace: Trace, track: Series) -> None:
    """Say where the fixes contradict their own track, and convert values whose unit the file left open."""
    check = TrackCheck(wall_clock=False)
    check.add(track.t, track.values, np.arange(len(track.t)))
    for found in check.suspicions():
        about_speed = found.rule == "speed-unit"
        throughout = found.agreeing < _FEW_AGREEING * found.fixes
        if found.unit:
            field = "speed_mps" if about_speed else "bearing_deg"
            outcome = _settle_unit(trace, track.values, field, found.unit, throughout=throughout)
        elif about_speed and (trace.exported or not throughout):
            continue  # The export of a replay at another speed, or a part with poor reception.
        else:
            outcome = "the values are unchanged"
        trace.notices.append(f"{found.evidence}; {outcome}")


def _settle_unit(trace: Trace, values: Floats, field: str, unit: str, *, throughout: bool) -> str:
    """Convert a field that looks like this unit, if that is safe. Returns what became of it, in words."""
    unchanged = f"they look like {unit}, and are unchanged"
    if not throughout:
        return unchanged
    # A header that says degrees does not say where they count from.
    left_open = field not in trace.named_units or unit == "degrees from east"
    if left_open and not trace.exported:
        if unit in SPEED_UNITS:
            values[:, SPEED] = (values[:, SPEED] / SPEED_UNITS[unit]).round(4)
            return f"the speeds were read as {unit}"
        if unit in BEARING_UNITS:
            values[:, BEARING] = np.degrees(BEARING_UNITS[unit](values[:, BEARING])).round(4) % 360
            return f"the bearings were read as {unit}"
    return unchanged + _way_out(trace, field, unit)


def convert_readings(trace: Trace, channels: list[str]) -> None:
    """Of the sensors of one table, convert those that name no unit and whose size leaves no doubt about it."""
    sizes = {}
    for channel in channels:
        names_its_unit = SENSOR_FIELDS[channel][0] in trace.named_units
        if channel in trace.channels and not names_its_unit:
            magnitudes = _magnitudes(trace.channels[channel].values)
            sizes[channel] = _Quartiles(*np.percentile(magnitudes, [25, 50, 75]))
    for channel, unit in _evident_units(sizes).items():
        trace.channels[channel].values *= factor_of(channel, unit) or 1
        name = channel.replace("_", " ")
        trace.notices.append(f"the {name} column names no unit, and its values were read as {unit}")


def _evident_units(sizes: dict[str, _Quartiles]) -> dict[str, str]:
    units = {}
    for channel, size in sizes.items():
        if channel in (ACCELEROMETER, GRAVITY) and size.low > _LOWEST_G and size.high < _HIGHEST_G:
            units[channel] = "g"
        elif channel == "barometer":
            unit = likely_unit(channel, size.typical)
            if unit in ("Pa", "kPa"):
                units[channel] = unit
    # Acceleration without gravity has no telling size, but it shares the unit of the gravity beside it.
    if GRAVITY in units:
        for channel in (LINEAR, ACCELEROMETER):
            if channel in sizes and sizes[channel].typical < _MOST_USUAL_G:
                units[channel] = "g"
    return units


def include_gravity(trace: Trace) -> None:
    """Make the accelerometer that the protocol wants, from whichever accelerations the trace has."""
    linear = trace.channels.pop(LINEAR, None)
    gravity = trace.channels.pop(GRAVITY, None)
    total = trace.channels.get(ACCELEROMETER)
    if total is None:
        if linear is not None:
            _add_gravity(trace, linear, gravity)
    elif trace.exported or np.median(_magnitudes(total.values)) > _WITHOUT_GRAVITY_MPS2:
        return
    elif gravity is None:
        trace.notices.append("the acceleration seems to lack gravity, which the protocol expects; it is unchanged")
    else:
        trace.notices.append("the acceleration lacks gravity, so the gravity columns were added to it")
        _add_gravity(trace, total, gravity)


def _add_gravity(trace: Trace, linear: Rows, gravity: Rows | None) -> None:
    if gravity is None or not np.isfinite(gravity.t).any():
        trace.leave_out(len(linear), "acceleration reading(s) without gravity (export gravity or the accelerometer)")
        return
    timed_rows = int(np.isfinite(gravity.t).sum())
    timed = gravity[np.argsort(gravity.t)[:timed_rows]]
    at_same_times = np.column_stack([np.interp(linear.t, timed.t, axis) for axis in timed.values.T])
    linear.values = linear.values + at_same_times
    trace.channels[ACCELEROMETER] = linear


def check_readings(trace: Trace, sensor: str, readings: Series) -> None:
    """Say where most readings are odd, or more than a few glitches are impossible."""
    low, high = USUAL_MAGNITUDE[sensor]
    typical, peak = np.percentile(_magnitudes(readings.values), [50, _PEAK_PERCENTILE]).tolist()
    only_peaks_are_odd = low <= typical <= high and is_impossible(sensor, peak)
    size = peak if only_peaks_are_odd else typical
    # Too little acceleration has been reported already, as a lack of gravity.
    if size > high or (size < low and sensor != ACCELEROMETER):
        way_out = _way_out(trace, sensor, likely_unit(sensor, size))
        trace.notices.append(f"{describe_magnitude(sensor, size)}; the values are unchanged{way_out}")
    if sensor == ACCELEROMETER and not trace.signs_known:
        _check_signs(trace, readings)


def _check_signs(trace: Trace, accelerations: Series) -> None:
    way_out = _way_out(trace, ACCELEROMETER, INVERTED)
    if way_out and np.median(accelerations.values[:, 1:], axis=0).min() < _UPSIDE_DOWN_MPS2:
        trace.notices.append(f"the device is face down or upside down, or else its signs are an iPhone's{way_out}")


def _magnitudes(vectors: Floats) -> Floats:
    return np.asarray(np.linalg.norm(vectors, axis=1))


def _way_out(trace: Trace, name: str, unit: str | None) -> str:
    """The end of a notice, with the options that read a field or a sensor in this unit. Only a table has any."""
    options = [trace.columns[field] for field in SENSOR_FIELDS.get(name, [name]) if field in trace.columns]
    if not options or not unit or trace.exported:
        return ""
    return "; to convert them, pass " + " ".join(options).replace("(UNIT)", f"({unit})")
