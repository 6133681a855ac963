"""A source that has no fix to move, joined to a moved one or shown beside it.

Its words and other commands may still tell where it was, so they are hidden as --move-to hides them.
"""

from collections.abc import Iterator
from dataclasses import replace

from scproxy.protocol.stream import Command
from scproxy.sources.omissions import Omission
from scproxy.sources.source import EVERY_CHANNEL, Channels, Source
from scproxy.sources.stray_places import without_stray_places
from scproxy.timeline.options import ReadOptions
from scproxy.timeline.samples import Note
from scproxy.timeline.told_places import without_coordinates


class WithoutPlaces(Source):
    def __init__(self, source: Source) -> None:
        whole = source.whole
        timeline = replace(
            whole,
            notes=[Note(note.t, without_coordinates(note.text)) for note in whole.notes],
            name=without_coordinates(whole.name),
            description=without_coordinates(whole.description),
        )
        options = ReadOptions(start=source.options.start, end=source.options.end)
        super().__init__(timeline, name=source.name, kind=source.kind, format=source.format, options=options)
        self.stand_for(source)
        self.has_commands = source.has_commands
        self._source = source
        has_other_commands = any(source.commands(*source.span, channels=[None]))
        if has_other_commands or source.app_log:
            self.tell(["--move-to keeps only its values and notes, as the rest may tell of the true place"])

    @property
    def omissions(self) -> dict[Omission, int]:
        return self._source.omissions

    @property
    def unanswered(self) -> list[float]:
        return self._source.unanswered

    def commands(self, start: float, end: float, channels: Channels = EVERY_CHANNEL) -> Iterator[Command]:
        for command in self._source.commands(start, end, set(channels) - {None}):
            command.line = without_stray_places(command.line)
            yield command
