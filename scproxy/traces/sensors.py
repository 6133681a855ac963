"""Motion sensors and barometer from any format, in the protocol's units and with gravity included."""

import numpy as np

from scproxy.protocol.fields import LARGEST
from scproxy.traces.raw import Rows, Trace

STANDARD_GRAVITY = 9.80665
ACCELEROMETER = "accelerometer"
# Two channels that exist only while reading. The protocol wants their sum.
LINEAR, GRAVITY = "linear_acceleration", "gravity"
_WITHOUT_GRAVITY_MPS2 = 5


def add_readings(trace: Trace, channel: str, rows: Rows) -> None:
    """A row with no value at all is simply not a reading, as in a table that merges several sensors."""
    present = np.abs(rows.values) <= LARGEST / 10
    whole = np.asarray(present.all(axis=1))
    trace.left_out[f"incomplete {channel} reading"] += int((~np.isnan(rows.values).all(axis=1) & ~whole).sum())
    if whole.any():
        trace.channels[channel] = rows[whole]


def infer_unit(trace: Trace, channel: str) -> None:
    """For a column that names no unit: correct the slips that the values themselves make plain."""
    if (rows := trace.channels.get(channel)) is None:
        return
    low, typical, high = np.percentile(np.linalg.norm(rows.values, axis=1), [25, 50, 75])
    unit, factor = "", 1.0
    if channel in (ACCELEROMETER, GRAVITY) and low > 0.85 and high < 1.2:
        unit, factor = "g", STANDARD_GRAVITY
    elif channel == "barometer" and (30_000 < typical < 120_000 or 30 < typical < 120):
        unit, factor = ("Pa", 0.01) if typical > 120 else ("kPa", 10)
    if unit:
        rows.values = rows.values * factor
        trace.notices.append(f"the {channel} column names no unit, and its values were read as {unit}")


def include_gravity(trace: Trace) -> None:
    channels = trace.channels
    linear, gravity, total = channels.pop(LINEAR, None), channels.pop(GRAVITY, None), channels.get(ACCELEROMETER)
    if total is not None:
        if np.median(np.linalg.norm(total.values, axis=1)) > _WITHOUT_GRAVITY_MPS2:
            return
        if gravity is None:
            trace.notices.append("the acceleration seems to lack gravity, which the protocol expects; it is unchanged")
            return
        trace.notices.append("the acceleration lacks gravity, so the gravity columns were added to it")
        linear = total
    if linear is None:
        return
    timed = None if gravity is None else np.argsort(gravity.t)[: int(np.isfinite(gravity.t).sum())]
    if gravity is None or timed is None or not len(timed):
        trace.left_out["acceleration reading without gravity (export the accelerometer or gravity too)"] += len(linear)
        return
    linear.values = linear.values + np.column_stack(
        [np.interp(linear.t, gravity.t[timed], axis) for axis in gravity.values[timed].T]
    )
    channels[ACCELEROMETER] = linear
