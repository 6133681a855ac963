"""What every source can do, be it a recording, a scenario, a field trace or a route."""

import logging
from collections.abc import Collection, Iterable, Iterator
from copy import copy
from dataclasses import replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from scproxy.errors import InputError
from scproxy.protocol.fields import CHANNELS
from scproxy.protocol.stream import Command
from scproxy.text import count, printable
from scproxy.timeline.editing import crop, moved, moved_beside
from scproxy.timeline.options import ReadOptions
from scproxy.timeline.samples import Timeline
from scproxy.timeline.ticks import tick_commands

log = logging.getLogger(__name__)

Kind = Literal["recording", "scenario", "trace", "route"]
Channels = Collection[str | None]
EVERY_CHANNEL: Channels = frozenset([*CHANNELS, None])


class Omission(StrEnum):
    """Why something that a source holds is not in an output. The values are the keys of `left_out`."""

    REFUSED = "refused command"
    UNFINISHED = "command without a newline"
    TOO_LONG = "oversized line"
    DROPPED = "dropped command"
    INVALID = "invalid command"
    SUPERSEDED = "superseded command"
    WIFI = "wifi command"
    CELL = "cell command"
    SENSOR_ACCURACY = "sensor accuracy value"
    UNKNOWN_FIELD = "unknown field"
    READING = "sensor reading"

    def counted(self, number: int) -> str:
        return count(number, self.value, "commands without a newline" if self is Omission.UNFINISHED else "")


class Source:
    """A run to replay, convert or inspect. Unless a subclass knows better, it plays its timeline tick by tick."""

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
        self._as_read, self.kind, self.format, self.options = timeline, kind, format or kind, options or ReadOptions()
        # For use inside other files, so it reveals no folders.
        self.name = printable(name)
        self.paths, self._label = [path.absolute() for path in paths], " + ".join(map(str, paths)) or self.name
        # What reading had to leave out or assume. Each is logged as a warning too.
        self.notices: list[str] = []
        if (end := self.options.end) is not None and end < self.options.start:
            raise InputError(f"--end ({end:g} s) is before --start ({self.options.start:g} s)")
        self._tell(notices)

    def __str__(self) -> str:
        return self._label

    def __getstate__(self) -> dict[str, Any]:
        """A copy, or another process, works out for itself what is cached here."""
        cached = {key for key in vars(self) if isinstance(getattr(type(self), key, None), cached_property)}
        return {key: value for key, value in vars(self).items() if key not in cached}

    @cached_property
    def whole(self) -> Timeline:
        """The source on its own clock, without regard to --start and --end."""
        return self._edited(self.read_samples())

    @cached_property
    def timeline(self) -> Timeline:
        """The part from --start to --end, moved to begin at 0."""
        return crop(self.whole, *self.span_within(self.whole.duration))

    @property
    def outline(self) -> Timeline:
        """Like `whole`, but it may have only the first samples of each channel. For a recording that is quicker."""
        return self.whole

    @property
    def span(self) -> tuple[float, float]:
        return self.span_within(self.outline.duration)

    @property
    def omissions(self) -> dict[Omission, int]:
        """What the file holds and its timeline does not."""
        return {}

    def read_samples(self) -> Timeline:
        """Before any option changes a value. If they will be needed, ask first: a recording is then read only once."""
        return self._as_read

    def commands(self, start: float, end: float, channels: Channels = EVERY_CHANNEL) -> Iterator[Command]:
        """The state of each of these channels at `start`, then all that they send up to and including `end`."""
        return tick_commands(self.whole, start, end, channels)

    def natural(self, speed: float) -> Timeline:
        """Like `whole`, with what a phone would report if it moved at this replay speed."""
        return self._edited(self.read_samples(), natural_speed=speed)

    def with_options(self, options: ReadOptions) -> Self:
        """The same source with another part chosen, or other changes to its values."""
        other = copy(self)
        other.options = options
        return other

    def with_timeline(self, timeline: Timeline) -> "Source":
        """A source like this one, with other samples."""
        other = Source(timeline, name=self.name, kind=self.kind, format=self.format, options=self.options)
        other.paths, other._label, other.notices = self.paths, self._label, self.notices
        return other

    def beside(self, leader: "Source") -> Self:
        """Moved along with another source, so that the two stay as far apart as they were."""
        if not (place := leader.options.move_to):
            return self
        own, leading = (source.read_samples().first_fix for source in (self, leader))
        return self.with_options(replace(self.options, move_to=own and leading and moved_beside(own, leading, place)))

    def span_within(self, duration: float) -> tuple[float, float]:
        """--start and --end in a source of this length."""
        start, end = max(self.options.start, 0), self.options.end
        if start > duration:
            raise InputError(f"--start ({start:g} s) is past the end of {self}, at {duration:g} s")
        if end is not None and end < 0:
            raise InputError(f"--end ({end:g} s) is before the first injection of {self}, which is at 0 s")
        return start, duration if end is None else min(end, duration)

    def _edited(self, timeline: Timeline, *, natural_speed: float | None = None) -> Timeline:
        options, own = self.options, set(timeline.channels)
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
        return replace(timeline, name=name, keyframed=timeline.keyframed | (timeline.channels.keys() - own))

    def _tell(self, notices: Iterable[str]) -> None:
        for notice in notices:
            if notice not in self.notices:
                self.notices.append(notice)
                log.warning("%s: %s", self, notice)
