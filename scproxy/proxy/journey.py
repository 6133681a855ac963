"""The whole state of a phone that is moved by hand: where it is, what it has done and what it has still to do.

A `Journey` never changes, so `undo` is a return to an earlier one. No I/O: time is passed in.
"""

import math
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from scproxy.places import Place
from scproxy.protocol.fields import DEFAULT_ACCURACY_M, LOCATION, Message
from scproxy.routes.actions import RouteAction

if TYPE_CHECKING:
    from scproxy.motion.driving import Drive

# About a millimetre.
_DECIMALS = 8


@dataclass(eq=False)
class Remark:
    """Something that a route cannot do, such as starting a fault. It becomes a comment, unless it is taken back."""

    words: str
    stands: bool = True


class _Done(NamedTuple):
    """A list that grows at its end without being copied."""

    latest: RouteAction | Remark
    earlier: "_Done | None"


@dataclass(frozen=True)
class Journey:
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
        """The `travel` that is under way."""
        if not self.todo or self.todo[0].name != "travel":
            return None
        from scproxy.motion.driving import Drive  # `record` starts without numpy.

        return Drive([self.place, *self.todo[0].places], self.todo[0].amount)

    @property
    def until(self) -> float:
        """When the action under way ends."""
        if not self.todo:
            return math.inf
        if self.drive:
            return self.since + self.drive.duration
        if self.todo[0].name == "wait":
            return self.since + self.todo[0].amount
        return self.since

    @property
    def last_place(self) -> Place | None:
        """Where the phone will be once it has done all."""
        return next((action.places[-1] for action in reversed(self.todo) if action.places), self.place)  # type: ignore[return-value]

    def fix(self, t: float) -> Message:
        """Where it truly is, also in a loss."""
        if self.client_fix:
            return self.client_fix
        lat, lng = (round(angle, _DECIMALS) for angle in self.place) if self.place else (None, None)
        speed = 0
        bearing = self.bearing
        if self.drive:
            lat, lng, speed, bearing = self.drive.at([t - self.since])[0].tolist()
        motion = {"speed_mps": speed, "bearing_deg": bearing}
        return {"cmd": LOCATION, "lat": lat, "lng": lng, "accuracy_m": self.accuracy_m, **motion}

    def history(self) -> Iterator[RouteAction | Remark]:
        """What is done, from the first."""
        backwards = []
        done = self.done
        while done:
            backwards.append(done.latest)
            done = done.earlier
        return reversed(backwards)

    def having_done(self, latest: RouteAction | Remark) -> "Journey":
        return replace(self, done=_Done(latest, self.done))

    def finished(self) -> "Journey":
        """After the action under way."""
        action = self.todo[0]
        after = replace(self.having_done(action), since=self.until, todo=self.todo[1:])
        if action.places:
            after = replace(after, place=action.places_from(self.place)[-1])
        if self.drive and self.drive.duration:
            after = replace(after, bearing=self.fix(self.until)["bearing_deg"])
        if action.name == "accuracy":
            after = replace(after, accuracy_m=action.amount)
        if action.name in ("lose", "recover"):
            after = replace(after, lost=action.name == "lose")
        return after

    def cut(self, t: float) -> "Journey":
        """With the action under way, or the standstill, split into what is done by `t` and what is still to do."""
        if self.drive:
            return self._cut_travel(self.drive, t)
        elapsed = t - self.since
        waited = self.having_done(wait(elapsed)) if self.place else self
        if not self.todo:
            return replace(waited, since=t)
        return replace(waited, since=t, todo=(wait(self.todo[0].amount - elapsed), *self.todo[1:]))

    def taken_from_client(self, action: RouteAction) -> "Journey":
        """The hand goes on from the client's last fix, in order to do `action`."""
        taken = replace(self, client_fix=None)
        if not self.client_fix:
            return taken
        place = (self.client_fix["lat"], self.client_fix["lng"])
        if None in place:
            return taken
        if action.name != "goto":
            taken = taken.having_done(RouteAction("goto", (place,)))
        return replace(taken, place=place)

    def _cut_travel(self, drive: "Drive", t: float) -> "Journey":
        travel = self.todo[0]
        fix = self.fix(t)
        here = (fix["lat"], fix["lng"])
        corners_passed = bisect(drive.times[1:-1], t - self.since)
        behind = travel._replace(places=(*travel.places[:corners_passed], here))
        ahead = travel._replace(places=travel.places[corners_passed:])
        todo = (ahead, *self.todo[1:])
        return replace(self.having_done(behind), since=t, place=here, bearing=fix["bearing_deg"], todo=todo)


def wait(seconds: float) -> RouteAction:
    return RouteAction("wait", amount=seconds, text=f"{seconds:.0f}s")


@cache
def warm_up() -> None:
    """The first drive imports numpy. Call this before the clock is read, or that time would count as travel."""
    travel = RouteAction("travel", places=((0, 1),), amount=1)
    Journey(place=(0, 0), todo=(travel,)).fix(0)
