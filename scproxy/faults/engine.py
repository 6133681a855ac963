"""Runs a plan over a stream of commands, for record, replay and mutate alike.

The caller owns the clock. Before each command it calls `advance` if `due` has come, then `process`.
When `due` comes with no command at that time, it calls `advance_idle`.
"""

import math
from collections import Counter, defaultdict
from random import Random
from typing import Any

from scproxy.errors import InputError
from scproxy.faults.effect import Effect, Link, Verdict
from scproxy.faults.schedule import Entry, Schedule
from scproxy.faults.targets import CHANNEL_GROUPS
from scproxy.protocol.fields import LOCATION, SIGNAL_LOSS, is_loss
from scproxy.protocol.stream import Resend, Transition
from scproxy.text import unknown_choice

Happenings = list[Transition | Resend]


class _Channel:
    def __init__(self) -> None:
        self.effects: list[tuple[Schedule, Effect]] = []
        self.active: list[Effect] = []
        self.true: Any = None
        self.delivered: Any = None
        self.needs_resend = False


class Engine:
    def __init__(self, entries: list[Entry], seed: int) -> None:
        self.link = Link()
        self.counts: defaultdict[str, int] = defaultdict(int)
        self._schedules = [Schedule(entry, seed) for entry in entries]
        self._channels = {name: _Channel() for name in CHANNEL_GROUPS["all"]}
        self._resend_at = math.inf
        for schedule in self._schedules:
            twins: Counter[Any] = Counter()
            for action in schedule.entry.actions:
                # Keyed by what the action is, not by its place, so that adding one disturbs no other.
                identity = action.kind, getattr(action, "target", None)
                twins[identity] += 1
                for channel in action.channels:
                    random = Random(repr((seed, schedule.entry.name, identity, twins[identity], channel)))
                    self._channels[channel].effects.append((schedule, action.effect(random)))
        self._draws = {name: [effect.draw for _, effect in c.effects] for name, c in self._channels.items()}
        self._update_due()

    def process(self, t: float, channel: str | None, message: Any) -> Verdict:
        """`channel` is None for a line that is not a valid injection. `message` is never modified."""
        state, verdict = self._channels[channel], Verdict(message)
        for draw in self._draws[channel]:
            draw(t)
        if state.active:
            self._apply(state.active, verdict, t, channel)
            if verdict.message is SIGNAL_LOSS and state.delivered and is_loss(state.delivered):
                verdict.copies = 0
        if not verdict.refusal:
            state.true = message
        if not verdict.copies:
            self.counts["refused" if verdict.refusal else "dropped"] += 1
            return verdict
        state.delivered, state.needs_resend = verdict.message, False
        if verdict.message is not message:
            self.counts["changed"] += 1
        if verdict.copies > 1:
            self.counts["added"] += verdict.copies - 1
        return verdict

    def advance(self, t: float) -> Happenings:
        """Everything up to `t`. A resend due exactly then waits, as a command at `t` may replace it."""
        happenings: Happenings = []
        while True:
            schedule = min(self._schedules, key=lambda schedule: schedule.due, default=None)
            due = schedule.due if schedule else math.inf
            if self._resend_at < min(due, t):
                happenings += self._resend()
            if schedule is None or due > t:
                self._update_due()
                return happenings
            if schedule.step():
                happenings += self._switched(schedule, due)

    def advance_idle(self, t: float) -> Happenings:
        return [*self.advance(t), *self._resend()]

    def start(self, name: str, t: float) -> Happenings:
        schedule, happenings = self._named(name), self.advance(t)
        if not schedule.active:
            schedule.start_by_hand(t)
            happenings += self._switched(schedule, t)
        return happenings + self.advance_idle(t)

    def stop(self, name: str, t: float) -> Happenings:
        schedule = self._named(name)
        return self.advance(t) + self._stop(schedule, t) + self.advance_idle(t)

    def stop_all(self, t: float) -> Happenings:
        """Undo everything, for a clean exit."""
        happenings = [event for each in self._controllable() for event in self._stop(each, t, for_good=True)]
        return happenings + self.advance_idle(t)

    def jump(self, t: float, moved_by: float = 0) -> Happenings:
        """Move the clock either way, for a seek. The caller then sends the state of every channel."""
        happenings: Happenings = []
        for state in self._channels.values():
            state.true = state.delivered = None
        for schedule in self._schedules:
            was_active = schedule.active
            schedule.jump(t, moved_by)
            if schedule.active or was_active:
                transition = self._switched(schedule, t)
                happenings += transition if schedule.active != was_active else []
        return happenings + self.advance_idle(t)

    def status(self) -> dict[str, Any]:
        return {each.entry.name: {"active": each.active, "runs": each.runs} for each in self._controllable()}

    @staticmethod
    def _apply(effects: list[Effect], verdict: Verdict, t: float, channel: str | None) -> None:
        lost = channel == LOCATION and is_loss(verdict.message)
        for effect in effects:
            if effect.touches_loss:
                effect.apply(verdict, t)
                lost = channel == LOCATION and is_loss(verdict.message)
            elif not lost:
                effect.apply(verdict, t)
            if not verdict.copies:
                return

    def _stop(self, schedule: Schedule, t: float, *, for_good: bool = False) -> Happenings:
        was_active = schedule.active
        schedule.stop_by_hand(for_good=for_good)
        return self._switched(schedule, t) if was_active else []

    def _switched(self, schedule: Schedule, t: float) -> Happenings:
        entry = schedule.entry
        detach = entry.detach_on_start if schedule.active else entry.detach_on_stop
        if detach is False and not schedule.active:  # One entry's stop does not undo another's detachment.
            detach = any(other.active and other.entry.detach_on_start for other in self._schedules)
        self.link = Link(detached=self.link.detached if detach is None else detach)
        for state in self._channels.values():
            state.active = [effect for owner, effect in state.effects if owner.active]
            for owner, effect in state.effects:
                if owner is schedule and schedule.active:
                    effect.start(schedule.since)
                if owner is schedule and effect.resends and state.true:
                    state.needs_resend, self._resend_at = True, t
        for effect in self._channels[None].active:
            effect.shape(self.link)
        return [] if entry.built_in else [Transition(t, entry.name, "start" if schedule.active else "stop")]

    def _resend(self) -> list[Resend]:
        resends, t = [], self._resend_at
        for channel, state in self._channels.items():
            if channel and state.needs_resend and state.true:
                verdict = Verdict(state.true)
                self._apply([effect for effect in state.active if effect.changes_values], verdict, t, channel)
                still_lost = state.delivered and is_loss(state.delivered) and is_loss(verdict.message)
                if verdict.copies and verdict.message != state.delivered and not still_lost:
                    state.delivered = verdict.message
                    resends.append(Resend(t, channel, verdict.message))
                    self.counts["added"] += 1
            state.needs_resend = False
        self._resend_at = math.inf
        self._update_due()
        return resends

    def _update_due(self) -> None:
        self.due = min([self._resend_at, *(schedule.due for schedule in self._schedules)])

    def _controllable(self) -> list[Schedule]:
        return [schedule for schedule in self._schedules if not schedule.entry.built_in]

    def _named(self, name: str) -> Schedule:
        schedules = {schedule.entry.name: schedule for schedule in self._controllable()}
        if name not in schedules:
            raise InputError(unknown_choice("fault", name, schedules))
        return schedules[name]
