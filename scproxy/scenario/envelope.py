"""Spares the search most rows of a long, calm stretch.

The rows are cut into short blocks. Where every sample of a block lies near a smooth line through it, the
block's two ends can stand for all of it: a line that passes them closely enough is within tolerance at
every sample in between. Those ends get less room, and their centre moves to the middle of the noise.
"""

from typing import NamedTuple

import numpy as np

from scproxy.protocol.fields import channel_fields
from scproxy.scenario.bands import Band
from scproxy.scenario.beam_search import Singles
from scproxy.scenario.seams import turns_made
from scproxy.timeline.samples import Bools, Floats, Indices

# A block is calm if its samples leave this share of the tolerance,
_LEAST_ROOM = 0.05
# and its line bends by no more than this share and their noise. Sharper bends need keyframes on the very row.
_SHARPEST_BEND = 0.12
# If an angle turns further within a block, its ends might not tell which way.
_WIDEST_TURN = 90
# A shift of this share of the tolerance is only floating-point error.
_NO_SHIFT = 1e-6


class Envelope(NamedTuple):
    # The rows of the grid that are left.
    rows: Indices
    # How far the centre of each has moved.
    shifts: Singles  # [columns, rows]
    # The share of its tolerance that a band has left at each.
    rooms: Singles  # [bands, rows]


def envelope(grid: Floats, pinned: Indices, bands: list[Band], block_rows: int) -> Envelope:
    ends = np.arange(0, len(grid), block_rows)
    shifts, rooms = _shifts_and_rooms(bands, grid[ends])

    usable: Bools = rooms.min(axis=0) >= _LEAST_ROOM
    pinned_blocks = pinned // block_rows
    usable[pinned_blocks] = False
    usable[np.minimum(pinned_blocks + 1, len(ends) - 1)] = False
    calm = usable[:-1] & usable[1:]
    kept = np.ones(len(grid), bool)
    kept[: ends[-1]] = np.repeat(~calm, block_rows)
    kept[ends] = True
    rows = np.flatnonzero(kept)

    narrowed = np.append(calm, False) | np.append(False, calm)
    places = np.searchsorted(rows, ends[narrowed])
    row_shifts = np.zeros((len(shifts), len(rows)), np.float32)
    row_shifts[:, places] = shifts[:, narrowed]
    row_rooms = np.ones((len(bands), len(rows)), np.float32)
    row_rooms[:, places] = rooms[:, narrowed]
    return Envelope(rows, row_shifts, row_rooms)


def _shifts_and_rooms(bands: list[Band], t: Floats) -> tuple[Floats, Floats]:
    """As in `Envelope`, for the ends of all blocks, calm or not."""
    shifts = []
    rooms = []
    for band in bands:
        spreads = []
        for axis in range(len(band.columns)):
            shift, spread = _shift_and_spread(band, axis, t)
            shifts.append(shift)
            spreads.append(spread)
        rooms.append(1 - np.hypot.reduce(spreads))
    return np.array(shifts), np.array(rooms)


class _SampleBlocks:
    """The samples of a series, cut at the times `ends`. Block n + 1 begins at end n."""

    def __init__(self, sample_t: Floats, ends: Floats) -> None:
        starts = np.append(0, np.searchsorted(sample_t, ends))
        self.counts = np.diff(starts, append=len(sample_t))
        self.filled = self.counts > 0
        self._starts = starts[self.filled]

    def means(self, values: Floats) -> Floats:
        """Of the blocks that have samples."""
        return np.asarray(np.add.reduceat(values, self._starts) / self.counts[self.filled])

    def extreme_around_ends(self, pick: np.ufunc, values: Floats) -> Floats:
        """For each end, the minimum or maximum of the blocks on both its sides. An empty block has 0."""
        extremes = np.zeros(len(self.counts))
        extremes[self.filled] = pick.reduceat(values, self._starts)
        return np.asarray(pick(extremes[:-1], extremes[1:]))


def _shift_and_spread(band: Band, axis: int, t: Floats) -> tuple[Floats, Floats]:
    """For each end of a block: how far its centre moves, and the share of the tolerance that the samples around use."""
    series = band.series
    column = band.columns[axis]
    field = channel_fields(series.channel)[column]
    tolerance = 1 / np.abs(band.projection[:, axis]).max()
    values = np.nan_to_num(series.values[:, column])  # The edges of an absence are pinned, so any constant will do.
    if field.circular:
        values += 360 * turns_made(values)
    exact = np.interp(t, series.t, values)
    blocks = _SampleBlocks(series.t, t)

    line = exact
    dense = (blocks.counts[:-1] > 1) & (blocks.counts[1:] > 1)
    if dense.any() and not field.integer:
        smooth = np.interp(t, blocks.means(series.t), blocks.means(values))
        line = np.where(dense, smooth, exact)
    residuals = values - np.interp(series.t, t, line)
    low = line + blocks.extreme_around_ends(np.minimum, residuals)
    high = line + blocks.extreme_around_ends(np.maximum, residuals)

    centre = (low + high) / 2
    if not field.circular:
        centre = centre.clip(field.low, field.high)
    spread = np.maximum(high - centre, centre - low) / tolerance
    change = np.diff(line)
    gaps = np.diff(t)
    bend = np.abs(np.diff(change / gaps)) * np.minimum(gaps[:-1], gaps[1:])
    spread[1:-1][bend / tolerance > _SHARPEST_BEND + spread[1:-1]] = np.inf
    if field.integer:  # Its keyframes must be whole, so it cannot give up a part of its room.
        changes = blocks.filled[1:] & np.append(change != 0, True)
        spread[(high > low) | changes] = np.inf
    if field.circular:
        spread[:-1][np.abs(np.diff(exact)) > _WIDEST_TURN] = np.inf
    shift = centre - exact
    shift[np.abs(shift) < _NO_SHIFT * tolerance] = 0
    return shift, spread
