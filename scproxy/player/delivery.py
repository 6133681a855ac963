"""What one target made of one source, and whether that is a pass."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from scproxy.geo import distance
from scproxy.histogram import Histogram
from scproxy.player.account import Disconnected, Sent, SourceFinished
from scproxy.player.result import Assertion
from scproxy.protocol.device import SUPERSEDED
from scproxy.protocol.lines import is_refusal, parse
from scproxy.recording.tally import Fate, Tally, fate_of
from scproxy.text import count, moment, shorten

_MOST_REFUSAL_KINDS = 20


@dataclass
class TargetDelivery:
    tally: Tally = field(default_factory=Tally)
    sent: int = 0
    superseded: int = 0
    reply_times: Histogram = field(default_factory=Histogram)
    # The target's own refusals, by their reasons.
    refusal_reasons: Counter[str] = field(default_factory=Counter)
    drops: int = 0
    outages: list[dict[str, Any]] = field(default_factory=list)
    # From the baseline, of any position in the agent's `status` replies.
    furthest_km: float | None = None
    # Such a target is meant to get no value.
    has_only_a_clock: bool = False
    failure: Disconnected | None = None
    finished: SourceFinished | None = None

    @property
    def is_complete(self) -> bool:
        return self.finished is not None and self.finished.complete

    @property
    def overrun(self) -> float | None:
        return self.finished.overrun if self.finished else None

    @property
    def failed_at_s(self) -> float | None:
        """Only a target that had been there fails at a time."""
        if self.failure and (self.drops or self.sent):
            return self.failure.at
        return None

    def add_sent(self, sent: Sent) -> None:
        reply = sent.reply
        fate = fate_of(reply, damaged=sent.command.damaged is not None)
        self.tally.add(sent.command.channel, fate)
        self.sent += 1
        if reply is None or sent.command.damaged is not None:
            return
        self.reply_times.add(sent.seconds)
        if fate is Fate.REFUSED:
            self._add_reason(reply)
        elif reply == SUPERSEDED:
            self.superseded += 1

    def add_status(self, reply: bytes, baseline: tuple[float, float]) -> None:
        match parse(reply):
            case {"status": {"location": {"lat": int() | float() as lat, "lng": int() | float() as lng}}}:
                km = float(distance(*baseline, lat, lng)) / 1000
                self.furthest_km = max(self.furthest_km or 0, km)

    @property
    def error(self) -> str | None:
        """That the target was lost, that it refused, or that a whole source gave it nothing."""
        if self.failure:
            if self.tally.unanswered:
                return f"{self.failure.cause} (it answered nothing from {moment(self.failure.at)} on)"
            return self.failure.cause
        if self.refusal_reasons:
            [(commonest, _)] = self.refusal_reasons.most_common(1)
            return f"the agent refused {count(self.refusal_reasons.total(), 'command')}: {commonest}"
        return self.nothing_delivered if self.is_complete else None

    @property
    def nothing_delivered(self) -> str | None:
        """Why the target has accepted no value, if that is so."""
        if self.tally.accepted_values or self.has_only_a_clock:
            return None
        values = self.tally.of(*self.tally.channels)
        if values.refused:
            return f"nothing was delivered: the faults left no value for the agent to accept ({values})"
        if values.total:
            return "nothing was delivered: every command was dropped or skipped"
        return "nothing was delivered: this part of the source has no location or sensor command"

    def position_assertion(self, limit_km: float) -> Assertion | None:
        name = "max-position-error-km"
        furthest = self.furthest_km
        if self.has_only_a_clock or not (self.is_complete or self.sent):
            return None
        if furthest is None:
            return Assertion(name, passed=False, message="the agent's status never showed a position", limit=limit_km)
        passed = furthest <= limit_km
        message = f"the position was up to {furthest:.3f} km from the baseline; the limit is {limit_km:g} km"
        if not passed:
            message += ". This measures the distance from the start, so a route that travels further fails it too"
        return Assertion(name, passed=passed, message=message, value=round(furthest, 6), limit=limit_km)

    def crash_assertion(self) -> Assertion | None:
        """A run that was cut short has had no last ping, so it can fail this check but not pass it."""
        name = "no-crash"
        if self.drops:
            message = f"the connection to the agent dropped {count(self.drops, 'time')}"
            return Assertion(name, passed=False, message=message)
        if not self.is_complete:
            return None
        if self.overrun is None:
            return Assertion(name, passed=False, message="the agent did not answer a last ping")
        return Assertion(name, passed=True, message="the connection held, and a last ping was answered")

    def _add_reason(self, line: bytes) -> None:
        reply = parse(line)
        text = str(reply.get("error")) if is_refusal(reply) else f"malformed reply: {line.decode(errors='replace')}"
        reason = shorten(text, 200)
        if reason not in self.refusal_reasons and len(self.refusal_reasons) >= _MOST_REFUSAL_KINDS:
            reason = "other"
        self.refusal_reasons[reason] += 1
