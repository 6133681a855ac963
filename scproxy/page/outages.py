"""The times in which a target hung or was gone, as the proxy or the player has recorded them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from scproxy.recording.events import Closed, Event, Opened, Outage


@dataclass
class OutageSpan:
    """One outage. Its times are on the file's own clock."""

    t: float
    # The line that tells of it, and that of the target's return.
    line: int
    back: Event | None = None
    cause: str = ""
    is_hang: bool = True
    # By the wall clock. A replay's own clock stands still while it waits.
    seconds: float | None = None
    is_given_up: bool = False

    @property
    def end(self) -> float:
        return self.back.t if self.back else math.inf


def outages_in(recorded: Iterable[Event], *, is_replay: bool) -> list[OutageSpan]:
    """A target that hangs, then leaves, and is then given up has one outage."""
    outages: list[OutageSpan] = []
    for event in recorded:
        ongoing = outages[-1] if outages and not outages[-1].back else None
        if _tells_of_return(event, is_replay=is_replay):
            if ongoing:
                ongoing.back = event
            if outages and isinstance(event, Outage):
                outages[-1].seconds = event.seconds
        elif isinstance(event, Outage) or (isinstance(event, Closed) and event.state in ("waiting", "failed")):
            if not ongoing:
                ongoing = OutageSpan(t=_start_of(event, is_replay=is_replay), line=event.line)
                outages.append(ongoing)
            _add_news(ongoing, event)
    return outages


def _tells_of_return(event: Event, *, is_replay: bool) -> bool:
    if isinstance(event, Outage):
        return event.state == "back"
    # A proxy opens a connection for its client, whether the agent is there or not.
    return is_replay and isinstance(event, Opened)


def _start_of(event: Outage | Closed, *, is_replay: bool) -> float:
    """A proxy can tell a hang only once it has lasted a while."""
    if isinstance(event, Outage) and not is_replay:
        return event.t - event.seconds
    return event.t


def _add_news(outage: OutageSpan, event: Outage | Closed) -> None:
    outage.cause = event.error or outage.cause
    outage.is_hang = outage.is_hang and event.state == "hanging"
    if isinstance(event, Outage):
        outage.seconds = event.seconds or None
    elif event.state == "failed":
        outage.is_given_up = True
