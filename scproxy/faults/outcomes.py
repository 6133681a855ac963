"""What the engine answers with. Whoever drives it carries these out in order."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, final

from msgspec import Struct

from scproxy.faults.change import FaultChange
from scproxy.protocol.stream import Pace, Switch
from scproxy.recording.encoding import DROPPED, changed_to


class Outgoing(Struct, gc=False):
    """A line on its way to the agent."""

    t: float
    channel: str | None
    line: bytes
    # Whatever the driver passed with the command; for a value sent again, with the channel's last command.
    sender: Any = None
    # The true line, where a fault has changed it.
    original: bytes | None = None
    # The engine made it, so nobody awaits its reply.
    added: bool = False
    # It was announced earlier, as `Held`.
    released: bool = False


class Send(Outgoing):
    """Put this line on the wire now."""


class Held(Outgoing):
    """A delay keeps this back. It comes again as a `Send`."""


@final
class Dropped(Struct, gc=False):
    """The command goes nowhere. With a `refusal`, that is its answer."""

    refusal: str | None = None
    # It fell into a signal loss that has been sent already.
    in_loss: bool = False


class ConnectionState(Struct):
    """The state of the connection itself, from now on."""

    pace: Pace = Pace()
    damage: Sequence[Callable[[bytes], bytes]] = ()
    detached: bool = False

    def damaged(self, line: bytes) -> bytes:
        for damage in self.damage:
            line = damage(line)
        return line


class Changed(Struct):
    """The plans, the noise or the drop have been replaced."""

    t: float
    change: FaultChange


Outcome = Send | Held | Dropped | Switch | Changed | ConnectionState


class FeedResult(Struct, gc=False):
    """What becomes of one command, apart from what else happens before and after it."""

    before: Sequence[Outcome]
    # None for a command that only informs the engine: one that is `unsent`, or `restated` and no news.
    fate: Send | Held | Dropped | None
    # The further copies of a command that is duplicated.
    after: Sequence[Send | Held] = ()

    def __iter__(self) -> Iterator[Outcome]:
        if self.fate is None:
            return iter(self.before)
        return iter((*self.before, self.fate, *self.after))


def fault_mark(fate: Send | Held | Dropped) -> bytes:
    """What a recording adds to the line of a command with this fate."""
    if type(fate) is Dropped:
        return DROPPED
    return changed_to(fate.line) if fate.original else b""
