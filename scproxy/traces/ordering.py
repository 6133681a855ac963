"""Finds the rows of a channel that can be played: those that have values and a time, and that run forward."""

from bisect import bisect_left

import numpy as np

from scproxy.errors import InputError
from scproxy.protocol.fields import LOCATION
from scproxy.timeline.samples import MAX_DURATION_S, STEP_S, Bools, Floats, Indices, leg_distances
from scproxy.traces.trace import PUT_IN_ORDER, Rows, Trace, filled

_NEEDS_PACE = "give it a pace with --ground-speed, such as --ground-speed 50km/h"
# The year 2286, as Unix time.
_LARGEST_TIME_S = 1e10
# A first fix is a cached one if the pause after it is this long, and this many times as long as all the rest.
_CACHED_AFTER_S = 3600
_CACHED_AFTER_SPANS = 10
# Fewer rows than this are a glitch, and not a track of their own.
_SHORTEST_TRACK = 4
# The shares of backward steps that show rows to run from newest to oldest, and to be shuffled.
_REVERSED_SHARE = 0.9
_SHUFFLED_SHARE = 0.25
# A few untimed points are usual. With more than this for each timed one, the user may want a pace instead.
_MANY_UNTIMED = 0.1


def usable_rows(trace: Trace, channel: str) -> Bools:
    """Puts the channel's rows in order where that is right, and says which of them are usable."""
    is_track = channel == LOCATION
    noun = "point" if is_track else f"{channel} reading"
    timed = _check_times(trace, channel)
    _put_in_order(trace, channel)
    rows = trace.channels[channel]
    usable = ~rows.lost

    def leave_out(bad: Bools, what: str) -> None:
        trace.leave_out((usable & bad).sum(), what)
        usable[bad] = False

    # A receiver's first stamps may be decades off, and are then as good as none.
    middle = np.sort(timed)[len(timed) // 2] if len(timed) else np.nan
    untimed = ~(np.abs(rows.t - middle) <= MAX_DURATION_S)
    if is_track and len(timed) and (usable & untimed).sum() > _MANY_UNTIMED * len(timed):
        trace.notices.append(f"to play the untimed points too, {_NEEDS_PACE}")
    leave_out(untimed, f"untimed {noun}(s)")

    stale = f"stale {noun}(s) from before the start"
    leave_out(rows.t < trace.begins, stale)
    states_its_gaps = (rows.holds | rows.glides).any()
    if is_track and not states_its_gaps and _opens_with_cached_fix(rows.t[usable]):
        leave_out(np.cumsum(usable) == 1, stale)

    out_of_order = usable.copy()
    out_of_order[usable] = ~_longest_forward_run(rows.t[usable])
    if is_track and out_of_order.sum() > usable.sum() / 2:
        trace.notices.append(f"most points share a time with another; to play them all, {_NEEDS_PACE}")
    leave_out(out_of_order, f"{noun}(s) with a repeated or backward time")
    return usable


def _check_times(trace: Trace, channel: str) -> Floats:
    """Clears wild times, and refuses a track that has none. Returns the times of the rows that have values."""
    rows = trace.channels[channel]
    has_values = ~rows.lost
    samples = int(has_values.sum())
    rows.t[np.abs(rows.t) > _LARGEST_TIME_S] = np.nan
    if samples == 1 and len(trace.channels) == 1:  # A lone sample needs no time.
        rows.t[np.isnan(rows.t)] = 0
    timed = rows.t[has_values & ~np.isnan(rows.t)]
    takes_time = len(timed) > 0 and np.ptp(timed) >= STEP_S
    if channel == LOCATION and samples > 1 and not takes_time:
        causes = "".join(f"; {notice}" for notice in trace.notices)
        raise InputError(f"its {samples:,} points have no usable times; {_NEEDS_PACE}{causes}")
    return timed


def _opens_with_cached_fix(t: Floats) -> bool:
    """A phone's first fix may be its last known one, from hours or weeks before."""
    if len(t) <= _SHORTEST_TRACK:
        return False
    first_pause = t[1] - t[0]
    return bool(first_pause > max(_CACHED_AFTER_S, _CACHED_AFTER_SPANS * np.ptp(t[1:])))


def _put_in_order(trace: Trace, channel: str) -> None:
    rows = trace.channels[channel]
    order = _better_order(rows, is_track=channel == LOCATION)
    if order is not None:
        trace.channels[channel] = rows[order]
        trace.notices.append(PUT_IN_ORDER)


def _better_order(rows: Rows, *, is_track: bool) -> Indices | None:
    """None if they are in order, or if their disorder is a fault of the clock, which sorting would turn into jumps."""
    timed = np.flatnonzero(~rows.lost & ~np.isnan(rows.t))
    backward = np.diff(rows.t[timed]) < 0
    if not backward.any():
        return None
    if len(timed) > 2 and backward.mean() > _REVERSED_SHARE:
        return np.arange(len(rows))[::-1]
    often_backward = backward.sum() > max(2, _SHUFFLED_SHARE * len(timed))
    shuffled = is_track and often_backward and _is_shorter_sorted(rows[timed])
    if shuffled or _are_whole_tracks(rows.t[timed]):
        return np.argsort(filled(rows.t), kind="stable")
    return None


def _is_shorter_sorted(fixes: Rows) -> bool:
    in_time_order = fixes.values[np.argsort(fixes.t)]
    return bool(leg_distances(in_time_order).sum() < leg_distances(fixes.values).sum())


def _are_whole_tracks(t: Floats) -> bool:
    """Whether sorting would move only long runs of rows, each as one piece."""
    _, first_of_each_time = np.unique(t, return_index=True)
    places_in_file = np.argsort(np.argsort(first_of_each_time))
    cuts = np.flatnonzero(np.diff(places_in_file) != 1) + 1
    if not len(cuts):
        return False
    piece_lengths = np.diff(cuts, prepend=0, append=len(places_in_file))
    return bool(piece_lengths.min() >= _SHORTEST_TRACK)


def _longest_forward_run(t: Floats) -> Bools:
    """As many times as can be kept in rising order, so that one wild stamp costs one row."""
    # They are counted in pairs of microseconds, so that no two kept times round to the same microsecond.
    counts = np.round((t - t[:1]) * 1e6 / 2)
    steps = np.diff(counts)
    if (steps >= 0).all():
        return np.append(True, steps > 0)[: len(t)]

    followers = _rising_followers(counts)
    kept = np.zeros(len(t), bool)
    wanted = max(followers)
    latest = -np.inf
    for row, value in enumerate(counts.tolist()):
        if followers[row] == wanted and value > latest:
            kept[row] = True
            wanted -= 1
            latest = value
    return kept


def _rising_followers(values: Floats) -> list[int]:
    """For each value, how many can follow it in rising order. This is patience sorting, from the end."""
    piles: list[float] = []
    followers = []
    for value in (-values[::-1]).tolist():
        pile = bisect_left(piles, value)
        if pile == len(piles):
            piles.append(value)
        else:
            piles[pile] = value
        followers.append(pile)
    return followers[::-1]
