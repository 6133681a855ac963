"""The entries that an engine has now: their schedules, their effects on each channel, and on the connection."""

from collections import Counter
from collections.abc import Mapping
from random import Random

from scproxy.errors import InputError
from scproxy.faults.channel import ChannelState
from scproxy.faults.effect import LOSS, Effect
from scproxy.faults.outcomes import ConnectionState
from scproxy.faults.schedule import Entry, Layer, Schedule
from scproxy.protocol.fields import LOCATION
from scproxy.protocol.stream import Pace
from scproxy.text import unknown_choice

_LOSE = Entry("lose", actions=[], start=None, layer=Layer.LOSE)


class Entries:
    def __init__(self, states: Mapping[str | None, ChannelState], seed: int) -> None:
        """The state of the channel None takes the effects on the connection itself."""
        self._states = states
        self._seed = seed
        # In the order of their layers.
        self.schedules: list[Schedule] = []
        self.with_areas: list[Schedule] = []
        # Those that any entry has ever had to see.
        self.channels: set[str | None] = set()
        self.has_had_any = False

    def in_layer(self, layer: Layer) -> list[Schedule]:
        return [schedule for schedule in self.schedules if schedule.entry.layer == layer]

    @property
    def of_plans(self) -> list[Schedule]:
        return self.in_layer(Layer.PLAN)

    def named(self, name: str) -> Schedule:
        schedules = {schedule.entry.name: schedule for schedule in self.of_plans}
        if not schedules:
            raise InputError(f"there is no fault '{name}', because this run has no --faults plan")
        if name not in schedules:
            raise InputError(unknown_choice("fault", name, schedules))
        return schedules[name]

    def lose_schedule(self) -> Schedule:
        """The entry behind a tester's `lose`. It is added at its first use."""
        if not self.in_layer(Layer.LOSE):
            self._add_effect(self.add(_LOSE), LOCATION, LOSS)
        [schedule] = self.in_layer(Layer.LOSE)
        return schedule

    def add(self, entry: Entry, *, origin: float = 0) -> Schedule:
        schedule = Schedule(entry, self._seed, origin=origin)
        self.schedules.append(schedule)
        self.schedules.sort(key=lambda each: each.entry.layer)
        if entry.within:
            self.with_areas.append(schedule)
        twins: Counter[object] = Counter()
        for action in entry.actions:
            # Seeded by what the action is, not by its place, so that adding one disturbs no other.
            identity = (action.kind, getattr(action, "target", None))
            twins[identity] += 1
            for channel in action.channels:
                random = Random(repr((self._seed, entry.name, identity, twins[identity], channel)))
                self._add_effect(schedule, channel, action.effect(random))
        self.channels |= entry.channels
        self.has_had_any = True
        return schedule

    def remove(self, gone: list[Schedule]) -> None:
        self.schedules = [schedule for schedule in self.schedules if schedule not in gone]
        self.with_areas = [schedule for schedule in self.with_areas if schedule not in gone]
        for state in self._states.values():
            state.effects = [(schedule, effect) for schedule, effect in state.effects if schedule not in gone]

    def connection_after(self, switched: Schedule, before: ConnectionState) -> ConnectionState:
        """Once this entry has started or stopped."""
        effects = self._states[None].active
        pace = Pace()
        for effect in effects:
            pace = effect.pace(pace)
        damage = [effect.damage for effect in effects if effect.damage]
        return ConnectionState(pace=pace, damage=damage, detached=self._is_detached_after(switched, before))

    def _is_detached_after(self, switched: Schedule, before: ConnectionState) -> bool:
        detaches = switched.entry.detach_on_start if switched.active else switched.entry.detach_on_stop
        if detaches is None:
            return before.detached
        if switched.active or detaches:
            return detaches
        # One entry's stop does not undo another's detachment.
        return any(other.active and other.entry.detach_on_start for other in self.schedules)

    def _add_effect(self, schedule: Schedule, channel: str | None, effect: Effect) -> None:
        effects = self._states[channel].effects
        effects.append((schedule, effect))
        effects.sort(key=lambda pair: pair[0].entry.layer)
        self.channels.add(channel)
