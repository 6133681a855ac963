"""An engine that can begin in the middle of a source.

An engine's time never goes back, so a seek takes a new one. That one is fed all that came before the new place
(`catch_up`), and then takes the place of the old one (`take_over`).
"""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from functools import partial

from scproxy.faults.change import FaultChange
from scproxy.faults.channel import ChannelState
from scproxy.faults.delay_queue import DelayQueue
from scproxy.faults.engine import Engine
from scproxy.faults.outcomes import Changed, Outcome, Send
from scproxy.faults.schedule import Entry, Layer, Schedule
from scproxy.protocol.stream import Command


class SeekableEngine(Engine):
    def __init__(self, entries: Sequence[Entry] = (), seed: int = 0) -> None:
        super().__init__(entries, seed)
        self._seed = seed
        self._first_entries = tuple(entries)
        # The changes that it has taken, and those that `catch_up` has still to repeat.
        self._changes: list[Changed] = []
        self._coming_changes: deque[Changed] = deque()

    def from_the_start(self) -> "SeekableEngine":
        """A new engine as this one began, for `catch_up` to bring through the same changes."""
        engine = SeekableEngine(self._first_entries, self._seed)
        for changed in list(self._changes):
            if changed.change.layer == Layer.PLAN:
                engine._coming_changes.append(changed)
                engine.channels.update(*(entry.channels for entry in changed.change.entries))
            else:
                engine._take_change(changed.change, 0)  # The noise and the drop have no times to keep.
        return engine

    def catch_up(self, history: Iterable[Command], t: float, *, start: float = 0) -> None:
        """Be as a run from the source's beginning is just before `t`, but send nothing. Call `take_over` next.

        Commands from before `start`, where the run itself begins, shape the faults but are never sent.
        """
        just_before = math.nextafter(t, -math.inf)
        in_the_run: set[str | None] = set()
        for command in history:
            if command.t >= start and not command.unsent:
                in_the_run.add(command.channel)
            if self._coming_changes:
                self._repeat_changes(until=command.t)
            self.feed(command)
        self._repeat_changes(until=just_before)
        self.advance(just_before)

        self.held = DelayQueue((due, send) for due, send in self.held if send.t >= start)
        for state in self._states.values():
            if state.delivered and state.delivered.t < start:
                state.delivered = None
            if state.name not in in_the_run:
                state.leave_out_true()

    def take_over(self, t: float, earlier: "SeekableEngine | None" = None, moved_by: float = 0) -> list[Outcome]:
        """Go on from `t` in the place of `earlier`. What was started, stopped or changed by hand there stays so."""
        earlier = earlier or SeekableEngine()
        for changed in earlier._changes:
            if not any(own.change is changed.change for own in self._changes):
                self._take_change(changed.change, t)  # The seek has gone back to before it.
        carried_on = self._carry_on_by_hand(earlier, t, moved_by)
        self.counts = earlier.counts
        self._started = earlier._started

        was_active = {schedule.entry.name for schedule in earlier._entries.of_plans if schedule.active}
        outcomes: list[Outcome] = [self.connection]
        for schedule in self._entries.of_plans:
            if schedule.active != (schedule.entry.name in was_active):
                outcomes.append(self._announce(schedule, t))

        for name, state in self._states.items():
            state.follow_on_from(earlier._states[name], has_moved=moved_by != 0)
            if any(effect.drops and schedule in carried_on for schedule, effect in state.effects):
                state.keep_silence_of(earlier._states[name])
            outcomes += self._bring_up_to_date(state, t)
        self._resend_at = t
        self._update_due()
        return outcomes

    def _take_change(self, change: FaultChange, t: float) -> list[Outcome]:
        self._changes.append(Changed(t, change))
        return super()._take_change(change, t)

    def _repeat_changes(self, *, until: float) -> None:
        while self._coming_changes and self._coming_changes[0].t <= until:
            changed = self._coming_changes.popleft()
            self.change(changed.change, changed.t, idle=False)

    def _carry_on_by_hand(self, earlier: "SeekableEngine", t: float, moved_by: float) -> list[Schedule]:
        """Put the entries that were started or stopped by hand as they are in `earlier`, and return those."""
        by_hand = {schedule.entry.name: schedule for schedule in earlier._entries.of_plans if schedule.by_hand}
        carried_on = [schedule for schedule in self._entries.of_plans if schedule.entry.name in by_hand]
        for schedule in carried_on:
            other = by_hand[schedule.entry.name]
            self._act(schedule, t, partial(Schedule.carry_on_from, other=other, t=t, moved_by=moved_by))
        return [schedule for schedule in carried_on if schedule.by_hand]

    def _bring_up_to_date(self, state: ChannelState, t: float) -> list[Send]:
        """After a seek, a channel's state is sent again. Under a delay, the target gets what had arrived by then."""
        if state.name is None:
            return []
        is_on_its_way = self.held.has_channel(state.name)
        has_arrived = state.missed or state.delivered
        if not (is_on_its_way or (state.is_delayed and has_arrived)):
            state.sent = None
            state.needs_resend = state.true is not None
            return []
        missed = state.take_missed(t, added=True)
        if missed is None:
            return []
        state.delivered = missed
        self.counts["added"] += 1
        return [missed]
