"""A source's values as the page draws them, and how far two sources are apart."""

from typing import NamedTuple

import numpy as np

from scproxy.analysis.comparison import compare, difference_rows, track_distances
from scproxy.page.content import REPLIES, Distance, DrawnLayer, ListedEvent, Samples, Summary
from scproxy.page.gathering import Gathered
from scproxy.page.listing import difference_events
from scproxy.page.stretches import shifted
from scproxy.protocol.fields import LOCATION, QUANTITIES, SENSORS
from scproxy.sources.source import Source
from scproxy.text import moment
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.options import resolve_tolerances
from scproxy.timeline.samples import LAT, WITHIN_STEP_S, Floats, Series, leg_distances

# No phone travels this far within the time of a step.
_LEAST_STEP_M = 1
# Two more than the readout has.
_DISTANCE_DECIMALS = 4


def shown_channels(source: Source | None) -> dict[str, Series]:
    """The chosen part of a source. A timeline begins at 0, but the page keeps the source's own times."""
    if source is None:
        return {}
    start = max(source.options.start, 0)
    return {name: shifted(series, start) for name, series in source.timeline.channels.items()}


def shown_track(source: Source | None) -> Series | None:
    return shown_channels(source).get(LOCATION)


def samples_of(series: Series) -> Samples:
    columns = tuple(column if series.has(index) else None for index, column in enumerate(series.values.T))
    if series.channel != LOCATION:
        return Samples(series.t, series.held, columns)
    is_step = (np.diff(series.t) <= WITHIN_STEP_S) & (leg_distances(series.values) > _LEAST_STEP_M)
    return Samples(series.t, series.held, columns, jumps=np.append(False, series.held[:-1] | is_step))


def has_keyframes(source: Source | None) -> bool:
    return bool(source and source.kind in ("scenario", "route") and source.whole.keyframed)


def sent_layer(run: Gathered, label: str, *, end: float | None) -> DrawnLayer:
    channels = {name: samples_of(series) for name, series in shown_channels(run.sent).items()}
    if run.log:
        is_answered = ~np.isnan(run.log.reply_ms)
        if is_answered.any():
            held = np.ones(is_answered.sum(), bool)
            channels[REPLIES] = Samples(run.log.t[is_answered], held, values=(run.log.reply_ms[is_answered],))
    return DrawnLayer(label, channels, end=end, keyframes=has_keyframes(run.sent))


def untouched_sensors(run: Gathered) -> set[str]:
    """Those that are the same before and after the faults, and would only be drawn twice."""
    sent = shown_channels(run.sent)
    original = shown_channels(run.original)
    return {name for name in SENSORS if name in sent and name in original and _are_same(sent[name], original[name])}


def _are_same(a: Series, b: Series) -> bool:
    return np.array_equal(a.t, b.t) and np.array_equal(a.values, b.values)


class Compared(NamedTuple):
    """All that the page says of two sources comes from one comparison, which is that of `diff`."""

    summary: Summary
    events: list[ListedEvent]
    t: Floats
    metres: Floats

    def unknown_during(self, spans: list[tuple[float, float]]) -> "Compared":
        """A target that was given up got nothing in these times, which is not the same as being 0 m off."""
        t = self.t
        metres = self.metres
        for start, end in spans:
            first, following = np.searchsorted(t, [start, end])
            if following < len(t):
                t = np.concatenate([t[:first], [start], t[following:]])
                metres = np.concatenate([metres[:first], [np.nan], metres[following:]])
        return self._replace(t=t, metres=metres)

    def distance(self, *, from_layer: int, end: float | None) -> Distance | None:
        if np.isnan(self.metres).all():
            return None
        return Distance(from_layer, self.t, self.metres, end=None if end is None else max(end, float(self.t[-1])))


def compared(first: Source, second: Source, *, between: str, without: set[str] | None = None) -> Compared:
    """`without` names the channels that need no comparing."""
    names = [name for name, quantity in QUANTITIES.items() if quantity.channel not in (without or ())]
    difference = compare(first, second, resolve_tolerances(), names)

    rows = []
    for name, tolerance, worst, at, mean, verdict in difference_rows(difference):
        errors = f"; worst {worst} at {at}, mean {mean}" if difference.fields[name].max_error else ""
        rows.append((name, f"{verdict} ({tolerance}){errors}"))
    notices = []
    if difference.overhang_s:
        notices.append(f"One goes on sending for {moment(difference.overhang_s)} after the other has ended.")

    t, metres = _distances(first, second)
    events = list(difference_events(difference, between))
    return Compared(Summary(between, rows, notices), events, t, metres)


def _distances(first: Source, second: Source) -> tuple[Floats, Floats]:
    track = shown_track(first)
    measured = track_distances(first, second)
    if track is None or measured is None:
        return np.empty(0), np.empty(0)
    # For `diff`, two that have both lost the signal are 0 m apart.
    has_distance = np.isfinite(measured.errors) & ~np.isnan(values_at(track, measured.t)[:, LAT])
    return measured.t, np.where(has_distance, measured.errors, np.nan).round(_DISTANCE_DECIMALS)
