from random import Random
from typing import Self

from pydantic import model_validator

from scproxy.faults.effect import Effect
from scproxy.faults.model import Action, Number
from scproxy.faults.selector import Selector, ValueName, one_per_number
from scproxy.protocol.fields import LOCATION, Message, is_loss
from scproxy.protocol.validation import find_problems


class Override(Action):
    """A forced value."""

    target: ValueName
    value: list[Number] | Number | None

    @model_validator(mode="after")
    def _keeps_commands_valid(self) -> Self:
        selector = Selector(self.target)
        values = one_per_number(self.target, self.value)
        if selector.fields[0].integer and values[0] is not None and values[0] % 1:
            raise ValueError(f"{self.target} must be a whole number, not {values[0]}")
        result = selector.put(_example_command(selector.channel), values)
        if problems := find_problems(result):
            raise ValueError(problems[0].message)
        if is_loss(result):
            raise ValueError("a null coordinate is a signal loss; use the loss action")
        return self

    def effect(self, random: Random) -> Effect:
        values = one_per_number(self.target, self.value)
        return Effect(apply=Selector(self.target).put, drawn=[values], resends=True, changes_values=True)


def _example_command(channel: str) -> Message:
    if channel == LOCATION:
        return {"cmd": LOCATION, "lat": 0, "lng": 0, "accuracy_m": 0}
    return {"cmd": "sensor", "type": channel, "values": []}
