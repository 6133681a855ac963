from collections.abc import Callable
from random import Random
from typing import Any

import msgspec
import numpy as np

from scproxy.errors import InputError
from scproxy.faults.effect import Effect
from scproxy.faults.model import Action
from scproxy.faults.outcomes import Dropped
from scproxy.protocol.fields import CHANNELS, Message
from scproxy.protocol.injections import typed
from scproxy.protocol.validation import find_problems


class Custom(Action):
    """A function from the Python API as an action. Plans cannot name it."""

    acts_on = CHANNELS

    function: Callable[[Message, float, Random], Message | None]

    def effect(self, random: Random) -> Effect:
        def draw_seeds(times: list[float], lines: list[bytes]) -> list[float]:
            """A generator for each sample keeps its draws whichever samples were dropped before."""
            return [random.random() for _ in times]

        return Effect(
            apply=self._call,
            draw=draw_seeds,
            drawn=[0.0],
            timed=True,
            changes_values=True,
            touches_loss=True,
            needs_order=True,
        )

    def _call(self, message: Message, time_and_seed: tuple[float, float]) -> Message | Dropped:
        t, seed = time_and_seed
        private_copy = msgspec.json.decode(msgspec.json.encode(message))
        result = _without_numpy(self.function(private_copy, t, Random(seed)))
        if result is None:
            return Dropped()
        if result == message:
            return message
        if problems := find_problems(result):
            raise self._cannot_be_sent(problems[0].message)
        if typed(result).channel != typed(message).channel:
            raise self._cannot_be_sent("it is for another channel")
        return dict(result)

    def _cannot_be_sent(self, cause: str) -> InputError:
        name = getattr(self.function, "__name__", "")
        return InputError(f"the custom action {name} returned a command that cannot be sent: {cause}")


def _without_numpy(value: Any) -> Any:
    """The same value, with plain numbers and lists in the place of numpy's numbers and arrays."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, dict):
        return {key: _without_numpy(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_without_numpy(each) for each in value]
    return value
