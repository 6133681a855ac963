"""Runs a plan over a stream of commands, for record, replay and mutate alike.

Feed it a command or a time, and carry out the outcomes that it returns. Times never go back, and `due` is the next
one at which something happens by itself. With no entries, every command comes back as it went in.

`seeking.py` has what a seek adds.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import orjson
from msgspec.structs import astuple, replace

from scproxy.faults.change import FaultChange
from scproxy.faults.channel import ChannelState
from scproxy.faults.delay_queue import DelayQueue
from scproxy.faults.entries import Entries
from scproxy.faults.outcomes import Changed, ConnectionState, Dropped, FeedResult, Held, Outcome, Send
from scproxy.faults.schedule import Entry, Layer, Schedule
from scproxy.protocol.fields import CHANNELS, LOCATION, is_loss
from scproxy.protocol.stream import Command, Switch


class Engine:
    def __init__(self, entries: Sequence[Entry] = (), seed: int = 0) -> None:
        self.connection = ConnectionState()
        self.counts: defaultdict[str, int] = defaultdict(int)
        self.held = DelayQueue()
        self.due = math.inf

        self._states = {channel: ChannelState(channel, self.counts) for channel in (*CHANNELS, None)}
        self._entries = Entries(self._states, seed)
        self._needs_order = False
        self._resend_at = math.inf
        # The names of the entries that have ever started.
        self._started: set[str] = set()
        for entry in entries:
            self._entries.add(entry)
        self._update_due()

    # Commands and time

    def feed(self, command: Command, sender: Any = None) -> FeedResult:
        t = command.t
        before = self.advance(t, idle=False) if self.due <= t else []
        state = self._states[command.channel]
        if command.restated:
            return FeedResult(before, self._restate(state, command, sender))
        if self._entries.with_areas and command.channel == LOCATION:
            crossings = self._move_to(t, command.line)
            before += crossings
            if crossings and command.unsent:
                state.true = command.line
        if command.unsent:
            return FeedResult(before, None)

        [fate] = state.take([t], [command.line], sender)
        if type(fate) is Dropped:
            return FeedResult(before, fate)
        if not (self._needs_order or self.held):
            state.delivered = fate
            return FeedResult(before, fate)

        delay = sum(effect.drawn[-1] for effect in state.active if effect.delays)
        own = self._send(fate, delay)
        repeats = sum(effect.drawn[-1] for effect in state.active if effect.repeats)
        if repeats:
            self.counts["added"] += repeats
        return FeedResult(before, own, after=[self._send(replace(fate, added=True)) for _ in range(repeats)])

    def feed_together(self, commands: list[Command], sender: Any = None) -> Iterator[FeedResult]:
        """As `feed` for each of a client's commands that arrived at one time, but quicker.

        Carry out each result before you take the next.
        """
        if len(commands) <= 1 or not self.is_steady_until(commands[0].t):
            return (self.feed(command, sender) for command in commands)
        fates = {}
        for channel in {command.channel for command in commands}:
            lines = [command.line for command in commands if command.channel == channel]
            fates[channel] = iter(self.feed_channel(channel, [commands[0].t] * len(lines), lines, sender))
        return (FeedResult((), next(fates[command.channel])) for command in commands)

    def is_steady_until(self, t: float) -> bool:
        """Whether until then a command has nothing but its own fate, so that `feed_channel` may stand for `feed`."""
        return t < self.due and not (self.held or self._entries.with_areas or self._needs_order)

    def feed_channel(
        self, channel: str | None, times: list[float], lines: list[bytes], sender: Any = None
    ) -> list[Send | Dropped]:
        """The fates of many commands of one channel."""
        state = self._states[channel]
        fates = state.take(times, lines, sender)
        state.delivered = state.sent
        return fates

    def note_passed(self, t: float, fix: bytes, sender: Any) -> list[Outcome]:
        """The agent has got this fix without its being fed. If a fault is on by now, it is sent again."""
        state = self._states[LOCATION]
        state.note_passed(Send(t, LOCATION, fix, sender))
        return self._resend(t) if state.needs_resend else []

    def advance(self, t: float, *, idle: bool = True) -> list[Outcome]:
        """All that happens up to `t`. Unless `idle`, a command at `t` follows, and may make a resend needless."""
        outcomes: list[Outcome] = []
        while self.due <= t:
            now = self.due
            schedule = next((each for each in self._entries.schedules if each.due == now), None)
            if self.held.due == now:
                outcomes += self.release(now)
            elif schedule:
                outcomes += self._act(schedule, now, Schedule.step)
            elif idle or now < t:
                outcomes += self._resend(now)
            else:
                break
        return outcomes

    def release(self, now: float = math.inf) -> list[Outcome]:
        """The held commands whose time has come."""
        outcomes: list[Outcome] = []
        while self.held and self.held.due <= now:
            due, send = self.held.popleft()
            self._states[send.channel].delivered = send
            outcomes.append(replace(send, t=max(due, send.t), released=True))
        self._update_due()
        return outcomes

    def finish(self, end: float) -> list[Outcome]:
        """The source ends here. Nothing is added after that, but what is held still goes out."""
        return self.advance(end) + self.release()

    # What a tester does

    def start(self, name: str, t: float, *, idle: bool = True) -> list[Outcome]:
        return self._by_hand(self.check_name(name), t, partial(Schedule.start_by_hand, t=t), idle=idle)

    def stop(self, name: str, t: float, *, idle: bool = True) -> list[Outcome]:
        return self._by_hand(self.check_name(name), t, Schedule.stop_by_hand, idle=idle)

    def check_name(self, name: str) -> Schedule:
        return self._entries.named(name)

    def lose(self, lost: bool, t: float) -> list[Outcome]:
        """Take the signal away, or give it back. That is a `loss` after all the other faults."""
        schedule = self._entries.lose_schedule()
        if lost:
            return self._by_hand(schedule, t, partial(Schedule.start_by_hand, t=t))
        return self._by_hand(schedule, t, Schedule.stop_by_hand)

    def change(self, change: FaultChange, t: float, *, idle: bool = True) -> list[Outcome]:
        """Replace the plans, the noise or the drop. The times of a new plan count from `t`."""
        return self.advance(t, idle=False) + self._take_change(change, t) + self.advance(t, idle=idle)

    def stop_all(self, t: float) -> list[Outcome]:
        """For the end of a run. Nothing is sent again here, since `true_lines` has what the agent needs."""
        outcomes = self._stop_for_good(self._entries.schedules, t)
        self._resend_at = math.inf
        self._update_due()
        return outcomes

    # What it knows

    @property
    def channels(self) -> set[str | None]:
        """Commands of any other channel make no difference to the engine, and it makes none to them."""
        return self._entries.channels

    @property
    def is_empty(self) -> bool:
        """Whether it has never had an entry."""
        return not self._entries.has_had_any

    def last_sent(self) -> list[Send]:
        """The last value of each channel as it went on its way."""
        return [state.sent for state in self._states.values() if state.name and state.sent]

    def true_lines(self) -> dict[str, bytes]:
        """The last value of each channel, free of faults."""
        return {name: state.true for name, state in self._states.items() if name and state.true}

    def outdated_losses(self) -> dict[str, bytes]:
        """By channel, a signal loss whose end was dropped. Any other value from before a drop is still a true one."""
        state = self._states[LOCATION]
        return {LOCATION: state.sent.line} if state.sent and state.is_left_in_loss else {}

    def status(self) -> dict[str, Any]:
        return {each.entry.name: {"active": each.active, "runs": each.runs} for each in self._entries.of_plans}

    def never_due(self) -> list[str]:
        return [each.entry.name for each in self._entries.of_plans if each.entry.name not in self._started]

    # Plans that are replaced

    def _take_change(self, change: FaultChange, t: float) -> list[Outcome]:
        replaced = self._entries.in_layer(change.layer)
        outcomes = self._stop_for_good(replaced, t)
        self._entries.remove(replaced)
        if change.layer == Layer.PLAN:
            self._started.clear()
            if self.connection.detached:  # The entry that would have attached it again is gone.
                self.connection = replace(self.connection, detached=False)
                outcomes.append(self.connection)

        outcomes.append(Changed(t, change))
        for entry in change.entries:
            self._entries.add(entry, origin=t)
        self._update_due()
        if last_fix := self._states[LOCATION].true:
            outcomes += self._move_to(t, last_fix)
        return outcomes

    def _stop_for_good(self, schedules: list[Schedule], t: float) -> list[Outcome]:
        outcomes: list[Outcome] = []
        for schedule in schedules:
            outcomes += self._act(schedule, t, partial(Schedule.stop_by_hand, for_good=True))
        return outcomes

    # Entries that start and stop

    def _by_hand(
        self, schedule: Schedule, t: float, act: Callable[[Schedule], None], *, idle: bool = True
    ) -> list[Outcome]:
        return self.advance(t, idle=False) + self._act(schedule, t, act) + self.advance(t, idle=idle)

    def _move_to(self, t: float, line: bytes) -> list[Outcome]:
        """Tell the entries that have an area where the phone is."""
        fix = orjson.loads(line)
        if is_loss(fix):
            return []
        move = partial(Schedule.move_to, t=t, lat=fix["lat"], lng=fix["lng"])
        outcomes: list[Outcome] = []
        for schedule in self._entries.with_areas:
            outcomes += self._act(schedule, t, move)
        return outcomes

    def _act(self, schedule: Schedule, t: float, act: Callable[[Schedule], None]) -> list[Outcome]:
        """Let `act` work on a schedule, and follow it wherever it leads."""
        activation = (schedule.active, schedule.since)
        due = schedule.due
        act(schedule)
        if (schedule.active, schedule.since) != activation:
            return self._start_or_stop(schedule, t)
        if schedule.due != due:
            self._update_due()
        return []

    def _start_or_stop(self, schedule: Schedule, t: float) -> list[Outcome]:
        for state in self._states.values():
            state.follow_switch_of(schedule)
            if state.needs_resend:  # Also one that has waited for a silence, which may be over now.
                self._resend_at = t
        self._needs_order = any(effect.needs_order for state in self._states.values() for effect in state.active)
        self.connection = self._entries.connection_after(schedule, self.connection)

        outcomes: list[Outcome] = []
        if self.connection.detached:  # What was sent before it still arrives.
            outcomes += self._release_all(t)
        outcomes.append(self.connection)
        if not schedule.entry.built_in:
            outcomes.append(self._announce(schedule, t))
        if not any(state.is_delayed for state in self._states.values()):
            outcomes += self._release_all(t)
        self._update_due()
        return outcomes

    def _announce(self, schedule: Schedule, t: float) -> Switch:
        if schedule.active:
            self._started.add(schedule.entry.name)
        return Switch(t, schedule.entry.name, "start" if schedule.active else "stop")

    # Sending, and sending again

    def _send(self, send: Send, delay: float = 0) -> Send | Held:
        if not (delay or self.held):
            self._states[send.channel].delivered = send
            return send
        self.held.add(send, delay)
        if len(self.held) == 1:
            self._update_due()
        return Held(*astuple(send))

    def _release_all(self, t: float) -> list[Outcome]:
        self.held = DelayQueue((t, send) for _, send in self.held)
        return self.release()

    def _resend(self, t: float) -> list[Outcome]:
        self._resend_at = math.inf
        outcomes: list[Outcome] = []
        for state in self._states.values():
            if not (state.needs_resend and state.true):
                continue
            sender = state.sent.sender if state.sent else None
            if send := state.restate(t, state.true, sender, added=True):
                self.counts["added"] += 1
                outcomes.append(self._send(send))
        self._update_due()
        return outcomes

    def _restate(self, state: ChannelState, command: Command, sender: Any) -> Send | Held | None:
        """The fate of a command that only gives the state at the place of a seek."""
        # An earlier true value stays, since a run from the start would go by that one.
        if state.true is None:
            state.begin_with(command.line)
        if state.sent and (state.is_delayed or self.held.has_channel(state.name)):
            return None  # It would overtake what is still on its way.
        state.sent = None
        send = state.restate(command.t, command.line, sender, added=False)
        return self._send(send) if send else None

    def _update_due(self) -> None:
        self.due = min([self._resend_at, self.held.due, *(schedule.due for schedule in self._entries.schedules)])
