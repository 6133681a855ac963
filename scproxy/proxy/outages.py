"""Whether the proxy's target is answering, hanging or gone. Each change is recorded, and said once."""

import logging
import math
from typing import Any, Literal

from scproxy.net.sockets import AGENT_HINT
from scproxy.proxy.event_log import event_log
from scproxy.recording.writer import RecordingWriter
from scproxy.text import moment

log = logging.getLogger(__name__)

# A target that owes a reply for this long is hanging. A bridge to a phone may take a second over one command.
HANG_S = 2
# A client that retries in a loop would otherwise flood the terminal.
_REPEAT_WARNING_S = 5

TargetState = Literal["answering", "hanging", "gone"]


class Outages:
    def __init__(self, writer: RecordingWriter) -> None:
        self._writer = writer
        self.state: TargetState = "answering"
        self._error: str | None = None
        self._began = 0.0
        self._heard_at = 0.0
        self._ended_at = math.inf
        self._has_given_hint = False
        self._warned_at: dict[str, float] = {}

    def status(self) -> dict[str, Any]:
        now = min(self._writer.now(), self._ended_at)
        seconds = 0 if self.state == "answering" else round(now - self._began, 3)
        return {"state": self.state, "error": self._error, "outage_s": seconds}

    def silent_since(self, t: float) -> None:
        """It has owed a reply on some connection since `t`. That is a hang if it is silent on the others too."""
        t = max(t, self._heard_at)
        if self.state == "answering" and self._writer.now() - t >= HANG_S:
            error = "the agent has stopped answering"
            self._begin("hanging", error, since=t)
            event_log.warning("%s", error)

    def gone(self, conn: int, error: str, *, suggests_setup: bool = False) -> None:
        """It cannot be reached, and no other connection to it is left."""
        if self.state != "gone":
            self._begin("gone", error, since=self._writer.now())
            self.warn(conn, error, suggests_setup=suggests_setup)
        elif suggests_setup and not self._has_given_hint:
            self.warn(conn, error, suggests_setup=True)

    def heard(self, t: float) -> None:
        self._heard_at = t
        if self.state == "answering":
            return
        seconds = round(t - self._began, 3)
        self.state = "answering"
        self._error = None
        self._writer.event("outage", state="back", seconds=seconds)
        event_log.info("the agent is back after %s", moment(round(seconds, 1)))

    def end(self) -> None:
        """The proxy no longer watches, so an outage grows no longer."""
        self._ended_at = self._writer.now()

    def warn(self, conn: int, error: str, *, suggests_setup: bool = False) -> None:
        now = self._writer.now()
        if now - self._warned_at.get(error, -_REPEAT_WARNING_S) < _REPEAT_WARNING_S:
            return
        self._warned_at[error] = now
        if suggests_setup and not self._has_given_hint:
            self._has_given_hint = True
            log.warning("connection %d: %s; %s", conn, error, AGENT_HINT)
        else:
            event_log.warning("connection %d: %s", conn, error)

    def _begin(self, state: TargetState, error: str, *, since: float) -> None:
        if self.state == "answering":  # A target that hangs and then leaves has one outage.
            self._began = since
        self.state = state
        self._error = error
        self._writer.event("outage", state=state, error=error, seconds=round(self._writer.now() - self._began, 3))
