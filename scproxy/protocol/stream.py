"""What flows from a source, through the faults, to an agent or a file."""

from typing import Any, Literal, NamedTuple

from scproxy.protocol.fields import Message

# Its time in the source, its channel (None unless it is a valid injection), its parsed message, and
# its exact bytes with their line ending where a recording has them. A plain tuple, for speed.
Command = tuple[float, str | None, Any, bytes | None]


class Transition(NamedTuple):
    """A fault has started or stopped."""

    t: float
    name: str
    state: Literal["start", "stop"]

    def __str__(self) -> str:
        return f"fault {self.name} {'started' if self.state == 'start' else 'stopped'} at {self.t:.3f} s"


class Resend(NamedTuple):
    """A channel's last true value, changed or restored, to be sent now."""

    t: float
    channel: str
    message: Message
