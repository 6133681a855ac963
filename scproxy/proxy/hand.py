"""A phone that a tester moves by hand. No I/O: time is passed in.

The phone's whole state is one value that never changes, so `undo` is a return to an earlier one.
"""

import math
from bisect import bisect
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from scproxy.errors import InputError
from scproxy.protocol.fields import DEFAULT_ACCURACY_M, LOCATION, SIGNAL_LOSS, Message
from scproxy.routes.actions import NOWHERE, Place, RouteAction
from scproxy.text import shorten

if TYPE_CHECKING:
    from scproxy.motion.driving import Drive

MAX_QUEUE, MAX_UNDO = 10_000, 1000
_SHOWN = 200
# These end the journey that is under way. The other actions leave it and the queue alone.
_MOVES = ("goto", "travel", "wait", "halt")


class _Done(NamedTuple):
    action: RouteAction
    earlier: "_Done | None"


@dataclass(frozen=True)
class _Phone:
    """As it was at `since`, when the first action of `todo` began, or the phone came to rest."""

    since: float = 0
    place: Place | None = None
    bearing: float = 0
    accuracy_m: float = DEFAULT_ACCURACY_M
    lost: bool = False
    todo: tuple[RouteAction, ...] = ()
    done: _Done | None = None
    # A client's last fix, while that client has the phone.
    client_fix: Message | None = None

    @cached_property
    def drive(self) -> "Drive | None":
        if not self.todo or self.todo[0].name != "travel":
            return None
        from scproxy.motion.driving import Drive  # `record` starts without numpy.

        return Drive([self.place, *self.todo[0].places], self.todo[0].amount)

    @property
    def until(self) -> float:
        """When the action under way ends."""
        if not self.todo:
            return math.inf
        return self.since + (self.drive.duration if self.drive else self.todo[0].amount * (self.todo[0].name == "wait"))

    def fix(self, t: float) -> Message:
        """Where it truly is, also in a loss."""
        resting = [*([round(angle, 8) for angle in self.place] if self.place else [None, None]), 0, self.bearing]
        lat, lng, speed, bearing = self.drive.at([t - self.since])[0].tolist() if self.drive else resting
        motion = {"speed_mps": speed, "bearing_deg": bearing}
        return self.client_fix or {"cmd": LOCATION, "lat": lat, "lng": lng, "accuracy_m": self.accuracy_m, **motion}

    def finished(self) -> "_Phone":
        """After the action under way."""
        action, name, arrival = self.todo[0], self.todo[0].name, self.fix(self.until)
        return replace(
            self,
            since=self.until,
            place=action.places_from(self.place)[-1] if action.places else self.place,
            bearing=arrival["bearing_deg"] if self.drive and self.drive.duration else self.bearing,
            accuracy_m=action.amount if name == "accuracy" else self.accuracy_m,
            lost=name == "lose" or (self.lost and name != "recover"),
            todo=self.todo[1:],
            done=_Done(action, self.done),
        )

    def cut(self, t: float) -> "_Phone":
        """With the action under way, or the standstill, split into what is done by `t` and what is still to do."""
        elapsed, fix, todo = t - self.since, self.fix(t), self.todo
        if self.drive:
            here, passed = (fix["lat"], fix["lng"]), bisect(self.drive.times[1:-1], elapsed)
            done = _Done(todo[0]._replace(places=(*todo[0].places[:passed], here)), self.done)
            todo = (todo[0]._replace(places=todo[0].places[passed:]), *todo[1:])
            return replace(self, since=t, place=here, bearing=fix["bearing_deg"], todo=todo, done=done)
        todo = (_wait(todo[0].amount - elapsed), *todo[1:]) if todo else ()
        return replace(self, since=t, todo=todo, done=_Done(_wait(elapsed), self.done) if self.place else self.done)

    def taken_from_client(self, action: RouteAction) -> "_Phone":
        if not self.client_fix or None in (place := (self.client_fix["lat"], self.client_fix["lng"])):
            return replace(self, client_fix=None)
        done = self.done if action.name == "goto" else _Done(RouteAction("goto", (place,)), self.done)
        return replace(self, client_fix=None, place=place, done=done)


class Hand:
    def __init__(self, send: Callable[[Message, bool], None], note: Callable[[str], None]) -> None:
        """`send` takes each fix, and whether the phone has jumped to it."""
        self._send, self._note = send, note
        self._phone = _Phone()
        # Each action that stands, with the phone before it, and when it began; or infinity if it was queued.
        self._history: deque[tuple[RouteAction, _Phone, float]] = deque(maxlen=MAX_UNDO)
        # The phone's clock lags by the time that was undone.
        self._t = self._undone_s = 0.0
        self._jumped = False

    @property
    def lost(self) -> bool:
        return self._phone.lost

    @property
    def drives(self) -> bool:
        return not self._phone.client_fix and self._phone.place is not None

    @property
    def next_change(self) -> float:
        return self._phone.until + self._undone_s

    def advance(self, now: float) -> bool:
        """Finish the actions whose time is up. Call it before anything else. Returns whether it sent a fix."""
        self._t, changed, arrived = now - self._undone_s, False, False
        while self._phone.until <= self._t:
            action = self._phone.todo[0]
            if arrived and action.name in ("goto", "lose"):
                self.report()
            if action.name == "note":
                self._note(action.text)
            self._phone = self._phone.finished()
            self._jumped |= action.name == "goto"
            changed, arrived = changed or action.name != "note", arrived or bool(action.places)
        if changed:
            self.report()
        return changed

    def act(self, action: RouteAction, *, queued: bool = False) -> None:
        before = phone = self._phone
        if queued := queued and bool(phone.todo):
            if len(phone.todo) >= MAX_QUEUE:
                raise InputError(f"the queue is at its limit of {MAX_QUEUE:,} actions; put a long journey in a route")
            origin = next((each.places[-1] for each in reversed(phone.todo) if each.places), phone.place)
        else:
            phone = phone.cut(self._t)
            phone = phone if action.name in ("lose", "recover", "note") else phone.taken_from_client(action)
            origin = phone.place
        assert not isinstance(origin, complex)
        action = action._replace(places=tuple(action.places_from(origin)))
        if queued:
            hold = [_wait(1)] if action.name == phone.todo[-1].name == "goto" else []
            todo = (*phone.todo, *hold, action)
        else:
            todo = (action,) if action.name in _MOVES else (action, *phone.todo)
        self._history.append((action, before, math.inf if queued else self._t))
        self._phone = replace(phone, todo=todo)
        if not self.advance(self._t + self._undone_s) and not queued and action.name != "note":
            self.report()

    def undo(self) -> None:
        if not self._history:
            raise InputError("there is nothing to undo")
        (action, phone, began), was, client_fix = self._history.pop(), self._phone.fix(self._t), self._phone.client_fix
        while began == math.inf and phone.until <= self._t:
            phone = phone.finished()
            began = began if phone.todo else phone.since
        t = min(began, self._t)
        self._phone, self._undone_s, self._t = phone, self._undone_s + self._t - t, t
        if client_fix and action.name not in _MOVES:
            self.give_way(client_fix)
        if began < math.inf:
            self._jumped |= any(was[key] != self._phone.fix(t)[key] for key in ("lat", "lng"))
            self.report()
            if self._phone.client_fix and not client_fix:
                self._send(self._phone.client_fix, self._jumped)

    def give_way(self, client_fix: Message) -> None:
        phone = self._phone if self._phone.client_fix else self._phone.cut(self._t)
        self._phone, self._jumped = replace(phone, todo=(), client_fix=client_fix), False

    def report(self) -> None:
        """Send what the phone reports now, unless it is nowhere or a client has it."""
        if self.lost and not self._phone.client_fix:
            self._send(SIGNAL_LOSS, False)
        elif self.drives:
            self._send(self._phone.fix(self._t), self._jumped)
            self._jumped = False

    def status(self) -> dict[str, Any]:
        phone, fix, todo = self._phone, self._phone.fix(self._t), self._phone.cut(self._t).todo
        return {key: fix.get(key) for key in ("lat", "lng", "accuracy_m", "speed_mps")} | {
            "lost": phone.lost,
            "driver": "client" if phone.client_fix else "hand",
            "destination": todo[0].places[-1] if phone.drive else None,
            "ahead": list(islice((place for action in todo for place in action.places), _SHOWN)),
            "doing": _brief(phone.todo[0]) if todo else None,
            "queue": [_brief(action) for action in todo[1 : _SHOWN + 1]],
            "undo": _brief(self._history[-1][0]) if self._history else None,
        }

    def route(self) -> str:
        """The actions that stand, as a route file."""
        phone = self._phone if self._phone.todo else self._phone.cut(self._t)
        if not phone.place:
            raise InputError(NOWHERE)
        actions, done = deque(phone.todo), phone.done
        while done:
            actions.appendleft(done.action)
            done = done.earlier
        return "".join(f"{line}\n" for line in map(str, actions) if line not in ("halt", "wait 0s"))


@cache
def warm_up() -> None:
    """The first drive imports numpy. Call this before the clock is read, or that time would count as travel."""
    _Phone(place=(0, 0), todo=(RouteAction("travel", ((0, 1),), 1),)).fix(0)


def _wait(seconds: float) -> RouteAction:
    return RouteAction("wait", (), seconds, f"{seconds:.0f}s")


def _brief(action: RouteAction) -> str:
    return shorten(str(action._replace(places=action.places[:5])), 100)
