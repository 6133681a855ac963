"""A table that logs a fast sensor often repeats the latest position on every row. This finds the real fixes."""

import numpy as np

from scproxy.timeline.samples import Bools, Floats, median_gap, same

# A receiver gives a fix about once a second, so quicker rows belong to a sensor.
_QUICKER_THAN_FIXES_S = 0.9
# Positions that change less often than this show stops, and not the receiver's period.
_LONGEST_FIX_PERIOD_S = 10


def fresh_fixes(t: Floats, places: Floats, *, beside_sensors: bool) -> Bools:
    """The rows that stand for a new fix."""
    every_row = np.ones(len(t), bool)
    if not len(t):
        return every_row
    moved = np.append(True, ~same(places[1:], places[:-1]).all(axis=1))
    first_rows = np.flatnonzero(moved)
    # The sensor may be one that we do not know.
    has_sensor = beside_sensors or (len(first_rows) > 1 and _usual_gap(t) < _QUICKER_THAN_FIXES_S)
    rows_per_place = np.median(np.diff(first_rows, append=len(t)))
    if not has_sensor or rows_per_place < 2:
        return every_row

    # At a stop the fix is the same for many periods. One row stays for each, or the stop would become a slow glide.
    arrivals = t[first_rows]
    period = _usual_gap(arrivals[1:])
    if period > _LONGEST_FIX_PERIOD_S:
        period = 1
    place = np.cumsum(moved) - 1
    periods_there = np.floor(np.abs(t - arrivals[place]) / period + 1e-6)
    opens_a_period = np.diff(periods_there, prepend=0) > 0
    until_next_place = np.abs(np.append(arrivals[1:], np.inf)[place] - t)
    return np.asarray(moved | (opens_a_period & (until_next_place > period / 2)))


def _usual_gap(t: Floats) -> float:
    return abs(median_gap(t[~np.isnan(t)]) or 1)
