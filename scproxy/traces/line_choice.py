"""Chooses among the lines of a file: the tracks, routes or paths that it holds, numbered from 1 in their order.

They may be the stages of one journey, or a planner's alternatives. Those that follow on from the first are played.
"""

import math
import re
from typing import NamedTuple

import numpy as np

from scproxy import geo
from scproxy.errors import InputError
from scproxy.protocol.fields import LOCATION
from scproxy.text import count, length, shorten
from scproxy.timeline.samples import Floats, Indices, leg_distances
from scproxy.traces.trace import Rows, Trace

# What --where calls the number of a line.
LINE = "line"
_ALL = "all"
_RANGE = re.compile(r"\s*(?P<first>[0-9]{1,9})\s*(?:-\s*(?P<last>[0-9]{1,9})\s*)?")
# Lines whose ends are this near each other join up.
_JOINED_WITHIN_M = 50
_SHORTEST_TRIP_M = 4 * _JOINED_WITHIN_M
# A wider gap is still one within a journey if it is under this share of the way before it, or of the line after it.
_GAP_SHARE = 0.25
# Lines are alternatives if the shorter spends over this share of its time beside the other.
_OVERLAP_SHARE = 0.5
# A line is compared in time with this many of those before it, so that the work grows no faster than the file.
_LINES_COMPARED = 100
_MOST_RANGES_SHOWN = 10
# A simplified line cuts corners, and lengths are rounded. A line that is off by more than both is another line.
_LENGTH_SLACK = 0.25
_ROUNDING_M = 50


class _FileLine(NamedTuple):
    # These are points in space, between which `math.dist` is quick enough for a file of many lines.
    start: list[float]
    end: list[float]
    metres: float
    # Its earliest and latest times, which are NaN if it has none.
    since: float
    until: float

    @property
    def is_timed(self) -> bool:
        return self.until > self.since

    def overlaps(self, other: "_FileLine") -> bool:
        shared = min(self.until, other.until) - max(self.since, other.since)
        shorter = min(self.until - self.since, other.until - other.since)
        return other.is_timed and shared > _OVERLAP_SHARE * shorter


def chosen_lines(choice: str, lines: int) -> list[int]:
    """The indices, from 0, that `2`, `1,3-4` or `all` stands for."""
    choice = str(choice)
    if choice.strip().lower() == _ALL:
        return list(range(lines))
    chosen: set[int] = set()
    for part in choice.split(","):
        numbers = _RANGE.fullmatch(part)
        first = int(numbers["first"]) if numbers else 0
        last = int(numbers["last"] or first) if numbers else 0
        if not 1 <= first <= last <= lines:
            raise InputError(
                f"--where {LINE}={shorten(choice)}: it has {count(lines, 'line')}; "
                f"give a number from 1, several as in 1,3-4, or {_ALL}"
            )
        chosen.update(range(first - 1, last))
    return sorted(chosen)


def fits_stated_length(metres: float, stated: float) -> bool:
    return abs(metres - stated) <= _LENGTH_SLACK * stated + _ROUNDING_M


def straight_legs_notice(gaps: Floats) -> list[str]:
    """For lines that are played one after the other, from the metres between each and the next."""
    wide = gaps[gaps > _JOINED_WITHIN_M]
    if not len(wide):
        return []
    legs = count(len(wide), "straight leg")
    return [f"its {len(gaps) + 1:,} lines do not all join up, and are linked by {legs} of {length(wide.sum())} in all"]


def choose_lines(trace: Trace) -> None:
    """Keep only the lines of the trace's track that are to be played."""
    track = trace.channels.get(LOCATION)
    if track is None or (trace.line_choice is None and (trace.exported or track.lines[0] == track.lines[-1])):
        return
    line_of_row = _line_of_each_row(track)
    lines = _describe(track, line_of_row)
    if trace.line_choice is not None:
        chosen = chosen_lines(trace.line_choice, len(lines))
    elif trace.options.ground_speed or any(line.is_timed for line in lines):
        chosen = _first_journey(trace, lines)
    else:
        return  # It needs a pace first.

    is_played = np.isin(line_of_row, chosen)
    trace.channels[LOCATION] = track[is_played]
    if trace.options.ground_speed:  # Otherwise the times say what happens between the lines.
        begins_a_line = np.diff(line_of_row[is_played & ~track.lost]) > 0
        legs = leg_distances(track.values[is_played & ~track.lost])
        trace.notices += straight_legs_notice(legs[begins_a_line])


def _line_of_each_row(track: Rows) -> Indices:
    """From 0. A line needs two fixes, and whatever has fewer belongs to the line before it."""
    fixes = np.flatnonzero(~track.lost)
    _, first_fixes, sizes = np.unique(track.lines[fixes], return_index=True, return_counts=True)
    first_rows = np.sort(fixes[first_fixes[sizes > 1]])
    return np.searchsorted(first_rows[1:], np.arange(len(track)), side="right")


def _describe(track: Rows, line_of_row: Indices) -> list[_FileLine]:
    is_fix = ~track.lost
    places = track.values[is_fix, :2]
    t = track.t[is_fix]
    firsts = np.flatnonzero(np.diff(line_of_row[is_fix], prepend=-1))
    lasts = np.append(firsts[1:], len(t)) - 1
    along = np.append(0, np.cumsum(leg_distances(places)))
    metres = (along[lasts] - along[firsts]).tolist()
    since = np.fmin.reduceat(t, firsts).tolist()
    until = np.fmax.reduceat(t, firsts).tolist()
    starts = geo.in_space(*places[firsts].T).tolist()
    ends = geo.in_space(*places[lasts].T).tolist()
    return list(map(_FileLine, starts, ends, metres, since, until))


def _first_journey(trace: Trace, lines: list[_FileLine]) -> list[int]:
    """The lines that follow on from the first. If that leaves any out, the user is told how to get them."""
    is_log = any(line.is_timed for line in lines)
    follow = _following_in_time if is_log else _following_on_the_ground
    chosen = follow(lines, list(range(len(lines))))
    others = sorted(set(range(len(lines))) - set(chosen))
    if others:
        why = "overlap in time" if is_log else "do not join up"
        advice = _how_to_choose(trace, follow(lines, others))
        if trace.options.ground_speed and not trace.has_line_column:
            advice += f", or chain them with --where {LINE}={_ALL}"
        trace.notices.append(
            f"it has {len(lines):,} lines that {why}, as alternatives do: the journey that begins with the first "
            f"is played, without {count(len(others), 'other')}; {advice}"
        )
    if not is_log and (first_trip := _first_round_trip(lines, chosen)) != chosen:
        trace.notices.append(
            f"line {chosen[len(first_trip)] + 1:,} of its {len(lines):,} lines begins at the start again, and is "
            f"played after the round trip; if they are alternatives, {_how_to_choose(trace, first_trip)}"
        )
    return chosen


def _how_to_choose(trace: Trace, indices: list[int]) -> str:
    if trace.has_line_column:  # Then --where means that column, and not these numbers.
        return f"choose by its column '{LINE}', as in --where {LINE}=VALUE"
    return f"choose with --where {LINE}={_spelled(indices)}"


def _first_round_trip(lines: list[_FileLine], journey: list[int]) -> list[int]:
    """The lines before the journey sets out again. Nothing tells laps from a planner's alternative round trips."""
    start = lines[journey[0]].start
    metres = 0.0
    for number, index in enumerate(journey):
        line = lines[index]
        if min(metres, line.metres) > _SHORTEST_TRIP_M and math.dist(start, line.start) <= _JOINED_WITHIN_M:
            return journey[:number]
        metres += line.metres
    return journey


def _following_in_time(lines: list[_FileLine], candidates: list[int]) -> list[int]:
    chosen: list[int] = []
    latest = -np.inf
    for index in candidates:
        line = lines[index]
        may_overlap = line.is_timed and line.since < latest
        if may_overlap and any(line.overlaps(lines[earlier]) for earlier in chosen[-_LINES_COMPARED:]):
            continue
        chosen.append(index)
        if line.is_timed:
            latest = max(latest, line.until)
    return chosen


def _following_on_the_ground(lines: list[_FileLine], candidates: list[int]) -> list[int]:
    chosen = candidates[:1]
    first = lines[chosen[0]]
    metres = first.metres
    for index in candidates[1:]:
        line = lines[index]
        if _goes_on(line, start=first.start, end=lines[chosen[-1]].end, metres=metres):
            chosen.append(index)
            metres += line.metres
    return chosen


def _goes_on(line: _FileLine, *, start: list[float], end: list[float], metres: float) -> bool:
    """Whether a line goes on with the journey that has led from `start` to `end`."""
    gap = math.dist(end, line.start)
    starts_over = math.dist(start, line.start) < gap
    return gap <= _JOINED_WITHIN_M or (gap < _GAP_SHARE * max(metres, line.metres) and not starts_over)


def _spelled(indices: list[int]) -> str:
    """As --where takes them: `2,4-6`."""
    numbers = np.array(indices) + 1
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)[:_MOST_RANGES_SHOWN]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
