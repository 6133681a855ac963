"""A phone that a tester moves by hand: its actions, its queue and its `undo`. No I/O: time is passed in."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from scproxy.errors import InputError
from scproxy.protocol.fields import SIGNAL_LOSS, Message
from scproxy.proxy.journey import Journey, Remark, wait
from scproxy.routes.actions import NOWHERE, RouteAction, parse_action
from scproxy.text import count, shorten
from scproxy.units import parse_ground_speed

MAX_QUEUE = 10_000
MAX_UNDO = 1000
# The status lists this many places and queued actions, and names this many places of each.
_SHOWN = 200
_PLACES_NAMED = 5
# These end the journey that is under way. The other actions leave it and the queue alone.
_MOVES = ("goto", "travel", "wait", "halt")
# These leave the phone with a client that has it.
_BESIDE_A_CLIENT = ("lose", "recover", "note")
# Between two queued jumps, so that the app sees the first.
_BETWEEN_JUMPS_S = 1
_NEEDLESS_LINES = ("halt", "wait 0s")


class _Taken(NamedTuple):
    """An action of the phone that stands."""

    words: str
    before: Journey
    # Infinity if it was queued.
    began: float
    is_move: bool = False


class _FaultSwitch(NamedTuple):
    """A fault that was started or stopped by hand, and still is."""

    words: str
    remark: Remark
    take_back: Callable[[], None]


class Hand:
    def __init__(self, send: Callable[[Message, bool], None], note: Callable[[str], None]) -> None:
        """`send` takes each fix, and whether the phone has jumped to it."""
        self._send = send
        self._note = note
        self._journey = Journey()
        self._history: deque[_Taken | _FaultSwitch] = deque(maxlen=MAX_UNDO)
        # The phone's clock lags by the time that was undone.
        self._t = 0.0
        self._undone_s = 0.0
        self._jumped = False
        # For the tester, until the next action: what `undo` took back, and that a client has taken the phone.
        self._undone: str | None = None
        self.notice: str | None = None

    @property
    def lost(self) -> bool:
        return self._journey.lost

    @property
    def drives(self) -> bool:
        return not self._journey.client_fix and self._journey.place is not None

    @property
    def next_change(self) -> float:
        return self._journey.until + self._undone_s

    def advance(self, now: float) -> None:
        """Finish the actions whose time is up. Call it before anything else."""
        self._t = now - self._undone_s
        self._finish_due()

    def act(self, action: RouteAction, *, queued: bool = False) -> None:
        if queued and self._journey.todo:
            self._queue(action)
            return
        journey = self._journey.cut(self._t)
        if action.name not in _BESIDE_A_CLIENT:
            journey = journey.taken_from_client(action)
        action = action._replace(places=tuple(action.places_from(journey.place)))
        is_move = action.name in _MOVES
        self._remember(_Taken(_brief(action), self._journey, began=self._t, is_move=is_move))
        self._journey = replace(journey, todo=(action,) if is_move else (action, *journey.todo))
        has_reported = self._finish_due()
        if not has_reported and action.name != "note":
            self.report()

    def set_pace(self, speed: str) -> None:
        """Give the `travel` under way, and each in the queue, this speed. All else stays in its place."""
        mps = parse_ground_speed(speed)
        journey = self._journey
        if not any(action.name == "travel" for action in journey.todo):
            return
        self._remember(_Taken(f"pace {speed}", journey, began=self._t))
        if journey.drive:
            journey = journey.cut(self._t)
        todo = [each._replace(amount=mps, text=speed) if each.name == "travel" else each for each in journey.todo]
        self._journey = replace(journey, todo=tuple(todo))
        if journey.drive:
            self.report()

    def remark(self, words: str, take_back: Callable[[], None] | None = None) -> None:
        """Keep an action on the faults for the route. With `take_back`, `undo` covers it too."""
        remark = Remark(words)
        self._journey = self._journey.cut(self._t).having_done(remark)
        if take_back:
            self._remember(_FaultSwitch(words, remark, take_back))

    def forget_fault_switches(self) -> None:
        """Their plan has gone, so they can no longer be taken back."""
        self._history = deque((each for each in self._history if isinstance(each, _Taken)), maxlen=MAX_UNDO)

    def undo(self) -> None:
        if not self._history:
            raise InputError("there is nothing to undo")
        last = self._history.pop()
        if isinstance(last, _FaultSwitch):
            last.take_back()
            last.remark.stands = False
        else:
            self._go_back(last)
        self._undone = last.words
        self.notice = None

    def give_way(self, client_fix: Message) -> None:
        if self.drives:
            self.notice = _takeover_notice(dropped=len(self._journey.todo))
        journey = self._journey if self._journey.client_fix else self._journey.cut(self._t)
        self._journey = replace(journey, todo=(), client_fix=client_fix)
        self._jumped = False

    def stop(self) -> None:
        """The test is over, so its route ends where the phone is."""
        self._journey = replace(self._journey.cut(self._t), todo=())

    def report(self) -> None:
        """Send what the phone reports now, unless it is nowhere or a client has it."""
        if self.lost and not self._journey.client_fix:
            self._send(SIGNAL_LOSS, False)
        elif self.drives:
            self._send(self._journey.fix(self._t), self._jumped)
            self._jumped = False

    def status(self) -> dict[str, Any]:
        journey = self._journey
        fix = journey.fix(self._t)
        todo = journey.cut(self._t).todo
        places_ahead = (place for action in todo for place in action.places)
        return {
            **{key: fix.get(key) for key in ("lat", "lng", "accuracy_m", "speed_mps")},
            "lost": journey.lost,
            "driver": "client" if journey.client_fix else "hand",
            "destination": todo[0].places[-1] if journey.drive else None,
            "ahead": list(islice(places_ahead, _SHOWN)),
            "doing": _brief(journey.todo[0]) if todo else None,
            "queue": [_brief(action) for action in todo[1 : _SHOWN + 1]],
            "undo": self._history[-1].words if self._history else None,
            "undone": self._undone,
            "notice": self.notice,
        }

    def route(self) -> str:
        """The actions that stand, as a route file."""
        journey = self._journey if self._journey.todo else self._journey.cut(self._t)
        if not journey.place:
            raise InputError(NOWHERE)
        lines = []
        for each in (*journey.history(), *journey.todo):
            if not isinstance(each, Remark):
                lines.append(str(each))
            elif each.stands:
                lines.append(f"# by hand: {' '.join(each.words.split())}")
        return "".join(f"{line}\n" for line in lines if line not in _NEEDLESS_LINES)

    def _remember(self, action: _Taken | _FaultSwitch) -> None:
        self._history.append(action)
        self._undone = None
        self.notice = None

    def _queue(self, action: RouteAction) -> None:
        journey = self._journey
        if len(journey.todo) >= MAX_QUEUE:
            raise InputError(f"the queue is at its limit of {MAX_QUEUE:,} actions; put a long journey in a route")
        action = action._replace(places=tuple(action.places_from(journey.last_place)))
        follows_jump = action.name == "goto" and journey.todo[-1].name == "goto"
        added = (wait(_BETWEEN_JUMPS_S), action) if follows_jump else (action,)
        self._remember(_Taken(_brief(action), journey, began=math.inf, is_move=action.name in _MOVES))
        self._journey = replace(journey, todo=journey.todo + added)

    def _finish_due(self) -> bool:
        """Returns whether it sent a fix."""
        has_changed = False
        has_arrived = False
        while self._journey.until <= self._t:
            action = self._journey.todo[0]
            if has_arrived and action.name in ("goto", "lose"):
                self.report()  # Or the app would never see the place that the phone is about to leave.
            if action.name == "note":
                self._note(action.text)
            else:
                has_changed = True
            if action.name == "goto":
                self._jumped = True
            if action.places:
                has_arrived = True
            self._journey = self._journey.finished()
        if has_changed:
            self.report()
        return has_changed

    def _go_back(self, taken: _Taken) -> None:
        """Put the phone where the action began. If it has not begun, it only leaves the queue."""
        fix_before = self._journey.fix(self._t)
        client_fix = self._journey.client_fix
        journey = taken.before
        began = taken.began
        while began == math.inf and journey.until <= self._t:
            journey = journey.finished()
            if not journey.todo:
                began = journey.since

        self._journey = journey
        if began < self._t:
            self._undone_s += self._t - began
            self._t = began
        if client_fix and not taken.is_move:
            self.give_way(client_fix)
        if began == math.inf:
            return
        fix = self._journey.fix(self._t)
        if (fix["lat"], fix["lng"]) != (fix_before["lat"], fix_before["lng"]):
            self._jumped = True
        self.report()
        if self._journey.client_fix and not client_fix:
            self._send(self._journey.client_fix, self._jumped)


def parse_hand_action(line: str) -> RouteAction:
    """As in a route, and also `goto PLACE 300m@90`, which goes to that distance from a place."""
    try:
        return parse_action(line)
    except InputError:
        if jump := _jump_beside_place(line):
            return jump
        raise


def _jump_beside_place(line: str) -> RouteAction | None:
    name, _, text = line.strip().partition(" ")
    if name.lower() != "goto" or "@" not in text:
        return None
    way = parse_action(f"travel {text}")
    match way.places:
        case (tuple() as place, complex()) if not way.text:
            return RouteAction("goto", places=(way.places_from(place)[-1],))
    return None


def _takeover_notice(*, dropped: int) -> str:
    what = "a client has sent a fix, so it has the phone now"
    if dropped:
        what += f", and the hand has dropped {count(dropped, 'action')} that it had not finished"
    return f"{what}; goto or travel takes it back"


def _brief(action: RouteAction) -> str:
    return shorten(str(action._replace(places=action.places[:_PLACES_NAMED])), 100)
