"""What a bridge asks of the module for one kind of target, and the values that it hands over."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, NoReturn

import trio

from scproxy.net.address import Address
from scproxy.protocol.device import ClockTime
from scproxy.protocol.fields import DEFAULT_ACCURACY_M, Message, is_loss
from scproxy.recording.app_log import LogEntry
from scproxy.text import without_trailing_zeros

# Its name among the things that a target may be unable to carry. The others are channels and wire keys.
LOSS = "loss"
# A target that leaves a request unanswered for this long has gone.
ANSWER_TIMEOUT_S = 10


class Fix(NamedTuple):
    lat: float
    lng: float
    accuracy_m: float
    satellites: int | None = None
    altitude_m: float | None = None
    speed_mps: float | None = None
    bearing_deg: float | None = None


class Reading(NamedTuple):
    sensor: str
    values: list[float]


class RunningBrowser(NamedTuple):
    address: Address
    # The id of a tab or of a browser context, or a part of a URL. None is every tab.
    tab: str | None = None


# None is a signal loss.
Value = Fix | Reading | ClockTime | None


def fix_of(location: Message) -> Fix | None:
    """The fix in a valid `location` command, or None for a signal loss."""
    if is_loss(location):
        return None
    accuracy = location["accuracy_m"]
    satellites = location.get("satellites")
    bearing = location.get("bearing_deg")
    return Fix(
        lat=location["lat"],
        lng=location["lng"],
        # The protocol allows null, and no target does.
        accuracy_m=DEFAULT_ACCURACY_M if accuracy is None else accuracy,
        satellites=None if satellites is None else int(satellites),
        altitude_m=location.get("altitude_m"),
        speed_mps=location.get("speed_mps"),
        bearing_deg=None if bearing is None else bearing % 360,
    )


def decimal(number: float, places: int = 8) -> str:
    """A number for a command line: no exponent, no trailing zeros and no negative zero."""
    return without_trailing_zeros(f"{number:z.{places}f}")


class RefusedError(Exception):
    """The target is there, and said no to one value. The message is its own."""


class Driver:
    """Hands every value to a target, in order. Any method raises NetworkError once the target has gone."""

    # Sensors that the target does not have. `capabilities` leaves them out, and their readings are refused.
    lacks: frozenset[str] = frozenset()
    # Everything else that does not reach the app, each with its remedy, which may be empty.
    gaps: Mapping[str, str] = {}
    # How long a replay waits for a reply, unless it is told otherwise.
    timeout_s: float = 5
    # The most values that `deliver` takes at once.
    batch_size = 1
    # Whether it can take part in lockstep.
    has_clock = False
    # Whether it takes a frame rate with the time.
    draws_frames = False
    # Set before `connect`. Only a replay calls `ready`, and must be heard.
    is_for_replay = False
    # Whether it can read the app's log. If that is wanted, `on_log` is set before `connect`. It gets each entry, and in
    # lockstep the app's own time.
    has_app_log = False
    on_log: Callable[[LogEntry, float | None], None] | None = None

    def connect(self) -> AbstractAsyncContextManager[None]:
        """Set the target up, and take it down on any exit. Entered again after the target has gone."""
        raise NotImplementedError

    async def deliver(self, values: list[Value], taken: Callable[[int], None]) -> None:
        """Hand them over, and tell `taken` each time how many more the target has."""
        (value,) = values
        if isinstance(value, Reading):
            await self.set_sensor(*value)
        elif isinstance(value, ClockTime):
            await self.set_clock(value.unix_ms)
        else:
            await self.set_location(value)
        taken(1)

    async def set_location(self, fix: Fix | None) -> None:
        """Return once the target has the fix, or for None the loss of the signal."""
        raise NotImplementedError

    async def set_sensor(self, sensor: str, values: list[float]) -> None:
        raise NotImplementedError

    async def set_clock(self, unix_ms: float | None) -> None:
        """The target's time from now on, which never goes back. None gives it real time again."""
        raise NotImplementedError

    async def present_unix_ms(self) -> float | None:
        """The target's own time, if it has one that a run must not set back."""
        return None

    def values_in_hand(self) -> int:
        """During `deliver`, how many values the app has got beyond those that were called taken."""
        return 0

    def take_out_of_step(self) -> Counter[tuple[str, str]]:
        """How often something has not followed the run since the last call, by its kind and its URL."""
        return Counter()

    async def ready(self) -> None:
        """Wait until the app would hear a value."""

    async def check_heard(self) -> None:
        """At the end of a replay: raise NetworkError unless an app has got it."""

    async def watch(self) -> NoReturn:
        """Runs while there is nothing to send, to notice a target that goes away."""
        await trio.sleep_forever()
