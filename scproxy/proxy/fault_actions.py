"""The actions of `record` that start, stop and change its faults."""

from collections.abc import Iterable
from functools import partial

from scproxy.errors import InputError
from scproxy.faults.change import CHANGE_ACTIONS, parse_change
from scproxy.faults.schedule import Entry, Layer
from scproxy.faults.setup import FaultSetup
from scproxy.net.control import Handler
from scproxy.proxy.hand_client import HandClient
from scproxy.proxy.live_faults import LiveFaults


class FaultActions:
    """The hand hears of each, for its route and its `undo`."""

    def __init__(self, setup: FaultSetup, faults: LiveFaults, hand: HandClient) -> None:
        self._setup = setup
        self._faults = faults
        self._engine = faults.engine
        self._hand = hand

    def handlers(self, argument: object) -> dict[str, Handler]:
        """A change takes the `argument` as it was given, since Python may give a whole plan."""
        handlers = {
            "start": Handler(partial(self._switch, active=True), "NAME"),
            "stop": Handler(partial(self._switch, active=False), "NAME"),
        }
        for action, usage in CHANGE_ACTIONS.items():
            handlers[action] = Handler(partial(self._change, action, argument), usage)
        return handlers

    def _switch(self, name: str, *, active: bool) -> None:
        was_active = self._engine.check_name(name).active
        self._set_active(name, active)
        if was_active != active:
            words = f"start {name}" if active else f"stop {name}"
            self._hand.fault_switched(words, take_back=partial(self._set_active, name, was_active))

    def _set_active(self, name: str, active: bool) -> None:
        self._faults.act(partial(self._engine.start if active else self._engine.stop, name))

    def _change(self, action: str, argument: object, text: str) -> None:
        change = parse_change(action, text if isinstance(argument, str) else argument)
        check_entries(change.entries)
        is_plan = change.layer == Layer.PLAN
        self._faults.act(partial(self._setup.change, change, self._engine), starts_clock=is_plan)
        self._hand.faults_changed(str(change), replaces_plans=is_plan)


def check_entries(entries: Iterable[Entry]) -> None:
    """Refuse those that a proxy cannot carry out."""
    for entry in entries:
        if entry.within and entry.detach_on_start:
            raise InputError(f"'{entry.name}' detaches within an area, so no fix could show that it was left again")
