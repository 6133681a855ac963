"""The account of a replay: one stream of events, which the result, the terminal, the page and `-o` all read.

It opens with `RunStarted` and closes with `RunEnded`. Each `Due` that has a line gets exactly one fate for each target,
`Sent` or `NotSent`, before that source is `SourceFinished`. Sources and targets are named by their places in
`RunStarted`, from 0.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from scproxy.faults.change import FaultChange
from scproxy.protocol.lines import OK, refusal
from scproxy.recording.app_log import LogEntry
from scproxy.sources.source import Source


class Moment(NamedTuple):
    """The two times of a replay."""

    # The source seconds played so far, which never go back.
    t: float
    # The time in the source that is playing.
    at: float


class RunStarted(Struct):
    sources: list[Source]
    source_names: list[str]
    target_names: list[str]
    passes: float
    # The seed and the faults, as the header of a recording has them.
    header: dict[str, Any]


class Timed(Struct, gc=False):
    """An event at a `Moment`."""

    t: float
    at: float


class Moved(Timed):
    """Playing goes on from `at`. Passes count from 1. In a jump only the phone moves, as the source says."""

    cause: Literal["source", "pass", "seek", "jump"]
    source: int
    pass_number: int


class Due(Timed):
    """A command has come through the faults. Its moment is when the targets get it."""

    channel: str | None
    # None if the faults dropped it, or gave `refusal` as its answer.
    line: bytes | None
    # Before the faults.
    original: bytes
    # In seconds. None where there was no deadline.
    lateness: float | None = None
    # A fault made it.
    added: bool = False
    # What goes out instead of the line, where a fault has broken its bytes.
    damaged: bytes | None = None
    refusal: str | None = None
    # Its own time played, where a delay or a stall has held it until `t`.
    asked_t: float | None = None

    @property
    def own_reply(self) -> bytes:
        """Of a command without a line: what the faults answer in the target's place."""
        return refusal(self.refusal) if self.refusal else OK


class Sent(Struct, gc=False):
    """The command went out. It is delivered if `accepted`. `reply` is None if none ever came."""

    target: int
    command: Due
    reply: bytes | None
    accepted: bool
    seconds: float


WhyNotSent = Literal[
    "lacking",  # The target lacks its channel.
    "clock-only",  # The target has only a clock.
    "detached",  # A fault had closed the connection.
    "seek",  # A delay held it when a seek came.
    "ended",  # The target failed, or the run ended first.
]


class NotSent(Struct, gc=False):
    """The command never went out."""

    target: int
    command: Due
    cause: WhyNotSent


class Restated(Timed):
    """The target took a value that is not one of the run's: its state after a reconnect, or a true one for a fault."""

    target: int
    channel: str
    line: bytes
    cause: Literal["reconnect", "restore"]


class Reported(Struct):
    """A reply to `status`, which is asked after each fix where an assertion needs it."""

    target: int
    reply: bytes


class Connected(Timed):
    """Its moment is that of the first command which the target has still to answer, or else the present."""

    target: int
    has_only_a_clock: bool = False
    # If this ends an outage, how long that was by the wall clock.
    outage_s: float | None = None


class Disconnected(Timed):
    """The run is `waiting` for the target under --reconnect, it has `failed` for this source, or a fault `detached` it.

    Its moment is that of the first command which the target left unanswered, however far ahead the run had sent.
    """

    target: int
    state: Literal["waiting", "failed", "detached"]
    cause: str
    # The connection had been up, and broke or fell silent.
    dropped: bool = False
    # If the run has given up waiting, how long the outage had lasted by the wall clock.
    outage_s: float | None = None


class FaultSwitched(Timed):
    name: str
    state: Literal["start", "stop"]


class FaultsReplaced(Timed):
    """An action has changed the plans, the noise or the drop."""

    change: FaultChange


class NoteReached(Timed):
    text: str
    # Written during the run, rather than found in the source.
    by_hand: bool


class AppLogged(Timed):
    """Its moment is the app's, which may be behind the run's."""

    target: int
    entry: LogEntry


class ClockReached(Struct):
    """In lockstep, for a target whose log is read: it has lived up to this time played."""

    target: int
    t: float


class SourceFinished(Timed):
    """A source is over for one target. It is `complete` unless the run was cut short."""

    target: int
    complete: bool
    # How long after the due time the target had answered all, and a last ping. None if it never did.
    overrun: float | None
    seconds: float
    fault_counts: dict[str, int]
    never_due: list[str]
    not_carried: list[str]
    # How often something did not follow this source in lockstep, by its kind and its URL.
    out_of_step: Counter[tuple[str, str]]


class RunEnded(Timed):
    """`exit_code` is the command's. `cause` is the error or the failed assertion, and None for a success."""

    exit_code: int
    cause: str | None


AccountEvent = RunStarted | Timed | Sent | NotSent | Reported | ClockReached
# It runs on the replay's own loop, so it must be quick.
Reader = Callable[[AccountEvent], None]


class Account:
    """Hands each event to every reader. `now` gives the moment of an event that happens at present."""

    def __init__(self, now: Callable[[], Moment], on_failure: Callable[[Exception], None]) -> None:
        self.now = now
        self._on_failure = on_failure
        self.readers: list[Reader] = []

    def add(self, event: AccountEvent) -> None:
        for read in self.readers:
            try:
                read(event)
            except Exception as error:  # Such as a full disk. The run has still to undo its faults.
                self.readers = [each for each in self.readers if each is not read]
                self._on_failure(error)
