"""Puts a source on the clock of a replay that played it: from the replay's start, with its seeks and passes."""

import math

import numpy as np

from scproxy.analysis.comparison import track_distances
from scproxy.page.gathering import Gathered
from scproxy.page.listing import note_event
from scproxy.sources.source import Source
from scproxy.timeline.options import ReadOptions

# A file of another name is taken for the one that was played if that brings it this many times nearer to the replay.
_NEARER = 2


def as_played(run: Gathered, *, replay: Gathered) -> Gathered:
    """`run` itself, unless `replay` played it."""
    stretches = replay.stretches.listed
    if run.stretches or not stretches:
        return run
    is_played_straight = len(stretches) == 1 and stretches[0].at == 0
    if is_played_straight and run.log:  # On its own clock, a recording keeps its exchanges and findings.
        return run
    if of_this_name := {stretch.source for stretch in stretches if stretch.source_name == run.name}:
        return _laid_out(run, replay, played_as=of_this_name)

    # It may have been renamed or converted since. But it may also be what a proxy captured of the replay.
    indices = sorted({stretch.source for stretch in stretches})
    candidates = (_laid_out(run, replay, played_as={index}) for index in indices)
    nearest = min(candidates, key=lambda candidate: _mean_distance(candidate, replay))
    return nearest if _mean_distance(nearest, replay) * _NEARER < _mean_distance(run, replay) else run


def _mean_distance(run: Gathered, other: Gathered) -> float:
    """In metres, over the samples at which both have a fix. Infinite if there are none."""
    measured = track_distances(run.source, other.source) if run.source and other.source else None
    if measured is None:
        return math.inf
    metres = measured.errors[measured.is_sample & np.isfinite(measured.errors)]
    return float(metres.mean()) if len(metres) else math.inf


def _laid_out(run: Gathered, replay: Gathered, *, played_as: set[int]) -> Gathered:
    """In place of the replay's sources with these indices."""
    source = run.source
    if source is None:
        return run
    whole = Source(source.whole, name=source.name)
    timeline = replay.stretches.lay_out(dict.fromkeys(played_as, whole), until=replay.end)
    if not timeline.channels or timeline.duration < source.options.start:
        return run
    options = ReadOptions(start=source.options.start, end=source.options.end)
    laid_out = Source(timeline, name=source.name, kind=source.kind, options=options)
    start, end = laid_out.span
    notes = [note_event(note.t, note.text) for note in timeline.notes if run.part.has(note.t)]
    return Gathered(
        name=run.name,
        start=start,
        end=end,
        part=run.part,
        source=laid_out,
        sent=laid_out,
        events=notes,
        summary=run.summary,
        notices=[],
    )
