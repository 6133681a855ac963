"""Finds few keyframes whose straight lines stay inside a corridor around every row.

A keyframe need not sit on its row: it may take any of a few candidate offsets, which is what lets a
line cut a bend from the outside. A beam search keeps, for each count of keyframes, the rows furthest
ahead and the candidates that can be reached there. Fields share keyframe times but choose their
candidates independently.

The rows between two pinned ones form a lane. Lanes advance together so that numpy gets large arrays,
and a lane that yields many keyframes is cut into more lanes.

tests/scenario/test_beam_search.py has the same idea in a few lines of plain Python.

Axes: D directions, F fields, C candidates, E ends tried from an anchor, L lanes, B beam, N = L × B.
"""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scproxy import progress
from scproxy.timeline.samples import Bools, Floats, Indices

Singles = NDArray[np.float32]
Candidates = NDArray[np.int8]
# The most ends that are tried from an anchor at once. A longer window tries every few rows.
_MOST_ENDS = 32
_SMALLEST_WINDOW = 4
# A window is halved when it is this many times as long as the line that was found in it.
_WINDOW_SLACK = 4
_KEYFRAMES_BEFORE_CUT = 64
_PIECES_PER_CUT = 4
# Array elements per numpy call: enough to hide the call's cost, few enough to stay in cache.
_WORK_SIZE = 100_000


@dataclass(frozen=True)
class Corridor:
    """A line is inside where its error, projected on every direction, is within ±1."""

    t: Floats  # [rows]
    values: Floats  # [columns, rows]
    room: Singles  # [F, rows] the share of ±1, and of the offsets, that a row allows
    projection: Floats  # [D, columns]
    offsets: Floats  # [columns, C]; candidate 0 is the row itself
    low: Floats  # [D] the range that a keyframe's projected value must keep to
    high: Floats  # [D]
    # The first directions bound one field together: the sides of a polygon around a position.
    joint: int


@dataclass
class _Lanes:
    end: Indices  # [L]
    window: Indices  # [L] how many rows ahead to look; a power of two
    found: Indices  # [L] keyframes since the last cut
    since: Indices  # [L] row of the last cut
    rows: Indices  # [L, B] anchors, furthest first
    nodes: Indices  # [L, B] their places in the history; -1 for a lane's start
    alive: Bools  # [L, B, F, C]

    def __getitem__(self, chosen: Bools) -> "_Lanes":
        return _Lanes(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def __add__(self, other: "_Lanes") -> "_Lanes":
        names = [field.name for field in fields(self)]
        return _Lanes(*(np.concatenate([getattr(self, name), getattr(other, name)]) for name in names))


class _Nodes(NamedTuple):
    """Anchors that were kept, from which the keyframes are traced back in the end."""

    rows: Indices  # [N]
    parents: Indices  # [N]
    behind: Candidates  # [N, F, C] the parent's candidate behind each of its own


class BeamSearch:
    def __init__(self, corridor: Corridor, beam: int) -> None:
        self._corridor = corridor
        self._beam = beam
        self._offsets = (corridor.projection @ corridor.offsets).astype(np.float32)  # [D, C]
        directions, self._candidate_count = self._offsets.shape
        self._field_count = directions - corridor.joint + 1
        self._field_of = np.maximum(np.arange(directions) - corridor.joint + 1, 0)  # [D]
        self._history: list[_Nodes] = []
        self._node_count = 0
        self._final_nodes: list[Indices] = []

    def run(self, pinned: Indices) -> tuple[Indices, Candidates]:
        """Keyframe rows, `pinned` among them, and each one's candidate for every field as [rows, F]."""
        has_inner_rows = np.diff(pinned) > 1
        lanes = self._new_lanes(pinned[:-1][has_inner_rows], pinned[1:][has_inner_rows])
        while len(lanes.end):
            rows_left = (lanes.end - lanes.rows[:, 0]).sum()
            progress.report("choosing keyframes", pinned[-1] - rows_left, pinned[-1])
            for window in set(lanes.window.tolist()):
                self._advance_all(lanes, window)
                lanes = self._without_finished(lanes)
            lanes = self._cut(lanes)

        chosen = np.zeros((len(self._corridor.t), self._field_count), np.int8)
        is_keyframe = np.zeros(len(chosen), bool)
        is_keyframe[pinned] = True
        if self._history:
            self._trace_back(is_keyframe, chosen)
        return np.flatnonzero(is_keyframe), chosen[is_keyframe]

    def _new_lanes(self, starts: Indices, ends: Indices) -> _Lanes:
        rows = np.repeat(starts[:, None], self._beam, axis=1)
        alive = np.zeros((*rows.shape, self._field_count, self._candidate_count), bool)
        alive[:, 0, :, 0] = True  # A lane begins exactly on its first row.
        return _Lanes(
            end=ends,
            window=np.full(len(starts), _SMALLEST_WINDOW),
            found=np.zeros_like(starts),
            since=starts.copy(),
            rows=rows,
            nodes=np.full_like(rows, -1),
            alive=alive,
        )

    def _without_finished(self, lanes: _Lanes) -> _Lanes:
        unfinished = lanes.rows[:, 0] < lanes.end
        if unfinished.all():
            return lanes
        self._final_nodes.append(lanes.nodes[~unfinished, 0])
        return lanes[unfinished]

    def _cut(self, lanes: _Lanes) -> _Lanes:
        """A cut costs about one keyframe, so a lane earns it by finding many first."""
        due = np.flatnonzero(lanes.found >= _KEYFRAMES_BEFORE_CUT)
        if not len(due):
            return lanes
        front = lanes.rows[due, 0]
        rows_left = lanes.end[due] - front
        rows_done = front - lanes.since[due]
        pieces = np.clip(rows_left // rows_done, 1, _PIECES_PER_CUT)[:, None]
        shares = np.minimum(np.arange(1, _PIECES_PER_CUT + 1), pieces)
        bounds = front[:, None] + rows_left[:, None] * shares // pieces
        lanes.end[due] = bounds[:, 0]
        lanes.found[due] = 0
        lanes.since[due] = front
        starts = bounds[:, :-1]
        ends = bounds[:, 1:]
        has_rows = starts < ends
        return lanes + self._new_lanes(starts[has_rows], ends[has_rows])

    def _advance_all(self, lanes: _Lanes, window: int) -> None:
        """The lanes that have this window."""
        group = np.flatnonzero(lanes.window == window)
        at_once = max(1, _WORK_SIZE // (self._offsets.size * self._beam * window))
        for first in range(0, len(group), at_once):
            self._advance(lanes, group[first : first + at_once], window)

    def _advance(self, lanes: _Lanes, group: Indices, window: int) -> None:
        """Add one keyframe to each lane, or change its window so that the next try can."""
        end_count = min(window, _MOST_ENDS)
        stride = window // end_count
        anchors = lanes.rows[group].ravel()  # [N]
        last_rows = np.repeat(lanes.end[group], self._beam)  # [N]
        ends = np.minimum(anchors + stride * np.arange(1, end_count + 1)[:, None], last_rows)  # [E, N]

        ends, links = self._open_links(anchors, ends, stride)
        alive = lanes.alive[group].reshape(len(anchors), self._field_count, -1).transpose(1, 2, 0)  # [F, C, N]
        links &= np.repeat(alive[:, None, :, None], len(ends), axis=3)
        reached = np.asarray(links.any(axis=2))  # [F, C, E, N]
        reached[:, 1:] &= ends < last_rows  # A lane ends exactly on its last row.

        end_index, anchor_index, usable = self._best_ends(ends, reached)  # Each [L, B]
        rows = np.where(usable, ends[end_index, anchor_index], lanes.rows[group, :1])
        fills_window = end_index[:, 0] == end_count - 1
        moved = _fit_windows(lanes, group, window, furthest=rows[:, 0], fills_window=fills_window)
        if not moved.any():
            return

        group = group[moved]
        end_index = end_index[moved]
        anchor_index = anchor_index[moved]
        parents = np.take_along_axis(lanes.nodes[group], anchor_index % self._beam, axis=1)
        behind = links[:, :, :, end_index.ravel(), anchor_index.ravel()].argmax(axis=2)  # [F, C, N]
        lanes.rows[group] = rows[moved]
        lanes.nodes[group] = self._remember(rows[moved], parents, behind)
        lanes.alive[group] = (reached[:, :, end_index, anchor_index] & usable[moved]).transpose(2, 3, 0, 1)
        lanes.found[group] += 1

    def _best_ends(self, ends: Indices, reached: Bools) -> tuple[Indices, Indices, Bools]:
        """Each lane's next beam: its places along E and N, and whether all fields can reach them. Each is [L, B].

        Further is better, and on one row more candidates are.
        """
        options = reached.sum(axis=1)  # [F, E, N]
        richness = options.mean(axis=0) / (self._candidate_count + 1)  # Below 1, so it only breaks ties.
        score = np.where(options.all(axis=0), ends + richness, -1)
        by_lane = score.reshape(len(ends), -1, self._beam).transpose(1, 0, 2)  # [L, E, B]
        score = by_lane.reshape(len(by_lane), -1)
        best = _best_per_row(score, self._beam)
        each_lane = np.arange(len(score))[:, None]
        end_index = best // self._beam
        anchor_index = each_lane * self._beam + best % self._beam
        return end_index, anchor_index, score[each_lane, best] >= 0

    def _remember(self, rows: Indices, parents: Indices, behind: Indices) -> Indices:
        """Adds anchors to the history, and returns their places in it."""
        self._history.append(_Nodes(rows.ravel(), parents.ravel(), behind.astype(np.int8).transpose(2, 0, 1)))
        nodes = self._node_count + np.arange(rows.size).reshape(rows.shape)
        self._node_count += rows.size
        return nodes

    def _open_links(self, anchors: Indices, ends: Indices, stride: int) -> tuple[Indices, Bools]:
        """The first ends, as far as any can be reached, and their `_links`."""
        starts = self._candidates(anchors)[:, :, None]
        least, most = self._slopes(anchors, starts, ends, stride)
        # Once some direction has no slope left, no later end can be reached.
        is_open = np.all(np.any(least <= most, axis=1), axis=0)  # [E, N]
        open_ends = int(np.count_nonzero(np.any(is_open, axis=-1)))
        tried = slice(max(open_ends, 1))
        return ends[tried], self._links(anchors, starts, ends[tried], least[:, :, tried], most[:, :, tried])

    def _links(self, anchors: Indices, starts: Floats, ends: Indices, least: Floats, most: Floats) -> Bools:
        """Whether the line from a candidate at an anchor to one at an end stays inside: [F, C to, C from, E, N]."""
        corridor = self._corridor
        elapsed = corridor.t[ends] - corridor.t[anchors]  # [E, N]
        at_end = self._project(ends)  # [D, E, N]
        # All that follows is measured from the end's own row, so single precision is enough.
        start = starts - at_end[:, None]
        lowest = (least * elapsed + start).astype(np.float32)
        highest = (most * elapsed + start).astype(np.float32)

        targets = self._offsets[:, :, None, None] * self._room(ends)[:, None]  # [D, C, E, N]
        low = (corridor.low[:, None, None] - at_end).astype(np.float32)[:, None]
        high = (corridor.high[:, None, None] - at_end).astype(np.float32)[:, None]
        off_row = targets[:, 1:]
        off_row[(off_row < low) | (off_row > high)] = np.nan  # Out of its field's range, and so never inside.
        inside: Bools = lowest[:, None] <= targets[:, :, None]
        inside &= targets[:, :, None] <= highest[:, None]
        inside[corridor.joint - 1] = inside[: corridor.joint].all(axis=0)
        return inside[corridor.joint - 1 :]

    def _slopes(self, anchors: Indices, starts: Floats, ends: Indices, stride: int) -> tuple[Floats, Floats]:
        """The least and most slope from each candidate that passes all rows up to each end, as [D, C, E, N]."""
        least, most = self._slopes_through(ends, anchors, starts)
        at_once = max(1, _WORK_SIZE // least.size)
        for first in range(1, stride, at_once):  # The rows between the ends.
            rows_back = np.arange(first, min(first + at_once, stride))[:, None, None]
            rows = np.maximum(ends - rows_back, anchors + 1)
            low, high = self._slopes_through(rows, anchors, starts[:, :, None])
            np.maximum(least, low.max(axis=2), out=least)
            np.minimum(most, high.min(axis=2), out=most)
        shift = 1
        while shift < len(ends):  # The extremes so far; quicker than `accumulate`.
            least[:, :, shift:] = np.maximum(least[:, :, shift:], least[:, :, :-shift])
            most[:, :, shift:] = np.minimum(most[:, :, shift:], most[:, :, :-shift])
            shift *= 2
        return least, most

    def _slopes_through(self, rows: Indices, anchors: Indices, starts: Floats) -> tuple[Floats, Floats]:
        """The least and most slope that pass each row on its own."""
        per_second = 1 / (self._corridor.t[rows] - self._corridor.t[anchors])
        room = self._room(rows)
        least = (self._project(rows) - room)[:, None] - starts
        least *= per_second
        return least, least + (room * (2 * per_second))[:, None]

    def _project(self, rows: Indices) -> Floats:
        projected: Floats = self._corridor.projection @ self._corridor.values.take(rows.ravel(), axis=1)
        return projected.reshape(-1, *rows.shape)

    def _room(self, rows: Indices) -> Singles:
        return self._corridor.room.take(rows, axis=1)[self._field_of]

    def _candidates(self, anchors: Indices) -> Floats:
        """Where each candidate stands, as [D, C, N]."""
        return self._project(anchors)[:, None] + self._offsets[:, :, None] * self._room(anchors)[:, None]

    def _trace_back(self, is_keyframe: Bools, chosen: Candidates) -> None:
        """Fills in both, from the end of every lane back to its start."""
        history = _Nodes(*(np.concatenate(part) for part in zip(*self._history, strict=True)))
        nodes = np.concatenate(self._final_nodes)
        each_field = np.arange(self._field_count)
        candidates = np.zeros((len(nodes), self._field_count), np.int8)
        while len(nodes):
            is_keyframe[history.rows[nodes]] = True
            chosen[history.rows[nodes]] = candidates
            parents = history.parents[nodes]
            has_parent = parents >= 0
            candidates = history.behind[nodes[:, None], each_field, candidates][has_parent]
            nodes = parents[has_parent]


def _fit_windows(lanes: _Lanes, group: Indices, window: int, *, furthest: Indices, fills_window: Bools) -> Bools:
    """Fits each lane's window to the furthest row that it reached. Returns the lanes that need not try again."""
    finished = furthest == lanes.end[group]
    stalled = furthest <= lanes.rows[group, 0]
    too_short = fills_window & ~finished & ~stalled
    reach = furthest - lanes.rows[group].min(axis=1)
    too_long = (reach * _WINDOW_SLACK < window) & ~finished & (window > _SMALLEST_WINDOW)
    lanes.window[group[too_long | stalled]] = window // 2
    lanes.window[group[too_short]] = window * 2

    tries_again: Bools = too_short | stalled
    if window > _MOST_ENDS:  # It passed over rows that a shorter window would try.
        tries_again |= too_long
    return ~tries_again


def _best_per_row(score: Floats, count: int) -> Indices:
    """The columns of the highest scores in each row, preferring those whose whole parts differ."""
    order = np.argsort(-score, axis=1)
    ranked = np.take_along_axis(score, order, axis=1)
    repeats = np.zeros(score.shape, bool)
    repeats[:, 1:] = (np.floor(ranked[:, 1:]) == np.floor(ranked[:, :-1])) | (ranked[:, 1:] < 0)
    repeats_last = np.argsort(repeats, axis=1, kind="stable")
    return np.take_along_axis(order, repeats_last[:, :count], axis=1)
