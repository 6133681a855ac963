"""What the page shows, in the shape that its scripts read. Every time is on the one clock of the run."""

from msgspec import Struct

from scproxy.places import Place
from scproxy.timeline.samples import Bools, Floats

Pairs = list[tuple[str, str]]
# Beside the protocol's channels, a layer may have its reply times.
REPLIES = "replies"


class Samples(Struct, frozen=True):
    t: Floats
    held: Bools
    # A column for each field, or None where the source never has that field.
    values: tuple[Floats | None, ...]
    # For location: whether each fix was reached by a jump, not by travel.
    jumps: Bools | None = None


class Distance(Struct, frozen=True):
    """How far a layer is from another, at each moment that `diff` measures. It is NaN where either has no fix."""

    from_layer: int
    t: Floats
    metres: Floats
    # None while the run goes on.
    end: float | None


class DrawnLayer(Struct, frozen=True):
    """One version of the run, drawn in one colour: a source, what a target got, or that before any fault."""

    label: str
    channels: dict[str, Samples]
    # None while it is still growing.
    end: float | None
    keyframes: bool = False
    distance: Distance | None = None


class SourceMoment(Struct, frozen=True):
    """Where a replay was in its sources. Several can share a time of the run, since a seek takes none."""

    at: float
    source: int
    pass_number: int
    stretch: int


class ListedEvent(Struct, frozen=True, kw_only=True):
    t: float
    # The same as `t` for a moment. What has not ended has infinity, which the scripts get as null.
    end: float
    # A key of `kinds.KINDS`.
    kind: str
    # The lane above the charts that it is drawn in.
    lane: str
    title: str
    aside: str = ""
    details: Pairs = []
    # By the wall clock, where that is not the time from `t` to `end`.
    lasted_s: float | None = None
    layer: int = 0
    # The line in the recording of the command that it is about.
    line: int | None = None
    moment: SourceMoment | None = None
    place: Place | None = None
    # The layer that gave the place, and a remark unless that is simply where the phone was.
    place_layer: int | None = None
    place_remark: str = ""


class ExactLines(Struct, frozen=True, omit_defaults=True):
    """An exchange as it was on the wire."""

    row: int
    command: str
    # What the client sent, where a fault changed it.
    original: str | None = None
    reply: str | None = None


class Log(Struct, frozen=True):
    """A recording's exchanges, in the order in which the agent got them, with a row for each in every column."""

    label: str
    t: Floats
    # For how long a fault kept each back.
    held_s: Floats
    connection: Floats
    line: Floats
    # Indices into CHANNELS, where one past the end means another command, and into `exchanges.Result`.
    channel: Floats
    result: Floats
    reply_ms: Floats
    lines: list[ExactLines]
    # Where to find the values of the rows whose lines are not kept.
    layer: int = 0
    original_layer: int | None = None


class Summary(Struct, frozen=True):
    title: str
    rows: Pairs
    notices: list[str] = []


class Stretch(Struct, frozen=True):
    """From `t` on, a replay played the source with this index from its time `at`."""

    t: float
    at: float
    source: int
    source_name: str
    pass_number: int


class TargetLine(Struct, frozen=True):
    """How one target is doing, or did."""

    name: str
    tally: str
    # The cause of its latest refusal, and whether that was its answer to the latest value.
    refusal: str | None
    is_refusing: bool
    # What is wrong with its connection at the end of the recording.
    trouble: str | None
    # Why a replay gave up on it, also if it came back for a later source.
    failure: str | None


class Playing(Struct, frozen=True):
    """The source that a live replay is in, on its own clock, for the slider that seeks in it."""

    track: Samples | None
    events: list[ListedEvent]


class RunOutcome(Struct, frozen=True):
    # None if the process died without a word.
    exit_code: int | None
    cause: str | None = None
    # Of a test that was driven by hand.
    route: str | None = None


class Content(Struct, frozen=True, kw_only=True):
    title: str
    start: float
    end: float
    # How far the run has come. That is before `end` only in a live replay, whose source goes on.
    reached: float
    layers: tuple[DrawnLayer, ...]
    events: list[ListedEvent]
    logs: tuple[Log, ...] = ()
    summaries: list[Summary] = []
    # Sentences for the banner, such as that this is only a part.
    notices: list[str] = []
    targets: list[TargetLine] = []
    is_replay: bool = False
    stretches: list[Stretch] = []
    ending: RunOutcome | None = None

    # For a live run only. `origin` is the recording's own `t` at time 0.
    origin: float = 0
    playing: Playing | None = None
    download_name: str = ""
