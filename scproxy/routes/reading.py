"""Tells a route from the other sources, and reads it: a file of actions, or the reply of a routing engine."""

import io
import json
import math
import re
from pathlib import Path

import numpy as np

from scproxy.errors import InputError, InvalidDocumentError
from scproxy.files.access import read_bytes
from scproxy.files.archives import unpack
from scproxy.motion.driving import Drive, check_place_count, timeline_of
from scproxy.protocol.fields import DEFAULT_ACCURACY_M
from scproxy.routes.actions import Place, RouteAction, parse_action
from scproxy.routes.replies import Reply, is_reply
from scproxy.timeline.options import ReadOptions
from scproxy.timeline.samples import Note, Timeline

MAX_ROUTE_BYTES = 64 * 1024**2
_SHORT_REPLY_CHARS = 4000
_FIRST_GOTO = re.compile(r"(?:\s*+(?:#|note |accuracy |lose\b).*+)*+\s*+goto\s", re.IGNORECASE)
_KEYS_OF_REPLIES = re.compile(r'"(routes|matchings|trips?|paths|legs|(geocoded_)?waypoints|tracepoints)"\s*:')


def is_route(path: Path, head: str) -> bool:
    """`head` is the start of its text."""
    if not head.lstrip().startswith(("{", "[")):
        return path.name.lower().endswith((".route", ".route.gz")) or bool(_FIRST_GOTO.match(head))
    try:
        may_be = len(head) < _SHORT_REPLY_CHARS or _KEYS_OF_REPLIES.search(head)
        return bool(may_be) and is_reply(json.loads(route_text(path)))
    except (InputError, ValueError, TypeError, RecursionError):
        return False  # The reader of traces says what is wrong with it.


def load_route(text: str, name: str, options: ReadOptions) -> tuple[Timeline, str, list[str]]:
    """The timeline, the name of its format, and notices of what was left out or changed."""
    try:
        if not text.lstrip().startswith(("{", "[")):
            return RouteFile(text, name, options).timeline(), "route", []
        reply = Reply(json.loads(text, parse_constant=lambda _: None))
        with np.errstate(all="ignore"):  # A stretch may have no length or no time.
            return reply.timeline(options.ground_speed), reply.engine, reply.notices
    except InputError as error:
        raise InvalidDocumentError(name, getattr(error, "problems", [str(error)])) from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise InvalidDocumentError(name, [f"this is not a reply as a routing engine writes it: {error}"]) from None


def route_text(path: Path) -> str:
    packed = read_bytes(path, MAX_ROUTE_BYTES)
    try:
        data = b"".join(read() for read in unpack(path.name, packed, MAX_ROUTE_BYTES).values())
    except InputError as error:
        raise error.about(path) from None
    return data.decode(json.detect_encoding(data), "replace")


_MAX_PROBLEMS = 100
# A jump or a loss comes this long after an arrival, which it would otherwise hide.
_AFTER_ARRIVAL_S = 0.002


class RouteFile:
    """Each wait and each jump is a leg too, so everything happens at one of the places."""

    def __init__(self, text: str, name: str, options: ReadOptions) -> None:
        self._options = options
        self._places: list[Place] = []
        # The pace and the wait of the leg to each place.
        self._legs: list[tuple[float, float]] = []
        self._notes: list[tuple[int, str]] = []
        # Each moment that has a fix of its own: its place, its delay, its accuracy, and whether it is a loss instead.
        self._moments: list[tuple[int, float, float, bool]] = [(0, 0, DEFAULT_ACCURACY_M, False)]
        self._last_move = ""
        check_place_count(max(text.count(",") + text.count("@"), text.count("\n")))
        problems: list[str] = []
        for number, line in enumerate(map(str.strip, io.StringIO(text, newline=None)), 1):
            try:
                if line and not line.startswith("#") and len(problems) < _MAX_PROBLEMS:
                    self._add(parse_action(line))
            except InputError as error:
                problems.append(f"line {number}: {error}")
                self._places = self._places or [(0, 0)]  # One wrong start would otherwise make every line wrong.
        if problems or not self._places:
            raise InvalidDocumentError(name, problems or ["it goes nowhere; begin with goto LAT,LNG"])

    def timeline(self) -> Timeline:
        paces, waits = np.array(self._legs)[1:].T
        drive = Drive(self._places, paces, waits, smooth=self._options.smooth)
        places, delays, accuracies, lost = np.array(self._moments).T
        moments = np.maximum.accumulate(drive.times[places.astype(int)] + delays)
        notes = [Note(drive.times[place], text) for place, text in self._notes]
        return timeline_of(drive, notes, moments=moments, accuracies=np.where(lost, math.nan, accuracies))

    def _add(self, action: RouteAction) -> None:
        name, (_, _, accuracy, lost) = action.name, self._moments[-1]
        places = action.places_from(self._places[-1] if self._places else None)
        if name in ("wait", "halt"):
            places, leg = self._places[-1:], (0.0, action.amount)
        elif name == "travel":
            leg = self._options.ground_speed or action.amount, 0
        else:
            leg = 0, {"goto": 1, "travel": _AFTER_ARRIVAL_S}.get(self._last_move, 0)
        self._places += places
        self._legs += [leg] * len(places)
        place = max(len(self._places) - 1, 0)
        if name == "note":
            self._notes.append((place, action.text))
        elif name not in ("wait", "halt"):
            delay = _AFTER_ARRIVAL_S if name == "lose" and self._last_move in ("goto", "travel") else 0
            accuracy = action.amount if name == "accuracy" else accuracy
            self._moments.append((place, delay, accuracy, name == "lose" or (lost and name != "recover")))
        if action.places or (name == "wait" and action.amount):
            self._last_move = name
