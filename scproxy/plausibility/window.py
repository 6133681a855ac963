"""What every rule takes and gives.

A window is a table of consecutive fixes without losses. Each row is a location row, followed by its time and its line.
"""

from typing import NamedTuple

import numpy as np

from scproxy.geo import Vectors, leg_vectors
from scproxy.protocol.fields import LOCATION_FIELDS
from scproxy.timeline.samples import LAT, LNG, SPEED, Bools, Floats

TIME = len(LOCATION_FIELDS)
LINE = TIME + 1
# Fewer moving fixes than this prove nothing.
ENOUGH_FIXES = 12
# Below this a receiver's speed and bearing are mostly noise.
MOVING_MPS = 0.8
# No receiver that stands still states this speed for long.
FROZEN_MPS = 3


class Suspicion(NamedTuple):
    """A rule's verdict on some fixes. Without evidence, it counts the fixes that speak against the rule."""

    rule: str
    # Where the evidence begins, and how many fixes give it.
    line: int
    fixes: int
    evidence: str
    # The unit that the values seem to be in.
    unit: str | None = None
    # How many fixes speak against it.
    agreeing: int = 0

    @classmethod
    def of(cls, fixes: Floats, rule: str, evidence: str, unit: str | None = None) -> "Suspicion":
        return cls(rule, line=int(fixes[0, LINE]), fixes=len(fixes), evidence=evidence, unit=unit)

    @property
    def message(self) -> str:
        """The evidence, and for a speed the unit that it points to. A bearing's evidence names its own."""
        if self.rule == "speed-unit" and self.unit:
            return f"{self.evidence}, so it looks like {self.unit}"
        return self.evidence


def legs_of(window: Floats) -> Vectors:
    return leg_vectors(window[:, LAT], window[:, LNG])


def stated_speeds(window: Floats) -> Floats:
    """For each leg, the mean of what its two fixes state."""
    return (window[:-1, SPEED] + window[1:, SPEED]) / 2


def moving_legs(window: Floats) -> Bools:
    """By the stated speed, or without one by any change of place."""
    speeds = stated_speeds(window)
    changes_place = np.diff(window[:, [LAT, LNG]], axis=0).any(axis=1)
    return np.where(np.isnan(speeds), changes_place, speeds >= MOVING_MPS)


def moves_enough(window: Floats) -> bool:
    return bool(moving_legs(window).sum() + 1 >= ENOUGH_FIXES)


def moving_fixes(window: Floats) -> Floats:
    """The fixes that begin a moving leg, and the one that ends the last."""
    legs = np.flatnonzero(moving_legs(window))
    return window[np.append(legs, legs[-1] + 1)]
