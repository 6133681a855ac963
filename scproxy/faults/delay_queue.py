"""The commands that a delay keeps back."""

import math
from collections import deque

from scproxy.faults.outcomes import Send


class DelayQueue(deque[tuple[float, Send]]):
    """Each command with the time of its release. They leave in the order in which they came."""

    @property
    def due(self) -> float:
        """When the first leaves."""
        return self[0][0] if self else math.inf

    def add(self, send: Send, delay: float) -> None:
        """It waits for longer if the one before it does."""
        due = send.t + delay
        if self:
            last_due, _ = self[-1]
            due = max(due, last_due)
        self.append((due, send))

    def has_channel(self, channel: str | None) -> bool:
        return any(send.channel == channel for _, send in self)
