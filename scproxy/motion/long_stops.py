"""What --max-stop leaves out."""

from itertools import pairwise

import numpy as np

from scproxy.motion.stops import find_stops
from scproxy.timeline.samples import Timeline
from scproxy.timeline.time_map import Span

# However short --max-stop is, each loss and each stretch beside one keeps room for its steps.
_SHORTEST_KEPT_S = 0.01


def excess_of_stops(timeline: Timeline, longest: float) -> list[Span]:
    """What to leave out so that no stop is longer than this.

    It is taken from the middle, so the arrival and the departure stay. Each loss in a stop keeps a share of the time.
    """
    track = timeline.track
    if not track:
        return []
    loss_edges = np.ravel(track.losses(timeline.duration))
    excess = []
    for stop in find_stops(timeline):
        if stop.seconds <= longest:
            continue
        first = np.searchsorted(loss_edges, stop.start, side="right")
        last = np.searchsorted(loss_edges, stop.end)
        pieces = [Span(*ends) for ends in pairwise([stop.start, *loss_edges[first:last].tolist(), stop.end])]
        share = max(_even_share([piece.seconds for piece in pieces], longest), _SHORTEST_KEPT_S)
        head = round(share / 2, 3)
        tail = round(share - head, 3)
        excess += [Span(round(a + head, 6), round(b - tail, 6)) for a, b in pieces if b - a > head + tail]
    return excess


def _even_share(lengths: list[float], total: float) -> float:
    """The length to which the longer ones must be cut, so that all add up to the total."""
    remaining = len(lengths)
    for length in sorted(lengths)[:-1]:
        if length * remaining >= total:
            break
        total -= length
        remaining -= 1
    return total / remaining
