"""Edits a source's time: --start, --end, --cut, --max-stop and --reverse, in that order, and notes as times."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from scproxy.errors import InputError
from scproxy.motion.long_stops import excess_of_stops
from scproxy.protocol.fields import LOCATION
from scproxy.protocol.stream import Command
from scproxy.sources.omissions import Omission
from scproxy.sources.recorded import opening_at
from scproxy.sources.source import EVERY_CHANNEL, Channels, Source, TimedEntry
from scproxy.text import did_you_mean, first_few, likely_meant, moment, shorten
from scproxy.timeline.reversing import reverse
from scproxy.timeline.samples import MICROSECOND, Timeline, to_microsecond
from scproxy.timeline.ticks import sample_commands
from scproxy.timeline.time_map import Span, TimeMap
from scproxy.units import Stretch, TimeOrNote, possible_ends

# An error lists no more notes or times than this.
_MOST_LISTED = 10


@dataclass(frozen=True)
class Edits:
    """Every time is the file's own, so one edit does not shift another."""

    start: TimeOrNote | None = None
    end: TimeOrNote | None = None
    cut: tuple[Stretch, ...] = ()
    max_stop: float | None = None
    reverse: bool = False

    @property
    def changes_times(self) -> bool:
        """Whether the source counts from 0 afterwards. --start and --end alone keep the file's times."""
        return bool(self.cut) or self.max_stop is not None or self.reverse


def choose_part(source: Source, edits: Edits) -> None:
    """Give a source that has just been opened its --start and --end."""
    start = 0 if edits.start is None else _time_in(source, edits.start, "--start")
    end = None if edits.end is None else _time_in(source, edits.end, "--end")
    if end is not None and end < start:
        raise InputError(f"--end ({end:g} s) is before --start ({start:g} s)")
    source.options = replace(source.options, start=start, end=end)


def edited(source: Source, edits: Edits) -> Source:
    """A new source that counts from 0, made of the chosen part of this one. No option may have changed its values."""
    source = _mapped(source, _cut_map(source, edits), only_stops=False)
    if edits.max_stop is not None:
        excess = excess_of_stops(source.read_samples(), edits.max_stop)
        source = _mapped(source, TimeMap(Span(*source.span), excess), only_stops=True)
    if edits.reverse:
        source = _reversed(source)
    return source


def _time_in(source: Source, given: TimeOrNote, option: str) -> float:
    if not isinstance(given, str):
        return given
    notes = source.read_samples().notes
    times = sorted({note.t for note in notes if note.text.strip() == given})
    if len(times) == 1:
        return times[0]
    if times:
        listed = first_few([moment(t).replace(",", "") for t in times], _MOST_LISTED)
        raise InputError(f"{option}: {source} has the note '{shorten(given)}' more than once, at {listed}; give a time")

    problem = f"{option}: '{shorten(given)}' is not a time such as 90, 90s, 1.5m, 250ms or 1:30"
    texts = list(dict.fromkeys(note.text for note in notes))
    if not texts:
        raise InputError(f"{problem}, and {source} has no notes")
    hint = did_you_mean(likely_meant(given, texts))
    listed = first_few([f"'{shorten(text)}'" for text in texts], _MOST_LISTED)
    raise InputError(f"{problem}, nor a note of {source}{hint}; its notes are {listed}")


def _span_in(source: Source, stretch: Stretch) -> Span:
    """A text parts where it leaves the fewest ends that are neither a time nor a note of this source."""
    texts = {note.text.strip() for note in source.read_samples().notes}
    readings = possible_ends(stretch) if isinstance(stretch, str) else [stretch]
    first, last = min(readings, key=lambda ends: sum(isinstance(end, str) and end not in texts for end in ends))
    return Span(_time_in(source, first, "--cut"), _time_in(source, last, "--cut"))


def _cut_map(source: Source, edits: Edits) -> TimeMap:
    duration = source.read_samples().duration
    cuts = []
    for given in edits.cut:
        cut = _span_in(source, given)
        stretch = f"--cut from {cut.start:g} s to {cut.end:g} s"
        if cut.end <= cut.start:
            raise InputError(f"{stretch} does not go forwards; give the earlier end first")
        if cut.start >= duration or cut.end <= 0:
            raise InputError(f"{stretch} is outside {source}, which runs from 0 s to {duration:g} s")
        cuts.append(cut)
    time_map = TimeMap(Span(*source.span), cuts)
    if not time_map.kept:
        raise InputError(f"--cut leaves nothing of {source}")
    return time_map


def _mapped(source: Source, time_map: TimeMap, *, only_stops: bool) -> Source:
    """Where only stops are left out, their notes and log entries stay."""
    whole = source.read_samples()
    keeps_everything = time_map.kept == [Span(0, whole.duration)]
    if keeps_everything and isinstance(source, _CutCommands):
        return source
    timeline = whole if keeps_everything else time_map.apply(whole, keeps_every_note=only_stops)
    if not timeline.channels:
        raise InputError(f"{source} has no samples in the part that is left; `scproxy info` lists their times")
    if source.has_commands:
        return _CutCommands(source, timeline, time_map, keeps_whole_log=only_stops)
    return _Edited(source, timeline)


def _reversed(source: Source) -> Source:
    try:
        timeline = reverse(source.read_samples())
    except InputError as error:
        raise error.about(source) from None
    backwards = _SentSamples(source, timeline) if timeline.recorded else _Edited(source, timeline)
    if source.read_samples().channels.keys() != {LOCATION}:
        backwards.tell(["its sensors cannot be reversed, so they are left out; --derive-sensors works out new ones"])
    if source.app_log:
        backwards.tell(["--reverse leaves out the app's log, which tells of the journey forwards"])
    return backwards


class _Edited(Source):
    """Another timeline, under the name of the source that it was made from."""

    is_rearranged = True

    def __init__(self, source: Source, timeline: Timeline) -> None:
        options = replace(source.options, start=0, end=None)
        super().__init__(timeline, name=source.name, kind=source.kind, format=source.format, options=options)
        self.stand_for(source)
        self._omissions = source.omissions

    @property
    def hides_places(self) -> bool:
        return True

    @property
    def omissions(self) -> dict[Omission, int]:
        return dict(self._omissions)


class _CutCommands(_Edited):
    """A recording's own commands, byte for byte, at their new times."""

    has_commands = True

    def __init__(self, source: Source, timeline: Timeline, time_map: TimeMap, *, keeps_whole_log: bool) -> None:
        super().__init__(source, timeline)
        self._keeps_whole_log = keeps_whole_log
        self._source = source
        self._time_map = time_map

    @property
    def unanswered(self) -> list[float]:
        t = np.array(self._source.unanswered, float)
        return list(self._time_map.new_times(t[self._time_map.keeps(t)]).tolist())

    def read_app_log(self) -> list[TimedEntry]:
        entries = self._source.app_log
        if not self._keeps_whole_log:
            entries = list(compress(entries, self._time_map.keeps([each.t for each in entries])))
        times = self._time_map.new_times([each.t for each in entries]).tolist()
        return [TimedEntry(t, each.entry) for t, each in zip(times, entries, strict=True)]

    def commands(self, start: float, end: float, channels: Channels = EVERY_CHANNEL) -> Iterator[Command]:
        # From just before, so that the step at a seam is the same wherever a run begins.
        return opening_at(start, self._commands(max(start - MICROSECOND, 0), end, channels))

    def _commands(self, start: float, end: float, channels: Channels) -> Iterator[Command]:
        time_map = self._time_map
        last_sent: dict[str | None, bytes] = {}
        for span, offset in zip(time_map.kept, time_map.offsets, strict=True):
            shift = offset - span.start
            last_t = span.end if span == time_map.kept[-1] else span.end - MICROSECOND
            first_t = to_microsecond(max(span.start, start - shift))
            last_t = to_microsecond(min(last_t, end - shift))
            if first_t > last_t:
                continue
            for command in self._source.commands(first_t, last_t, channels):
                if command.restated and last_sent.get(command.channel) == command.line:
                    continue  # Nothing changed in what was left out, so a silence stays silent.
                last_sent[command.channel] = command.line
                command.restated = False
                command.t = to_microsecond(command.t + shift)
                yield command


class _SentSamples(_Edited):
    """A recording that was turned round. It sends each sample once, so its silences stay."""

    has_commands = True

    def commands(self, start: float, end: float, channels: Channels = EVERY_CHANNEL) -> Iterator[Command]:
        if LOCATION not in channels:
            return iter(())
        return opening_at(start, sample_commands(self.read_samples().channels[LOCATION], start, end))
