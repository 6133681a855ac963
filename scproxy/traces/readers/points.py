"""What GPX, TCX, KML and GeoJSON share: points that are gathered as text, and then read as numbers."""

from collections.abc import Mapping

import numpy as np

from scproxy.traces.cleaning import mark_invalid_positions, read_column
from scproxy.traces.text_columns import TextColumns
from scproxy.traces.times import parse_one_time, parse_times
from scproxy.traces.trace import (
    FIX_COLUMNS,
    GEOID,
    GLIDE,
    HOLD,
    NEW_LINE,
    NO_FIX,
    SEGMENT,
    VERTICAL_ACCURACY,
    Fixes,
    Trace,
)

# An accuracy under Core Location's name for it.
_APPLE_ACCURACY = "horizontal_accuracy"
# What these formats call the fields of a point.
POINT_FIELDS = {
    "time": "time",
    "accuracy": "accuracy_m",
    "accuracy_horizontal": "accuracy_m",
    "hacc": _APPLE_ACCURACY,
    "horizontalaccuracy": _APPLE_ACCURACY,
    "horizontal_accuracy": _APPLE_ACCURACY,
    "vacc": VERTICAL_ACCURACY,
    "verticalaccuracy": VERTICAL_ACCURACY,
    "vertical_accuracy": VERTICAL_ACCURACY,
    "altitudeaccuracy": VERTICAL_ACCURACY,
    "hdop": "hdop",
    "sat": "satellites",
    "ele": "altitude_m",
    "speed": "speed_mps",
    "course": "bearing_deg",
    "bearing": "bearing_deg",
    "cog": "bearing_deg",
}
ONLY_AREAS = "it holds only polygons, which are areas; to go round one, save its outline as a LineString"
_NUMERIC_KEYS = (*FIX_COLUMNS, GEOID, _APPLE_ACCURACY, VERTICAL_ACCURACY, NO_FIX, SEGMENT)


def read_points(trace: Trace, points: TextColumns, bounds: Mapping[str, str] = {}) -> Fixes:
    """The points have the keys of `Fixes`, and `gap`. Other keys are ignored.

    Our own exports have `bounds`, which say when the run starts and ends, and whether it opens with a loss.
    """
    fixes = {key: read_column(trace, key, points.column(key)) for key in points.names() if key in _NUMERIC_KEYS}
    if _APPLE_ACCURACY in fixes:
        accuracy = fixes.pop(_APPLE_ACCURACY)
        fixes["accuracy_m"] = np.where(np.isnan(accuracy), fixes.get("accuracy_m", np.nan), accuracy)
        mark_invalid_positions(trace, fixes)
    if "gap" in points.names():
        gaps = points.column("gap")
        for mark in (HOLD, GLIDE):
            fixes[mark] = np.array([gap == mark for gap in gaps], float)
    fixes[NEW_LINE] = np.isin(np.arange(len(points)), points.line_starts).astype(float)
    fixes["time"] = parse_times(points.column("time"), trace.notices)

    if "starts_at" in bounds:
        trace.exact_start = parse_one_time(bounds["starts_at"])
    if "ends_at" in bounds:
        trace.ends = parse_one_time(bounds["ends_at"])
        trace.exported = True
    if "first_lost_at" in bounds:
        return _opening_with_loss(fixes, parse_one_time(bounds["first_lost_at"]))
    return fixes


def markers_are_the_track(timed_markers: int, line_points: int) -> bool:
    """A few timed markers beside an untimed line only mark its ends. Many are the track."""
    return timed_markers > max(2, line_points / 2)


def _opening_with_loss(fixes: Fixes, lost_at: float) -> Fixes:
    fixes.setdefault(NO_FIX, np.zeros(len(fixes["time"])))
    loss = {"time": lost_at, NO_FIX: 1}
    return {key: np.append(loss.get(key, np.nan), column) for key, column in fixes.items()}
