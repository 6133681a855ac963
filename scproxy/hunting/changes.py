"""What faults did to a run, as changes that a hunt can take back one by one."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from scproxy.geo import distance
from scproxy.protocol.fields import LOCATION, Message, is_loss
from scproxy.text import count, length, moment

ChangeKind = Literal["changed", "dropped", "delayed", "added"]


@dataclass(frozen=True)
class Change:
    """One command that differs from the run without faults."""

    t: float
    channel: str
    kind: ChangeKind
    # The command without faults, or None if a fault added it.
    original: Message | None
    # What is sent in its place, or None if nothing is.
    sent: Message | None
    # Where the phone really was, unless it had no fix.
    place: tuple[float, float] | None

    @property
    def sends_loss(self) -> bool:
        return bool(self.sent and is_loss(self.sent))

    @cached_property  # Each run of the test gets notes that are made from it.
    def error_m(self) -> float:
        """How far the fix that is sent lies from the true place. 0 where either is missing."""
        sent_place = place_of(self.sent) if self.channel == LOCATION else None
        if self.place is None or sent_place is None:
            return 0
        return float(distance(*self.place, *sent_place))


@dataclass(frozen=True)
class ChangedStretch:
    """Changes to one channel, with no untouched command of that channel between them."""

    changes: list[Change]

    def __str__(self) -> str:
        """Such as `2 fixes changed in 1 s, up to 6.2 m off`."""
        parts = []
        if any(change.sends_loss for change in self.changes):
            parts.append("signal lost")
        kinds = Counter(change.kind for change in self.changes if not change.sends_loss)
        for kind, number in kinds.items():
            parts.append(f"{self._counted(number)} {kind}")
        text = ", ".join(parts)

        duration = self.changes[-1].t - self.changes[0].t
        if duration > 0:
            text += f" in {moment(duration)}"

        if worst_m := max(change.error_m for change in self.changes):
            up_to = "up to " if len(self.changes) > 1 else ""
            text += f", {up_to}{length(round(worst_m, 1))} off"
        return text

    def _counted(self, number: int) -> str:
        channel = self.changes[0].channel
        if channel == LOCATION:
            return count(number, "fix", plural="fixes")
        return count(number, f"{channel} reading")


def place_of(fix: Message | None) -> tuple[float, float] | None:
    if not fix or is_loss(fix):
        return None
    return fix["lat"], fix["lng"]
