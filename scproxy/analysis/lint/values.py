"""Checks the values of valid injections: whether a real phone could have given them."""

import math
from collections import Counter
from typing import TYPE_CHECKING

from scproxy.analysis.lint.findings import Diagnosis, Finding, Findings
from scproxy.analysis.lint.wrong_commands import diagnose_partial_null
from scproxy.plausibility.sensor_units import USUAL_MAGNITUDE, describe_magnitude, is_impossible
from scproxy.protocol.fields import LOCATION
from scproxy.recording.events import Exchange

if TYPE_CHECKING:
    from scproxy.plausibility.fixes import TrackCheck


class ValueCheck:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._track: TrackCheck | None = None
        # For each sensor, how many readings it has given, and how many of them had an unusual size.
        self._readings = Counter[str]()
        self._odd_readings = Counter[str]()

    def add(self, channel: str, injections: list[Exchange]) -> None:
        if channel == LOCATION:
            self._add_fixes(injections)
        else:
            self._add_readings(channel, injections)

    def verdicts(self) -> list[Finding]:
        """What is wrong with the track as a whole. This takes a while."""
        if self._track is None:
            return []
        return [
            Diagnosis(suspicion.rule, suspicion.message).found_at(suspicion.line, times=suspicion.fixes)
            for suspicion in self._track.suspicions()
        ]

    def _add_fixes(self, fixes: list[Exchange]) -> None:
        # Not at the top, so that `record` listens without waiting for numpy.
        import numpy as np

        from scproxy.plausibility.fixes import TrackCheck
        from scproxy.timeline.collector import table_of
        from scproxy.timeline.samples import ACCURACY

        times = np.array([fix.t for fix in fixes])
        table = table_of(LOCATION, [fix.asked for fix in fixes])
        lines = np.array([fix.line for fix in fixes])
        if self._track is None:
            self._track = TrackCheck()
        self._track.add(times, table, lines)

        without_accuracy = np.flatnonzero(np.isnan(table[:, ACCURACY]))
        for row in without_accuracy.tolist():
            if diagnosis := diagnose_partial_null(fixes[row].asked):
                self._findings.add(fixes[row], diagnosis)

    def _add_readings(self, sensor: str, readings: list[Exchange]) -> None:
        sizes = [math.hypot(*reading.asked.values) for reading in readings]
        low, high = USUAL_MAGNITUDE[sensor]
        if low <= min(sizes) and max(sizes) <= high:
            self._readings[sensor] += len(sizes)
            return

        for reading, size in zip(readings, sizes, strict=True):
            self._readings[sensor] += 1
            if low <= size <= high:
                continue
            self._odd_readings[sensor] += 1
            # A real run has odd moments, such as a jump. A wrong unit makes most readings odd.
            are_most_odd = 2 * self._odd_readings[sensor] >= self._readings[sensor]
            if are_most_odd or is_impossible(sensor, size):
                diagnosis = Diagnosis("unit-slip", describe_magnitude(sensor, size), topic=sensor)
                self._findings.add(reading, diagnosis)
