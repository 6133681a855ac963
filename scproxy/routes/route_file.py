"""Turns the lines of a route file into a timeline."""

import io
import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from scproxy.errors import InputError, InvalidDocumentError
from scproxy.motion.driven_timeline import timeline_of
from scproxy.motion.driving import Drive, check_place_count
from scproxy.places import Place
from scproxy.protocol.fields import DEFAULT_ACCURACY_M
from scproxy.routes.actions import RouteAction, parse_action
from scproxy.timeline.options import ReadOptions
from scproxy.timeline.samples import Floats, Note, Timeline

# A file with more problems than this is something other than a route.
_MAX_PROBLEMS = 100
# A jump or a loss comes this long after an arrival, which it would otherwise hide.
AFTER_ARRIVAL_S = 0.002
# How long the phone stays where each of these actions has put it, before a `goto` takes it away.
_BEFORE_JUMP_S = {"goto": 1, "travel": AFTER_ARRIVAL_S}


class _RouteLeg(NamedTuple):
    """The way to a place: at a pace, or at a pace of 0 by a wait that ends in a jump."""

    pace: float = 0
    wait: float = 0


class _Reception(NamedTuple):
    """What the receiver reports from one moment on. Each such moment has a fix of its own."""

    # The moment is so many seconds after the phone has reached the place with this index.
    place: int = 0
    delay: float = 0
    accuracy: float = DEFAULT_ACCURACY_M
    lost: bool = False


class _RouteNote(NamedTuple):
    """It comes after the arrival at its place, and after the last reception before it. Both are indices."""

    place: int
    reception: int
    text: str


class RouteFile:
    """A route as a row of places. Each wait and each jump is a leg too, so everything happens at one of the places."""

    def __init__(self, text: str, name: str, options: ReadOptions) -> None:
        self._options = options
        self._places: list[Place] = []
        self._legs: list[_RouteLeg] = []
        self._receptions = [_Reception()]
        self._notes: list[_RouteNote] = []
        # The name of the last action that moved the phone or took time.
        self._last_move = ""

        check_place_count(max(text.count(",") + text.count("@"), text.count("\n")))
        if problems := self._add_lines(text):
            raise InvalidDocumentError(name, problems)
        check_place_count(len(self._places))
        if not self._places:
            raise InvalidDocumentError(name, ["it goes nowhere; begin with goto LAT,LNG"])

    def timeline(self) -> Timeline:
        paces, waits = _columns(self._legs)[:, 1:]
        drive = Drive(self._places, paces, waits, smooth=self._options.smooth)
        places, delays, accuracies, lost = _columns(self._receptions)
        moments = np.maximum.accumulate(drive.times[places.astype(int)] + delays)
        notes = [Note(max(drive.times[note.place], moments[note.reception]), note.text) for note in self._notes]
        return timeline_of(drive, notes, moments=moments, accuracies=np.where(lost, math.nan, accuracies))

    def _add_lines(self, text: str) -> list[str]:
        """Returns what is wrong with them."""
        problems: list[str] = []
        lines = map(str.strip, io.StringIO(text, newline=None))
        for number, line in enumerate(lines, start=1):
            if not line or line.startswith("#"):
                continue
            try:
                self._add(parse_action(line))
            except InputError as error:
                problems.append(f"line {number}: {error}")
                self._places = self._places or [(0, 0)]  # One wrong start would otherwise make every line wrong.
            if len(problems) == _MAX_PROBLEMS:
                break
        return problems

    def _add(self, action: RouteAction) -> None:
        places = action.places_from(self._places[-1] if self._places else None)
        match action.name:
            case "goto":
                self._go(places, _RouteLeg(wait=_BEFORE_JUMP_S.get(self._last_move, 0)))
                self._report()
            case "travel":
                self._go(places, _RouteLeg(pace=self._options.ground_speed or action.amount))
                self._report()
            case "wait" | "halt":
                self._go(self._places[-1:], _RouteLeg(wait=action.amount))
            case "lose":
                has_just_arrived = self._last_move in ("goto", "travel")
                self._report(lost=True, delay=AFTER_ARRIVAL_S if has_just_arrived else 0)
            case "recover":
                self._report(lost=False)
            case "accuracy":
                self._report(accuracy=action.amount)
            case "note":
                self._notes.append(_RouteNote(self._here, reception=len(self._receptions) - 1, text=action.text))
        if action.places or (action.name == "wait" and action.amount):
            self._last_move = action.name

    @property
    def _here(self) -> int:
        """The index of the phone's place. What comes before the first `goto` happens there."""
        return max(len(self._places) - 1, 0)

    def _go(self, places: list[Place], leg: _RouteLeg) -> None:
        self._places += places
        self._legs += [leg] * len(places)

    def _report(self, *, delay: float = 0, accuracy: float | None = None, lost: bool | None = None) -> None:
        """Send a fix from here. What is not given stays as it was."""
        last = self._receptions[-1]
        accuracy = last.accuracy if accuracy is None else accuracy
        lost = last.lost if lost is None else lost
        self._receptions.append(_Reception(self._here, delay, accuracy, lost))


def _columns(rows: Sequence[tuple[float, ...]]) -> Floats:
    """`np.array` takes several times as long over named tuples."""
    return np.fromiter(chain.from_iterable(rows), float).reshape(len(rows), -1).T
