"""What a replay sends once a command's time has come: through the faults, to whichever link is up."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import orjson

from scproxy.histogram import Histogram
from scproxy.net.agent_link import AgentLink, Replies
from scproxy.protocol.fields import LOCATION
from scproxy.protocol.stream import Command, Transition
from scproxy.timeline.samples import Note

if TYPE_CHECKING:
    from scproxy.faults.engine import Engine, Happenings

log = logging.getLogger(__name__)

_STATUS = b'{"cmd":"status"}\n'


@dataclass
class Progress:
    sent: int = 0
    skipped: int = 0
    damaged: int = 0
    drops: int = 0
    lateness: Histogram = field(default_factory=Histogram)
    latest_lateness: float = 0
    # How long after its due time the run was over.
    overrun: float = 0
    replies: Replies = field(default_factory=Replies)
    notes: list[Note] = field(default_factory=list)
    fault_events: list[Transition] = field(default_factory=list)
    last_ping_answered: bool = False


class Sender:
    def __init__(self, engine: "Engine | None", on_status: Callable[[Any], None] | None) -> None:
        """With `on_status`, the agent is asked for its status after every fix."""
        self._engine, self._on_status = engine, on_status
        self.progress = Progress()
        self.link: AgentLink | None = None
        # The latest line of each channel, faults applied, whether or not an agent was there to hear it.
        self._state: dict[str, bytes] = {}

    def attach(self, link: AgentLink) -> None:
        """Bring a new connection up to date."""
        self.link = link
        self.carry_out([])
        for channel, line in self._state.items():
            self._send(channel, line)

    def play(self, command: Command, lateness: float | None) -> None:
        t, channel, message, line = command
        copies, delay = 1, 0.0
        if self._engine:
            verdict = self._engine.process(t, channel, message)
            copies, delay = verdict.copies, verdict.delay
            if verdict.message is not message:
                message, line = verdict.message, None
        for _ in range(copies):
            self._send(channel, line or orjson.dumps(message, option=orjson.OPT_APPEND_NEWLINE), delay)
        if lateness is not None and copies:
            self.progress.lateness.add(lateness)
            self.progress.latest_lateness = lateness

    def carry_out(self, happenings: "Happenings") -> None:
        if self._engine and self.link:
            self.link.flush()
            self.link.outlet.set_pace(self._engine.link.pace, keep_delays=self._engine.link.delaying)
        for happening in happenings:
            if isinstance(happening, Transition):
                log.info("%s", happening)
                self.progress.fault_events.append(happening)
            else:
                self._send(happening.channel, orjson.dumps(happening.message) + b"\n")

    def lift_stall(self, *, keep_delays: bool) -> None:
        if self.link:
            self.link.flush()
            if self._engine:
                self.link.outlet.set_pace(self._engine.link.pace._replace(stalled=False), keep_delays=keep_delays)

    def _send(self, channel: str | None, line: bytes, delay: float = 0) -> None:
        link = self.link
        if channel:
            self._state[channel] = line
        if link is None or channel in link.lacks:
            self.progress.skipped += 1
            return
        self.progress.sent += 1
        if self._engine and (damaged := self._engine.link.damaged(line)) != line:
            self.progress.damaged += 1
            link.send(damaged, delay, on_reply=lambda _: None)
        else:
            link.send(line, delay)
        if channel == LOCATION and self._on_status:
            link.send(_STATUS, delay, on_reply=self._on_status)
