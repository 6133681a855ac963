"""Turns well-shaped keyframes into series: inheritance, losses and steps.

Every keyframe is a whole state, so each one is a row of every channel that has begun. Row 0 is the
baseline, and row n is `timeline[n - 1]`. The work goes column by column, to need little memory.
"""

from typing import Any

import numpy as np

from scproxy.protocol.fields import CHANNELS, LOCATION, LOCATION_FIELDS, REQUIRED_IN_FIX, channel_fields
from scproxy.scenario.model import MOST_PROBLEMS, OMITTED
from scproxy.text import unicode_text
from scproxy.timeline.samples import LAT, LNG, WITHIN_STEP_S, Bools, Floats, Indices, Note, Series, same

_NO_FIX = dict.fromkeys(LOCATION_FIELDS)
_NOTHING_NAMED = dict.fromkeys(LOCATION_FIELDS, OMITTED)


class KeyframeTable:
    """Takes the keyframes in batches, then gives the channels once."""

    def __init__(self, baseline: Any, keyframe_count: int) -> None:
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self.notes: list[Note] = []
        self._t = np.zeros(1 + keyframe_count)
        self._given: dict[str, Floats] = {}
        self._filled = 0
        # For each row, whether it names lat or lng. Known once the channels are given.
        self.names_position = np.zeros(0, bool)
        self.add([baseline | {"at_s": 0}])

    def add(self, keyframes: list[Any]) -> None:
        self._t[self._filled : self._filled + len(keyframes)] = [keyframe["at_s"] for keyframe in keyframes]
        for keyframe in keyframes:
            if text := keyframe.get("note"):
                self.notes.append(Note(round(keyframe["at_s"], 6), unicode_text(text)))
        for channel in CHANNELS:
            self._add_values(channel, keyframes)
        self._filled += len(keyframes)

    def check_times(self, duration: float) -> None:
        before = self._t[:-1]
        at = self._t[1:]
        for index in np.flatnonzero((at < before) | (at > duration))[:MOST_PROBLEMS]:
            if at[index] < before[index]:
                problem = f"is before the keyframe above it, at {before[index]:.15g}"
            else:
                problem = f"is past duration_s, which is {duration:.15g}"
            self.errors.append(f"timeline[{index}].at_s: {at[index]:.15g} {problem}")

    def channels(self) -> dict[str, Series]:
        """They mean nothing if `errors` has entries afterwards."""
        t = self._t.round(6, out=self._t)
        # A keyframe at 0 s takes the baseline's place.
        first_row = 1 if len(t) > 1 and t[1] == 0 else 0
        channels = {}
        for channel in CHANNELS:
            values = self._given.get(channel)
            if values is None:
                continue
            names_channel = (values != OMITTED).any(axis=1)
            if not names_channel.any():
                continue
            if channel == LOCATION:
                self._inherit_location(values, names_channel)
            else:
                _inherit(values)
            begins = max(int(names_channel.argmax()), first_row)
            held = _steps(t[begins:], values[begins:])
            if begins == 0:  # The baseline holds until the first keyframe.
                held[0] = True
            channels[channel] = Series(channel, t[begins:], values[begins:], held)
        return channels

    def _add_values(self, channel: str, keyframes: list[Any]) -> None:
        rows = [row for row, keyframe in enumerate(keyframes, self._filled) if channel in keyframe]
        if not rows:
            return
        values = [keyframe[channel] for keyframe in keyframes if channel in keyframe]
        if channel == LOCATION:
            fixes = (_NO_FIX if fix is None else _NOTHING_NAMED | fix for fix in values)
            values = [list(fix.values()) for fix in fixes]
        if channel not in self._given:
            self._given[channel] = np.full((len(self._t), len(channel_fields(channel))), OMITTED)
        self._given[channel][rows] = np.array(values, float)  # Null becomes NaN.

    def _inherit_location(self, values: Floats, names_location: Bools) -> None:
        lat, lng = values[:, LAT], values[:, LNG]
        self.names_position = (lat != OMITTED) | (lng != OMITTED)
        loses = np.isnan(lat) | np.isnan(lng)
        recovers = np.isfinite(lat) & np.isfinite(lng)
        lost = loses[_latest(loses | recovers)]
        for row in np.flatnonzero(lost & names_location & ~loses)[:MOST_PROBLEMS]:
            self.warnings.append(f"{_location_at(row)}: has no effect, since only both lat and lng end a signal loss")
        fixes = names_location & ~lost
        if fixes.any():
            first = int(fixes.argmax())
            for key, value in zip(REQUIRED_IN_FIX, values[first], strict=False):
                if value == OMITTED:
                    self.errors.append(f"{_location_at(first)}.{key}: is required in the first fix")
        values[lost] = OMITTED  # So that a recovery inherits from the last fix.
        _inherit(values)
        values[lost] = np.nan


def _location_at(row: int) -> str:
    return f"timeline[{row - 1}].location" if row else "baseline.location"


def _latest(marked: Bools) -> Indices:
    """For each row, the last marked one up to it, or else 0."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), 0))


def _inherit(values: Floats) -> None:
    for column in values.T:
        column[:] = column[_latest(column != OMITTED)]
        column[column == OMITTED] = np.nan


def _steps(t: Floats, values: Floats) -> Bools:
    """For each row, whether the next one changes a value at once, or changes a steady one within a millisecond."""
    gaps = np.diff(t)
    at_once = gaps == 0
    close = gaps <= WITHIN_STEP_S
    steps = np.zeros(len(t), bool)
    if not close.any():
        return steps
    for column in values.T:
        steady = same(column[:-1], column[1:])
        was_steady = np.append(True, steady[:-1])
        steps[:-1] |= close & ~steady & (at_once | was_steady)
    return steps
