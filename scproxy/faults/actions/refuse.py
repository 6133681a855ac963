from random import Random
from typing import Annotated, Any

from pydantic import Field

from scproxy.faults.actions.by_chance import ByChance
from scproxy.faults.effect import Effect, Medium
from scproxy.faults.outcomes import Dropped
from scproxy.faults.selector import CHANNEL_GROUPS, ChannelsOrCommandName
from scproxy.protocol.fields import LOCATION, SENSORS
from scproxy.protocol.lines import parse


class Refuse(ByChance):
    """An `ok: false` given in the agent's place. The agent never sees the command."""

    needs = Medium.CONNECTION

    target: ChannelsOrCommandName = LOCATION
    error: Annotated[str, Field(min_length=1)] = "refused by a scproxy fault"

    @property
    def channels(self) -> tuple[str | None, ...]:
        if self.target == "sensor":
            return tuple(SENSORS)
        # Any other command, such as `ping`, is among the lines that are no injection.
        return CHANNEL_GROUPS.get(self.target, (None,))

    def effect(self, random: Random) -> Effect:
        refused = Dropped(refusal=self.error)

        def apply(message: Any, is_struck: bool) -> Any:
            return refused if is_struck and self._is_aimed_at(message) else message

        return Effect(apply=apply, draw=self.strikes(random), touches_loss=True)

    def _is_aimed_at(self, message: Any) -> bool:
        """An injection comes here parsed, and only if its channel is a target. Any other line comes as its bytes."""
        if not isinstance(message, bytes) or self.target == "all":
            return True
        command = parse(message)
        return isinstance(command, dict) and command.get("cmd") == self.target
