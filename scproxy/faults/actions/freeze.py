from random import Random
from typing import Any

from scproxy.faults.effect import Effect
from scproxy.faults.model import Action
from scproxy.faults.selector import Selector, ValueOrFixName
from scproxy.protocol.fields import LOCATION, Message


class Freeze(Action):
    """A stuck value: whatever it was when the fault began is repeated."""

    target: ValueOrFixName = LOCATION

    def effect(self, random: Random) -> Effect:
        selector = Selector(self.target)

        def apply(message: Message, frozen: list[Any]) -> Message:
            # Each activation begins with an empty list, which its first value fills.
            if not frozen:
                frozen.extend(selector.get(message))
            return selector.put(message, list(frozen))

        return Effect(apply=apply, start=lambda since: [], resends=True, changes_values=True)
