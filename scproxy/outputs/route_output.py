"""Writes a route whose bound has been checked on the text as it is read."""

import logging
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scproxy import progress
from scproxy.errors import InputError
from scproxy.files.access import atomic_output
from scproxy.motion.driven_timeline import MAX_ROUTE_DAYS
from scproxy.protocol.fields import LOCATION
from scproxy.routes.reading import MAX_ROUTE_BYTES, load_route
from scproxy.routes.route_lines import route_lines
from scproxy.routes.waypoints import Waypoints, whole_ms
from scproxy.text import length, moment, printable
from scproxy.timeline.interpolator import errors, values_at
from scproxy.timeline.options import ReadOptions
from scproxy.timeline.samples import STEP_S, Floats, Series, Timeline, latest_at
from scproxy.timeline.ticks import resample

log = logging.getLogger(__name__)

# A route's fixes have eight decimals, which is about this.
_FINEST_M = 0.001
# A sample waits no longer than this for a millisecond of its own, so `diff` still finds it.
_MOST_DELAY_MS = 8
_REMEDY = "raise --tolerance, pick a part with --start and --end, or write a .json scenario"


class WrittenRoute(NamedTuple):
    lines: int
    jumps: int
    # In metres, at the time of any sample.
    max_error: float


def write_route(timeline: Timeline, path: Path, tolerances: dict[str, float], *, title: str | None) -> WrittenRoute:
    """The timeline has a fix. A `title` becomes a comment."""
    if timeline.duration > MAX_ROUTE_DAYS * 86_400:
        raise InputError(f"a route may last {MAX_ROUTE_DAYS} days at most; pick a part with --start and --end")
    tolerance = max(tolerances["position"], _FINEST_M)
    track = _samples_to_follow(timeline, tolerance)
    waypoints = Waypoints(replace(timeline, channels={LOCATION: track}), tolerances | {"position": tolerance})
    while True:
        progress.report("checking")
        lines = route_lines(waypoints, tolerance)
        if title:
            lines.insert(0, f"# {printable(title)}")
        data = "".join(f"{line}\n" for line in lines).encode(errors="replace")
        apart = _distances(track, data, path)
        if apart.max() <= waypoints.limit:
            break
        if not waypoints.mend(apart):
            when = moment(track.t[apart.argmax()])
            raise InputError(f"{path} was not written, as a route cannot follow the source at {when}; {_REMEDY}")

    if apart.max() > tolerances["position"]:
        log.warning("a route has eight decimals, so %s is off by up to %s", path, length(apart.max()))
    with atomic_output(path) as file:
        file.write(data)
    return WrittenRoute(lines=len(lines), jumps=waypoints.jump_count, max_error=float(apart.max()))


def _samples_to_follow(timeline: Timeline, tolerance: float) -> Series:
    """The track from 0 s, with at most one sample in a millisecond."""
    track = timeline.channels[LOCATION]
    if LOCATION in timeline.keyframed:  # A route must also follow the lines between its keyframes.
        track = _with_ticks(timeline)
    track = _one_in_a_millisecond(track, tolerance)
    if track.t[0] >= STEP_S:  # A route cannot be silent, but it can begin without a fix.
        track = Series(
            LOCATION,
            t=np.append(0, track.t),
            values=np.insert(track.values, 0, np.nan, axis=0),
            held=np.append(False, track.held),
        )
    return track


def _one_in_a_millisecond(track: Series, tolerance: float) -> Series:
    """Samples of one millisecond that lie apart take turns in the next few. Of any others, the last counts."""
    is_last = np.diff(whole_ms(track.t)) > 0
    is_apart = errors("position", track.values[:-1], track.values[1:]) > tolerance
    track = track.rows(np.append(is_last | is_apart, True))

    own_ms = whole_ms(track.t)
    turns = accumulate(own_ms.tolist(), lambda taken, own: min(max(own, taken + 1), own + _MOST_DELAY_MS))
    ms = np.fromiter(turns, int)
    spread = replace(track, t=np.where(ms > own_ms, ms / 1000, track.t))
    return spread.rows(np.append(np.diff(ms) > 0, True))


def _with_ticks(timeline: Timeline) -> Series:
    """The keyframes of a track, and a sample for each second between them."""
    track = timeline.channels[LOCATION]
    each_second = resample(replace(timeline, ticks_ms={LOCATION: 1000}), [LOCATION]).channels[LOCATION]
    # Two keyframes at one time are a step, so the line before them ends a millisecond earlier.
    steps_at_once = track.t[1:][(np.diff(track.t) == 0) & (track.t[1:] >= track.t[0] + STEP_S)]
    before_steps = np.round(steps_at_once - STEP_S, 6)
    t = np.unique(np.concatenate([track.t, each_second.t, before_steps]))
    with_ticks = Series(LOCATION, t, values_at(track, t), held=track.held[latest_at(track.t, t)])
    return with_ticks.stepping_at(steps_at_once)


def _distances(track: Series, data: bytes, path: Path) -> Floats:
    """From each sample to the route in these bytes."""
    if len(data) > MAX_ROUTE_BYTES:
        raise InputError(f"{path} would be larger than a route's limit of {MAX_ROUTE_BYTES:,} bytes; {_REMEDY}")
    try:
        written, _, _ = load_route(data.decode(), "the route", ReadOptions())
    except InputError as error:
        raise InputError(f"{path} was not written, as it could not be read again: {error}; {_REMEDY}") from None
    return errors("position", track.values, values_at(written.channels[LOCATION], track.t))
