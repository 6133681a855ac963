"""Drives planned routes, one after the other, as a car would."""

import html
import re
from itertools import pairwise

import numpy as np

from scproxy import geo
from scproxy.motion.driven_timeline import timeline_of
from scproxy.motion.driving import Drive, check_place_count
from scproxy.routes.replies.pacing import RouteLine
from scproxy.routes.replies.planned import PlannedRoute
from scproxy.text import clock
from scproxy.timeline.samples import Floats, Note, Timeline, leg_distances
from scproxy.traces.line_choice import straight_legs_notice

# A drive may take this share longer than its reply says, without a word.
_TIME_SLACK = 0.1
_TAG = re.compile(r"</?[a-z][^<>]*>")


def drive_routes(routes: list[PlannedRoute], ground_speed: float | None, notices: list[str]) -> Timeline:
    lines = [RouteLine(route) for route in routes]
    points = np.concatenate([line.points for line in lines])
    check_place_count(len(points))
    pieces = [piece for line in lines for piece in line.pieces]
    notices += straight_legs_notice(_gaps_between(pieces))

    if ground_speed:
        drive = Drive(points[:, :2], ground_speed, smooth=True)
    else:
        paces, seconds = _paces_and_time(lines)
        drive = Drive(points[:, :2], paces, smooth=True, seconds=seconds)
        if seconds and drive.duration > seconds * (1 + _TIME_SLACK):
            why = "because a car cannot speed up, brake or take its bends any faster"
            notices.append(f"it takes {clock(drive.duration)}, not the reply's {clock(seconds)}, {why}")
    notes = [*_instructions(lines, drive), Note(drive.duration, "arrived")]
    return timeline_of(drive, notes, altitudes=points[:, 2])


def _gaps_between(pieces: list[Floats]) -> Floats:
    return np.array([geo.distance(*before[-1, :2], *after[0, :2]) for before, after in pairwise(pieces)])


def _paces_and_time(lines: list[RouteLine]) -> tuple[Floats, float]:
    """The time is 0 where a reply gives none. A leg between two routes has the mean pace of them all."""
    paces = [line.paces() for line in lines]
    seconds = sum(line.route.seconds for line in lines) if all(line.route.seconds for line in lines) else 0
    metres = sum(line.metres for line in lines)
    time_at_paces = sum((leg_distances(line.points) / own).sum() for line, own in zip(lines, paces, strict=True))
    mean_pace = metres / time_at_paces if metres else 1
    if seconds:
        seconds += _gaps_between([line.points for line in lines]).sum() / mean_pace
    with_legs_between = np.concatenate([np.append(own, mean_pace) for own in paces])
    return with_legs_between[:-1], seconds


def _instructions(lines: list[RouteLine], drive: Drive) -> list[Note]:
    notes = []
    first_point = 0
    for line in lines:
        point_times = drive.times[first_point : first_point + len(line.points)]
        step_times = np.interp(line.step_starts, line.along, point_times).tolist()
        for t, step in zip(step_times, line.steps, strict=True):
            if step.instruction:
                notes.append(Note(t, _plain(step.instruction)))
        first_point += len(line.points)
    return notes


def _plain(instruction: str) -> str:
    """Google marks up its instructions, and puts a second sentence in a `div`."""
    without_tags = _TAG.sub("", instruction.replace("<div", " <div"))
    return " ".join(html.unescape(without_tags).split())
