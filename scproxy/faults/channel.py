"""One channel under a plan: the effects that act on it, and its last value, true and as sent.

A channel is silent from a value that was dropped until the next one that gets through, and for as long as a fault
drops every value. Nothing is sent again in a silence, since that would be newer than what the agent was given.
"""

from collections import defaultdict
from typing import Any

import msgspec
from msgspec.structs import replace

from scproxy.faults.effect import Effect
from scproxy.faults.outcomes import Dropped, Send
from scproxy.faults.schedule import Layer, Schedule
from scproxy.protocol.fields import LOCATION, SIGNAL_LOSS, is_loss

_RETURN = ord("\r")
_DECODER = msgspec.json.Decoder()
_loads = _DECODER.decode
_dumps = msgspec.json.Encoder().encode


class ChannelState:
    def __init__(self, name: str | None, counts: defaultdict[str, int]) -> None:
        self.name = name
        self.counts = counts
        # In the order in which they act, each with the schedule of its entry.
        self.effects: list[tuple[Schedule, Effect]] = []
        self.active: list[Effect] = []
        # The last line from the source.
        self.true: bytes | None = None
        # The last line that went on its way. None after a seek, when any value is news.
        self.sent: Send | None = None
        # The last line that has arrived. It is behind `sent` while a delay holds commands.
        self.delivered: Send | None = None
        # After a seek: what a run from the start had delivered there, unless the target can do without it.
        self.missed: Send | None = None
        self.needs_resend = False
        # The last line from before --start.
        self._left_out: bytes | None = None
        # When the last value met the faults, and which were active then. None once a switch has outdated that.
        self._last_met: tuple[float, list[Effect]] | None = None
        self._true_was_dropped = False
        self._drops_all = False
        self._hides_losses = False

    @property
    def is_silent(self) -> bool:
        return self._true_was_dropped or self._drops_all

    @property
    def is_delayed(self) -> bool:
        return any(effect.delays for effect in self.active)

    @property
    def is_left_in_loss(self) -> bool:
        """The last line that went out is a signal loss, and the fixes since then were dropped."""
        return self._true_was_dropped and self._sent_loss

    def follow_switch_of(self, switched: Schedule) -> None:
        """Call it when an entry has started or stopped."""
        self._find_active_effects()
        for owner, effect in self.effects:
            if owner is not switched:
                continue
            if switched.active and effect.start:
                effect.drawn = [effect.start(switched.since)]
            if effect.resends and self.true:
                self.needs_resend = True
            if effect.resends or switched.by_hand:
                self._last_met = None

    def _find_active_effects(self) -> None:
        running = [(schedule.entry.layer, effect) for schedule, effect in self.effects if schedule.active]
        self.active = [effect for _, effect in running]
        silencing = {layer for layer, effect in running if effect.drops_all}
        self._drops_all = bool(silencing)
        # A plan's silence tells the app nothing, not even of another fault's loss. A tester's `lose` still does.
        is_lost_by_hand = any(layer == Layer.LOSE for layer, _ in running)
        self._hides_losses = Layer.PLAN in silencing and not is_lost_by_hand

    def take(self, times: list[float], lines: list[bytes], sender: Any = None) -> list[Send | Dropped]:
        """What the active effects make of these commands. Many at once are far quicker than one at a time."""
        for _, effect in self.effects:
            if effect.draw:
                effect.drawn = list(effect.draw(times, lines))
        text = b"\n".join(lines)
        messages = _DECODER.decode_lines(text) if self.active and self.name else lines
        results = self._apply(self.active, times, messages, may_be_lost=b"null" in text)

        fates: list[Send | Dropped] = []
        changed = 0
        for t, line, message, result in zip(times, lines, messages, results):  # noqa: B905 (slow)
            if result is SIGNAL_LOSS and self._hides_losses:
                result = Dropped()
            elif result is SIGNAL_LOSS and self._sent_loss:
                result = Dropped(in_loss=True)
            if type(result) is Dropped:
                self._note_dropped(line, result)
                fates.append(result)
                continue
            if result is message:
                send = Send(t, self.name, line, sender)
            else:
                changed += 1
                changed_line = _dumps(result) + b"\r" if line[-1] == _RETURN else _dumps(result)
                send = Send(t, self.name, changed_line, sender, line)  # The original; a keyword is slower.
            self.true = line
            self.sent = send
            self.missed = None
            self.needs_resend = False
            self._last_met = (t, self.active)
            self._true_was_dropped = False
            fates.append(send)
        if changed:
            self.counts["changed"] += changed
        return fates

    def note_passed(self, send: Send) -> None:
        """This true value has reached the agent without meeting the faults."""
        self.true = send.line
        self.sent = send
        self.delivered = send
        self.needs_resend = bool(self.active)
        self._true_was_dropped = False

    def leave_out_true(self) -> None:
        """The true value is from before --start, so no fault's start or stop may send it again."""
        self._left_out = self.true
        self.true = None

    def begin_with(self, true: bytes) -> None:
        """The source's state where a run begins. In a silence, one that is newer than the last line is dropped."""
        self.true = true
        if self.is_silent and self._left_out not in (None, true):
            self._true_was_dropped = True

    def restate(self, t: float, true: bytes, sender: Any, *, added: bool) -> Send | None:
        """A true value as the faults have it. None if that is no news, or must wait for a silence.

        Between two values the faults stand still, so after a seek they are those that the last value met.
        """
        message = _loads(true)
        met_at, effects = self._last_met or (t, self.active)
        [result] = self._apply([effect for effect in effects if effect.changes_values], [met_at], [message])
        if type(result) is Dropped:
            self.needs_resend = False
            return None
        if self._is_silenced(result):
            self.needs_resend = True
            return self.take_missed(t, added=added)
        self.needs_resend = False
        self.missed = None
        self._last_met = (met_at, effects)
        if not self._is_news(result):
            return None
        if result is message:
            self.sent = Send(t, self.name, true, sender, added=added)
        else:
            self.sent = Send(t, self.name, _dumps(result), sender, original=true, added=added)
        return self.sent

    def take_missed(self, t: float, *, added: bool) -> Send | None:
        """What the target has missed by a seek, as a command of this moment. It is given only once."""
        if self.missed is None:
            return None
        send = replace(self.missed, t=t, added=added, released=False)
        self.missed = None
        self.sent = self.sent or send
        return send

    def follow_on_from(self, earlier: "ChannelState", *, has_moved: bool) -> None:
        """Go on with the target that `earlier` has been feeding."""
        self.counts = earlier.counts
        self.missed = self.delivered
        if earlier.delivered and self.missed:
            target_has_it = earlier.delivered.line == self.missed.line
            if target_has_it or not has_moved:
                self.missed = None
        self.delivered = earlier.delivered

    def keep_silence_of(self, earlier: "ChannelState") -> None:
        """For a `drop` that was started or stopped by hand, of which a run from the start knows nothing."""
        self.missed = None
        self._true_was_dropped = earlier._true_was_dropped and any(effect.drops for effect in self.active)

    def _note_dropped(self, line: bytes, fate: Dropped) -> None:
        if fate.refusal:
            self.counts["refused"] += 1
            return
        self.counts["dropped"] += 1
        self.true = line
        self._true_was_dropped = not fate.in_loss

    def _is_silenced(self, result: Any) -> bool:
        if is_loss(result):  # `drop` spares a loss.
            return result is SIGNAL_LOSS and self._hides_losses
        return self.is_silent

    def _is_news(self, result: Any) -> bool:
        if self.sent is None:
            return True
        if is_loss(result):
            return not self._sent_loss
        return bool(result != _loads(self.sent.line))

    def _apply(
        self, effects: list[Effect], times: list[float], messages: list[Any], *, may_be_lost: bool = True
    ) -> list[Any]:
        """Each message after the effects, in plan order, or else a `Dropped`."""
        for effect in effects:
            apply = effect.apply
            if apply is None:
                continue
            drawn = effect.drawn[-len(times) :] if effect.draw else effect.drawn * len(times)
            givens = zip(times, drawn) if effect.timed else drawn  # noqa: B905 (slow)
            spares_loss = may_be_lost and self.name == LOCATION and not effect.touches_loss
            results = []
            for message, given in zip(messages, givens):  # noqa: B905 (slow)
                if type(message) is Dropped or (spares_loss and is_loss(message)):
                    results.append(message)
                else:
                    results.append(apply(message, given))
            messages = results
            may_be_lost = may_be_lost or effect.touches_loss
        return messages

    @property
    def _sent_loss(self) -> bool:
        return self.sent is not None and is_loss(_loads(self.sent.line))
