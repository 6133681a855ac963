"""What every source can do, be it a recording, a scenario, a field trace or a route."""

import logging
from collections.abc import Collection, Iterable, Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from scproxy.errors import InputError
from scproxy.motion.stops import find_stops
from scproxy.protocol.fields import CHANNELS
from scproxy.protocol.stream import Command
from scproxy.recording.app_log import LogEntry
from scproxy.sources.detect import Kind
from scproxy.sources.omissions import Omission
from scproxy.text import printable
from scproxy.timeline.cropping import crop
from scproxy.timeline.moving import moved, moved_beside
from scproxy.timeline.options import ReadOptions
from scproxy.timeline.samples import Timeline
from scproxy.timeline.silences import silences_between
from scproxy.timeline.standstill import standing_in_silences
from scproxy.timeline.ticks import tick_commands
from scproxy.timeline.time_map import Span

log = logging.getLogger(__name__)

# None stands for the commands that are no injection.
Channels = Collection[str | None]
EVERY_CHANNEL: Channels = frozenset([*CHANNELS, None])


class TimedEntry(NamedTuple):
    """An entry of the app's log."""

    t: float
    entry: LogEntry


class Source:
    """A run to replay, convert or inspect. Unless a subclass knows better, it plays its timeline tick by tick."""

    # Whether it sends commands that were recorded, and so is more than its timeline.
    has_commands = False
    # Whether it was put together from pieces of other sources, as by --cut or a join.
    is_rearranged = False

    def __init__(
        self,
        timeline: Timeline,
        *,
        name: str,
        kind: Kind = "trace",
        format: str | None = None,
        paths: Collection[Path] = (),
        options: ReadOptions | None = None,
        notices: Iterable[str] = (),
    ) -> None:
        self._as_read = timeline
        self.kind = kind
        self.format = format or kind
        self.options = options or ReadOptions()
        # For use inside other files, so it reveals no folders.
        self.name = printable(name)
        self.paths = [path.absolute() for path in paths]
        # For messages: the paths as the user gave them.
        self._label = " + ".join(map(str, paths)) or self.name
        # What reading had to leave out or assume. Each is logged as a warning too.
        self.notices: list[str] = []
        self.tell(notices)

    def __str__(self) -> str:
        return self._label

    def __getstate__(self) -> dict[str, Any]:
        """A copy, or another process, works out for itself what is cached here."""
        cached = {key for key in vars(self) if isinstance(getattr(type(self), key, None), cached_property)}
        return {key: value for key, value in vars(self).items() if key not in cached}

    @cached_property
    def whole(self) -> Timeline:
        """The source on its own clock, without regard to --start and --end."""
        return self._with_changed_values(self.read_samples())

    @cached_property
    def timeline(self) -> Timeline:
        """The part from --start to --end, moved to begin at 0."""
        return crop(self.whole, *self.span_within(self.whole.duration))

    @property
    def filled(self) -> Timeline:
        """Like `timeline`, for an output that makes up fixes in a recording's silences: they have no speed."""
        standing = standing_in_silences(self.whole)
        if standing.track is self.whole.track:
            return self.timeline
        return crop(standing, *self.span_within(standing.duration))

    @property
    def silences(self) -> list[Span]:
        """Those of a recording, as far as they lie in the chosen part."""
        return silences_between(self.whole, *self.span_within(self.whole.duration))

    @property
    def unanswered(self) -> list[float]:
        """The times of the commands that a target got and never answered. They are played all the same."""
        return []

    @property
    def app_log(self) -> list[TimedEntry]:
        """The entries of the chosen part, on the source's own clock. A moved source has none: they may name places."""
        entries = [] if self.options.move_to else self.read_app_log()
        if not entries:
            return []
        start, end = self.span
        return [each for each in entries if start <= each.t <= end]

    @property
    def outline(self) -> Timeline:
        """Like `whole`, but it may have only the first samples of each channel. For a recording that is quicker."""
        return self.whole

    @property
    def span(self) -> tuple[float, float]:
        """Where the chosen part begins and ends, on the source's own clock."""
        return self.span_within(self.outline.duration)

    @property
    def omissions(self) -> dict[Omission, int]:
        """What the file holds and its timeline does not."""
        return {}

    @property
    def hides_places(self) -> bool:
        """Whether an option has moved or left out a place, which nothing that is written may then tell."""
        options = self.options
        return options.move_to is not None or options.start > 0 or options.end is not None

    def known_stops(self) -> list[Span]:
        """The stops of the `outline`."""
        return find_stops(self.outline)

    def read_samples(self) -> Timeline:
        """Before any option changes a value. If they will be needed, ask first: a recording is then read only once."""
        return self._as_read

    def read_app_log(self) -> list[TimedEntry]:
        """Before any option leaves an entry out."""
        return []

    def commands(self, start: float, end: float, channels: Channels = EVERY_CHANNEL) -> Iterator[Command]:
        """The state of each of these channels at `start`, then all that they send up to and including `end`."""
        return tick_commands(self.whole, start, end, channels)

    def jumps_after(self, start: float) -> list[float]:
        """When the phone jumps, in a run that begins at `start`."""
        return [t for t in self.outline.jumps if t > start]

    def natural(self, speed: float) -> Timeline:
        """Like `whole`, with what a phone would report if it moved at this replay speed."""
        return self._with_changed_values(self.read_samples(), natural_speed=speed)

    def with_options(self, options: ReadOptions) -> Self:
        """The same source with another part chosen, or other changes to its values."""
        other = copy(self)
        other.options = options
        return other

    def with_timeline(self, timeline: Timeline) -> "Source":
        """A source like this one, with other samples."""
        other = Source(timeline, name=self.name, kind=self.kind, format=self.format, options=self.options)
        other.stand_for(self)
        return other

    def stand_for(self, other: "Source") -> None:
        """Take the files, the name in messages and the notices of the source that this one was made from."""
        self.paths = other.paths
        self._label = other._label
        self.notices = other.notices

    def beside(self, leader: "Source") -> Self:
        """Moved along with another source, so that the two stay as far apart as they were."""
        if not leader.options.move_to:
            return self
        own_start = self.read_samples().first_fix
        leaders_start = leader.read_samples().first_fix
        place = None
        if own_start and leaders_start:
            place = moved_beside(own_start, leaders_start, leader.options.move_to)
        return self.with_options(replace(self.options, move_to=place))

    def span_within(self, duration: float) -> tuple[float, float]:
        """--start and --end in a source of this length."""
        start = max(self.options.start, 0)
        end = self.options.end
        if start > duration:
            raise InputError(f"--start ({start:g} s) is past the end of {self}, at {duration:g} s")
        if end is None:
            return start, duration
        if end < 0:
            raise InputError(f"--end ({end:g} s) is before the first injection of {self}, which is at 0 s")
        return start, min(end, duration)

    def _with_changed_values(self, timeline: Timeline, *, natural_speed: float | None = None) -> Timeline:
        """With the values that the options change or derive."""
        options = self.options
        own_channels = set(timeline.channels)
        try:
            if options.move_to:
                timeline = moved(timeline, *options.move_to)
            if options.derive_sensors:
                from scproxy.motion.dynamics import with_sensors

                timeline = with_sensors(timeline, speed=natural_speed or 1)
            if options.derive_motion or natural_speed:
                from scproxy.motion.derived import with_motion

                timeline = with_motion(timeline, overwrite=natural_speed is not None)
        except InputError as error:
            raise error.about(self) from None
        name = timeline.name or Path(self.name.removesuffix(".gz")).stem
        derived_channels = timeline.channels.keys() - own_channels
        return replace(timeline, name=name, keyframed=timeline.keyframed | derived_channels)

    def tell(self, notices: Iterable[str]) -> None:
        """Warn of each of these once."""
        for notice in notices:
            if notice not in self.notices:
                self.notices.append(notice)
                log.warning("%s: %s", self, notice)
