"""Finds where a parked receiver wanders by many metres, as it does indoors.

From one fix to the next that looks like a walk. It shows only over minutes, in which the fixes get nowhere.
"""

import numpy as np

from scproxy.geo import Vectors
from scproxy.timeline.samples import Bools, Floats

# A track is looked at in windows that overlap, each with enough fixes to show its moves.
_WINDOW_S = 600
_WINDOW_EVERY_S = 100
_FEWEST_FIXES = 100
# Half of a window's fixes lie this near their middle, and all within so many times as far.
_MAX_SCATTER_M = 15
_MAX_SCATTERS = 3.5
# Moves are measured over a short time, and over one in which a slow walk gets clear of the jitter.
_SHORT_MOVE_S = 4
_LONG_MOVE_S = 16
# The usual short move is at least this share of the scatter.
_RESTLESS_SHARE = 0.2
# Travel keeps more than this share of one move in the next. Wandering turns back as often as not.
_KEPT_SHARE = 0.15


def wandering_legs(t: Floats, places: Vectors, is_loss: Bools) -> Bools:
    wanders = np.zeros(len(is_loss), bool)
    starts = t[0] + _WINDOW_EVERY_S * np.unique((t - t[0]) // _WINDOW_EVERY_S)
    for start in starts[starts + _WINDOW_S <= t[-1]]:
        first, end = t.searchsorted([start, start + _WINDOW_S])
        legs = slice(first, end - 1)
        if end - first >= _FEWEST_FIXES and not is_loss[legs].any():
            wanders[legs] |= _is_wandering(t[first:end], places[first:end])
    return wanders


def _is_wandering(t: Floats, places: Vectors) -> bool:
    """Whether these places are one cloud, crossed at random. Two stays side by side are not, nor are small laps."""
    apart = np.abs(places - places.mean())
    scatter_m = np.median(apart)
    if scatter_m > _MAX_SCATTER_M or apart.max() > _MAX_SCATTERS * scatter_m:
        return False

    each_second = np.interp(np.arange(t[0], t[0] + _WINDOW_S), t, places)
    is_restless = np.median(np.abs(_moves(each_second, _SHORT_MOVE_S))) > _RESTLESS_SHARE * scatter_m
    keeps_its_way = _keeps_its_way(each_second, _SHORT_MOVE_S) or _keeps_its_way(each_second, _LONG_MOVE_S)
    return bool(is_restless) and not keeps_its_way


def _moves(each_second: Vectors, seconds: int) -> Vectors:
    return each_second[seconds:] - each_second[:-seconds]


def _keeps_its_way(each_second: Vectors, seconds: int) -> bool:
    moves = _moves(each_second, seconds)
    kept = np.vdot(moves[:-seconds], moves[seconds:]).real
    return bool(kept > _KEPT_SHARE * np.vdot(moves, moves).real)
