"""The keyframes of a timeline that was a scenario before, kept as they are."""

import numpy as np

from scproxy.protocol.fields import LOCATION, LOCATION_FIELDS
from scproxy.scenario.bands import MOST_DECIMALS
from scproxy.scenario.layout import Keyframes
from scproxy.scenario.seams import Knots, mend_seams
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.samples import SATELLITES, STEP_S, WITHIN_STEP_S, Floats, Indices, Series, Timeline


def keep_keyframes(timeline: Timeline) -> Keyframes:
    """One for each sample. The only ones added close a hold, carry a note or cross the antimeridian."""
    first_keyframe = _end_of_baseline(timeline)
    holds_end = np.concatenate([_holds_end(series) for series in timeline.channels.values()])
    added = np.concatenate([holds_end[holds_end > first_keyframe], [note.t for note in timeline.notes]])
    t = _merged([np.unique(added), *(series.t for series in timeline.channels.values())])

    knots = Knots(timeline, t, [_table_at(series, t) for series in timeline.channels.values()])
    longitudes = [column for column, field in knots.angles.items() if field is LOCATION_FIELDS["lng"]]
    mend_seams(knots, t, longitudes)
    track = knots.tables().get(LOCATION)
    if track is not None:
        track[:, SATELLITES] = np.floor(track[:, SATELLITES] + 0.5)
    on_seam = ~np.isin(knots.t, t)
    knots.values[on_seam] = knots.values[on_seam].round(MOST_DECIMALS)
    return Keyframes(knots.t, knots.tables(), kept=True, opens_with_baseline=first_keyframe > 0)


def _table_at(series: Series, t: Floats) -> Floats:
    """Its own samples as they are, and rounded values at the other times."""
    table = values_at(series, t)
    latest_sample = series.values[np.searchsorted(series.t, t, "right") - 1]
    between = table != latest_sample
    table[between] = table[between].round(MOST_DECIMALS)
    table[_rows_of(series.t, t)] = series.values
    return table


def _end_of_baseline(timeline: Timeline) -> float:
    """The time of the first keyframe, if nothing changes before it; else 0."""
    opening = [series for series in timeline.channels.values() if series.t[0] == 0]
    if not opening or not all(series.held[0] for series in opening):
        return 0
    times = [note.t for note in timeline.notes]
    for series in timeline.channels.values():
        after_baseline = series.t[1:] if series.t[0] == 0 else series.t
        times += after_baseline[:1].tolist()
    return min(times, default=np.inf)


def _holds_end(series: Series) -> Floats:
    """A step is written as the old value a millisecond before the new one."""
    fixes = ~series.lost
    long_holds = series.steps & fixes[:-1] & fixes[1:] & (np.diff(series.t) > WITHIN_STEP_S)
    return np.round(series.t[1:][long_holds] - STEP_S, 6)


def _merged(all_times: list[Floats]) -> Floats:
    """Each time as often as any one list has it, since two keyframes at one time are a step."""
    times = np.unique(np.concatenate(all_times))
    counts = np.max([np.searchsorted(t, times, "right") - np.searchsorted(t, times) for t in all_times], axis=0)
    return np.repeat(times, counts)


def _rows_of(t: Floats, merged: Floats) -> Indices:
    later_twins = np.searchsorted(t, t, "right") - np.arange(len(t))
    return np.searchsorted(merged, t, "right") - later_twins
