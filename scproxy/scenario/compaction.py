"""Replaces a timeline's samples with few keyframes that stay within tolerance at every sample's time.

All channels are laid on one grid of times, because every keyframe is a whole state. Rows that must
stay exact are pinned, and the search fills in between them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from scproxy.protocol.fields import LOCATION, QUANTITIES, Field, channel_fields
from scproxy.scenario.bands import POLYGON_DIRECTIONS, Band, position_band, scalar_band
from scproxy.scenario.beam_search import BeamSearch, Corridor
from scproxy.scenario.envelope import Envelope, envelope
from scproxy.scenario.layout import Keyframes
from scproxy.scenario.seams import Knots, fill_short_segments, mend_seams, turns_made
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.samples import STEP_S, Bools, Floats, Indices, Series, Timeline, latest_at, same
from scproxy.timeline.standstill import edges_of_standstills


class _Effort(NamedTuple):
    """How hard the search tries. The bound does not depend on it."""

    # In rows × directions.
    up_to_size: float
    candidates: int
    beam: int
    # The rows in a block of the envelope.
    block_rows: int


_EFFORTS = (
    _Effort(up_to_size=150_000, candidates=13, beam=4, block_rows=1),
    _Effort(up_to_size=600_000, candidates=7, beam=3, block_rows=1),
    _Effort(up_to_size=7_000_000, candidates=5, beam=2, block_rows=24),
    _Effort(up_to_size=np.inf, candidates=3, beam=2, block_rows=24),
)
# A tolerance this much smaller than the values is below what floating point can keep.
_FINEST_SHARE = 1e-9
_SMALLEST_MAGNITUDE = 0.001
# Rounding a position to eight decimals would use up most of a smaller tolerance.
_FINEST_POSITION_M = 0.002
_CHUNK_ROWS = 8192

# By channel and column, the decimals that a keyframe's value needs.
_Decimals = dict[tuple[str, int], int]


class _ChangingField(NamedTuple):
    """Columns of one channel that change, and are judged together."""

    series: Series
    columns: tuple[int, ...]
    tolerance: float

    @property
    def is_position(self) -> bool:
        return len(self.columns) == 2

    @property
    def directions(self) -> int:
        return POLYGON_DIRECTIONS if self.is_position else 1

    def band(self, candidates: int) -> Band:
        if self.is_position:
            return position_band(self.series, self.tolerance, candidates)
        return scalar_band(self.series, self.columns[0], self.tolerance, candidates)


class _Edges(NamedTuple):
    """Where a series does not simply glide, as a flag for each sample."""

    # It holds, and the next one differs.
    steps: Bools
    # It steps, or a field is gone in the next one. Either way its values must stand until then.
    breaks: Bools
    # Samples that keep their exact value and time: the ends, both sides of a break or hold, a field's first,
    # and the fixes between which a standstill begins or ends.
    exact: Bools


def compact(timeline: Timeline, tolerances: dict[str, float]) -> Keyframes:
    edges = {channel: _edges(series) for channel, series in timeline.channels.items()}
    fields = list(_changing_fields(timeline, tolerances))
    lossless = [field for field in fields if not field.tolerance]
    lossy = [field for field in fields if field.tolerance]
    grid, pinned = _lay_grid(timeline, edges, lossless)
    knots, decimals = _place_keyframes(timeline, grid, pinned, lossy)
    mend_seams(knots, grid, knots.angles)
    fill_short_segments(knots, grid)

    tables = knots.tables()
    for channel, series in timeline.channels.items():
        _round_inexact_values(knots.t, tables[channel], series, edges[channel], decimals)
    return Keyframes(knots.t, tables)


def _round_inexact_values(t: Floats, table: Floats, series: Series, edges: _Edges, decimals: _Decimals) -> None:
    exact = np.flatnonzero(edges.exact)
    latest_exact = exact[latest_at(series.t[exact], t)]
    for column, field in enumerate(channel_fields(series.channel)):
        places = 0 if field.integer else decimals.get((series.channel, column))
        if places is not None:
            values = table[:, column]
            inexact = values != series.values[latest_exact, column]
            values[inexact] = _rounded(values[inexact], places, field)


def _rounded(values: Floats, places: int, field: Field) -> Floats:
    """North is 0, so a bearing just short of it gets one more decimal rather than becoming 360."""
    rounded = values.round(places) + 0.0  # Adding 0 turns -0 into 0.
    if field.circular and field.high == 360:
        rounded[rounded == 360] = round(360 - 0.1 ** (places + 1), places + 1)
    return rounded


def _changing_fields(timeline: Timeline, tolerances: dict[str, float]) -> Iterator[_ChangingField]:
    for name, quantity in QUANTITIES.items():
        series = timeline.channels.get(quantity.channel)
        if series is None:
            continue
        groups = [quantity.columns] if name == "position" else [(column,) for column in quantity.columns]
        for columns in groups:
            low = np.array([np.fmin.reduce(series.values[:, column]) for column in columns])
            high = np.array([np.fmax.reduce(series.values[:, column]) for column in columns])
            if not (low < high).any():
                continue
            field = _ChangingField(series, columns, tolerances[name])
            if field.tolerance < _finest_tolerance(field, magnitude=max(-low[0], high[0])):
                field = field._replace(tolerance=0)
            yield field


def _finest_tolerance(field: _ChangingField, *, magnitude: float) -> float:
    if field.is_position:
        return _FINEST_POSITION_M
    if channel_fields(field.series.channel)[field.columns[0]].integer:
        return 1
    return max(magnitude, _SMALLEST_MAGNITUDE) * _FINEST_SHARE


def _edges(series: Series) -> _Edges:
    holds = np.flatnonzero(series.held[:-1])
    changes = ~same(series.values[holds], series.values[holds + 1]).all(axis=1)
    steps = np.zeros(len(series.t), bool)
    steps[holds] = changes
    steady = np.zeros_like(steps)
    steady[holds] = ~changes

    vanishes = np.zeros_like(steps)
    appears = np.zeros_like(steps)
    for absent in np.isnan(series.values).T:
        vanishes[:-1] |= absent[1:] & ~absent[:-1]
        appears[:-1] |= absent[:-1] & ~absent[1:]

    breaks = steps | vanishes
    follows_break = np.roll(breaks | appears, 1)
    begins_or_ends_hold = steady != np.roll(steady, 1)
    exact = breaks | follows_break | begins_or_ends_hold
    exact[[0, -1]] = True
    if series.channel == LOCATION:
        exact |= edges_of_standstills(series)
    return _Edges(steps, breaks, exact)


def _lay_grid(timeline: Timeline, edges: dict[str, _Edges], lossless: list[_ChangingField]) -> tuple[Floats, Indices]:
    """Every time at which a keyframe may stand, and the rows at which one must."""
    exact = [np.array([note.t for note in timeline.notes])]
    arrivals = []
    for channel, series in timeline.channels.items():
        fixes = ~series.lost
        steps = np.flatnonzero(edges[channel].steps[:-1] & fixes[:-1] & fixes[1:])
        just_before = np.round(series.t[steps + 1] - STEP_S, 6)
        exact.append(series.t[edges[channel].exact])
        exact.append(just_before[just_before > series.t[0]])
        arrivals.append(series.t[1:][edges[channel].breaks[:-1]])
    for series, columns, _ in lossless:
        changes = ~same(series.values[:-1, columns], series.values[1:, columns]).all(axis=1)
        exact.append(series.t[np.append(changes, False) | np.append(False, changes)])

    times = np.concatenate([*exact, *(series.t for series in timeline.channels.values())])
    times.sort(kind="stable")
    grid = times[np.append(True, times[1:] > times[:-1])]
    pinned = np.zeros(len(grid), bool)
    pinned[np.searchsorted(grid, np.concatenate(exact))] = True
    # The old value stands until the last row before a break, whichever channel that row came from.
    before_arrivals = np.searchsorted(grid, np.concatenate(arrivals)) - 1
    pinned[np.maximum(before_arrivals, 0)] = True
    return grid, np.flatnonzero(pinned)


def _place_keyframes(
    timeline: Timeline, grid: Floats, pinned: Indices, fields: list[_ChangingField]
) -> tuple[Knots, _Decimals]:
    if not fields:
        return _on_samples(timeline, grid[pinned]), {}
    size = len(grid) * sum(field.directions for field in fields)
    effort = next(effort for effort in _EFFORTS if size <= effort.up_to_size)
    bands = [field.band(effort.candidates) for field in fields]
    thinned = envelope(grid, pinned, bands, effort.block_rows)
    search = BeamSearch(_corridor(grid[thinned.rows], bands, thinned), effort.beam)
    rows, chosen = search.run(np.searchsorted(thinned.rows, pinned))

    knots = _on_samples(timeline, grid[thinned.rows[rows]])
    tables = knots.tables()
    column_shifts = iter(thinned.shifts[:, rows])
    decimals: _Decimals = {}
    for band, choices, room in zip(bands, chosen.T, thinned.rooms[:, rows], strict=True):
        channel = band.series.channel
        for column, offsets in zip(band.columns, band.offsets, strict=True):
            tables[channel][:, column] += next(column_shifts) + offsets[choices] * room
            decimals[channel, column] = band.decimals
    return knots, decimals


def _on_samples(timeline: Timeline, t: Floats) -> Knots:
    return Knots(timeline, t, [values_at(series, t) for series in timeline.channels.values()])


def _corridor(t: Floats, bands: list[Band], thinned: Envelope) -> Corridor:
    values = _unwound_values(t, bands)
    values += thinned.shifts
    # Only the first band can be a position. Each of the others has one direction, along its one column.
    first, *others = bands
    joint, width = first.projection.shape
    projection = np.zeros((joint + len(others), len(values)))
    projection[:joint, :width] = first.projection
    projection[joint:, width:] = np.diag([band.projection.item() for band in others])
    return Corridor(
        t=t,
        values=values,
        room=thinned.rooms,
        projection=projection,
        offsets=np.concatenate([band.offsets for band in bands]),
        low=np.concatenate([band.low for band in bands]),
        high=np.concatenate([band.high for band in bands]),
        joint=joint,
    )


def _unwound_values(t: Floats, bands: list[Band]) -> Floats:
    """Every column of every band at these times, as plain numbers: none is absent, and no angle wraps."""
    channels = {band.series.channel: band.series for band in bands}
    columns = [(band.series.channel, column) for band in bands for column in band.columns]
    values = np.empty((len(columns), len(t)))
    for first in range(0, len(t), _CHUNK_ROWS):
        chunk = slice(first, first + _CHUNK_ROWS)
        tables = {name: values_at(series, t[chunk]) for name, series in channels.items()}
        values[:, chunk] = [tables[channel][:, column] for channel, column in columns]
    for numbers, (channel, column) in zip(values, columns, strict=True):
        _fill_absences(numbers)
        if channel_fields(channel)[column].circular:
            numbers += 360 * turns_made(numbers)
    return values


def _fill_absences(values: Floats) -> None:
    """An absent field is given the value with which it returns, so that it asks for no keyframe of its own."""
    absent = np.isnan(values)
    present = np.flatnonzero(~absent)
    next_present = np.searchsorted(present, np.flatnonzero(absent))
    values[absent] = np.append(values[present], 0)[next_present]
