"""Works out from a trace's own values which units it has, and whether it lacks gravity. The rules are lint's."""

import numpy as np

from scproxy.plausibility.cross_check import BEARING_UNITS, SPEED_UNITS
from scproxy.plausibility.fixes import TrackCheck
from scproxy.plausibility.sensor_units import USUAL_MAGNITUDE, describe_magnitude, is_impossible, likely_unit
from scproxy.timeline.samples import BEARING, SPEED, Series
from scproxy.traces.tables.headers import INVERTED
from scproxy.traces.tables.vocabulary import SENSOR_FIELDS, factor_of
from scproxy.traces.trace import ACCELEROMETER, GRAVITY, LINEAR, Trace

_WITHOUT_GRAVITY_MPS2 = 5


def check_track(trace: Trace, track: Series) -> None:
    """Say where the fixes contradict their own track, and convert values whose unit the file left open."""
    check = TrackCheck(wall_clock=False)
    check.add(track.t, track.values, np.arange(len(track.t)))
    for found in check.suspicions():
        unit, values = found.unit, track.values
        field, noun = ("speed_mps", "speeds") if found.rule == "speed-unit" else ("bearing_deg", "bearings")
        throughout = 4 * found.agreeing < found.fixes
        if found.rule == "speed-unit" and not unit and (trace.exported or not throughout):
            continue  # The export of a replay at another speed, or a part with poor reception.
        left_open = not trace.exported and (field not in trace.named_units or unit == "degrees from east")
        outcome = f"the {noun} were read as {unit}"
        if throughout and left_open and unit in SPEED_UNITS:
            values[:, SPEED] = (values[:, SPEED] / SPEED_UNITS[unit]).round(4)
        elif throughout and left_open and unit in BEARING_UNITS:
            values[:, BEARING] = np.degrees(BEARING_UNITS[unit](values[:, BEARING])).round(4) % 360
        elif unit:
            outcome = f"they look like {unit}, and are unchanged" + _way_out(trace, field, unit) * throughout
        else:
            outcome = "the values are unchanged"
        trace.notices.append(f"{found.evidence}; {outcome}")


def convert_readings(trace: Trace, channels: list[str]) -> None:
    """Of the sensors of one table, convert those that name no unit and whose size leaves no doubt about it."""
    left_open = [channel for channel in channels if SENSOR_FIELDS[channel][0] not in trace.named_units]
    found = {channel: trace.channels[channel] for channel in left_open if channel in trace.channels}
    sizes = {name: np.percentile(np.linalg.norm(rows.values, axis=1), [25, 50, 75]) for name, rows in found.items()}
    units = {}
    for channel, (low, typical, high) in sizes.items():
        if channel in (ACCELEROMETER, GRAVITY) and low > 0.85 and high < 1.2:
            units[channel] = "g"
        elif channel == "barometer" and (unit := likely_unit(channel, typical)) in ("Pa", "kPa"):
            units[channel] = unit
    # Acceleration without gravity has no telling size, but it shares the unit of the gravity beside it.
    if GRAVITY in units:
        units |= {name: "g" for name in (LINEAR, ACCELEROMETER) if name in found and sizes[name][1] < 2}
    for name, unit in units.items():
        found[name].values *= factor_of(name, unit) or 1
        trace.notices.append(f"the {name.replace('_', ' ')} column names no unit, and its values were read as {unit}")


def include_gravity(trace: Trace) -> None:
    channels = trace.channels
    linear, gravity, total = channels.pop(LINEAR, None), channels.pop(GRAVITY, None), channels.get(ACCELEROMETER)
    if total is not None:
        if trace.exported or np.median(np.linalg.norm(total.values, axis=1)) > _WITHOUT_GRAVITY_MPS2:
            return
        if gravity is None:
            trace.notices.append("the acceleration seems to lack gravity, which the protocol expects; it is unchanged")
            return
        trace.notices.append("the acceleration lacks gravity, so the gravity columns were added to it")
        linear = total
    if linear is None:
        return
    if gravity is None or not np.isfinite(gravity.t).any():
        trace.leave_out(len(linear), "acceleration reading(s) without gravity (export gravity or the accelerometer)")
        return
    timed = gravity[np.argsort(gravity.t)[: int(np.isfinite(gravity.t).sum())]]
    linear.values = linear.values + np.column_stack([np.interp(linear.t, timed.t, axis) for axis in timed.values.T])
    channels[ACCELEROMETER] = linear


def check_readings(trace: Trace, sensor: str, readings: Series) -> None:
    """Say where most readings are odd, or more than a few glitches are impossible."""
    low, high = USUAL_MAGNITUDE[sensor]
    typical, peak = np.percentile(np.linalg.norm(readings.values, axis=1), [50, 98]).tolist()
    size = peak if low <= typical <= high and is_impossible(sensor, peak) else typical
    # Too little acceleration has been reported already, as a lack of gravity.
    if size > high or (size < low and sensor != ACCELEROMETER):
        way_out = _way_out(trace, sensor, likely_unit(sensor, size))
        trace.notices.append(f"{describe_magnitude(sensor, size)}; the values are unchanged{way_out}")
    way_out = _way_out(trace, sensor, INVERTED) if sensor == ACCELEROMETER and not trace.signs_known else ""
    if way_out and np.median(readings.values[:, 1:], axis=0).min() < -8:
        trace.notices.append(f"the device is face down or upside down, or else its signs are an iPhone's{way_out}")


def _way_out(trace: Trace, name: str, unit: str | None) -> str:
    options = [trace.columns[field] for field in SENSOR_FIELDS.get(name, [name]) if field in trace.columns]
    if not (options and unit) or trace.exported:
        return ""
    return "; to convert them, pass " + " ".join(options).replace("(UNIT)", f"({unit})")
