"""A replay's clock counts the seconds played, and never goes back. A stretch begins at each source, pass and seek."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import replace
from operator import attrgetter

import numpy as np

from scproxy.page.content import SourceMoment, Stretch
from scproxy.page.wording import as_text
from scproxy.places import Place
from scproxy.protocol.fields import LOCATION, channel_fields
from scproxy.recording.blocks import Block, line_number
from scproxy.recording.events import Seeked
from scproxy.sources.source import Source
from scproxy.timeline.cropping import crop
from scproxy.timeline.samples import WITHIN_STEP_S, Note, Series, Timeline

_JUST_BEFORE_S = 1e-6


class SeekHistory:
    """The seeks of a recording, each with the fix that the target had before it.

    A timeline has one fix for each time. But in a pause, any number of seeks, fixes and notes share a time.
    """

    def __init__(self) -> None:
        self._seeks: list[Seeked] = []
        self._fixes_before: list[Place | None] = []
        self._latest_fix: Place | None = None

    def add(self, block: Block) -> None:
        seeks = [event for event in block.others if isinstance(event, Seeked)]
        if not seeks and not self._seeks:
            return
        injections = {channel: (exchanges, values) for channel, exchanges, values in block.injections(original=False)}
        exchanges, fixes = injections.get(LOCATION, ([], []))

        def fix_before(line: float) -> Place | None:
            index = bisect_left(exchanges, line, key=line_number) - 1
            if index < 0:
                return self._latest_fix
            fix = fixes[index]
            return None if fix.lat is None or fix.lng is None else (fix.lat, fix.lng)

        self._seeks += seeks
        self._fixes_before += [fix_before(seek.line) for seek in seeks]
        self._latest_fix = fix_before(math.inf)

    def stretches(self, origin: float) -> "Stretches":
        """On the clock that begins at `origin`."""
        listed = [
            Stretch(
                t=round(seek.t - origin, 6),
                at=seek.to,
                source=seek.source,
                source_name=as_text(seek.name),
                pass_number=seek.pass_number,
            )
            for seek in self._seeks
        ]
        return Stretches(listed, lines=[seek.line for seek in self._seeks], last_fixes=self._fixes_before[1:])


class Stretches:
    """Says where in the sources each moment of a replay was. A run that is no replay has none."""

    def __init__(self, listed: list[Stretch], *, lines: list[int], last_fixes: list[Place | None]) -> None:
        self.listed = listed
        # For each stretch the line at which it begins, and for each but the last the fix with which it ends.
        self._lines = lines
        self.last_fixes = last_fixes

    def __bool__(self) -> bool:
        return bool(self.listed)

    def moment_of(self, t: float, *, line: int | None = None) -> SourceMoment | None:
        """Of the stretches that share this time, the one that holds this line of the file, or else the last."""
        if not self.listed:
            return None
        if line is None:
            following = bisect_right(self.listed, t, key=attrgetter("t"))
        else:
            following = bisect_right(self._lines, line)
        index = max(following - 1, 0)
        return self.moment_in(index, at=self.listed[index].at + t - self.listed[index].t)

    def moment_in(self, index: int, *, at: float) -> SourceMoment:
        stretch = self.listed[index]
        return SourceMoment(at=round(at, 6), source=stretch.source, pass_number=stretch.pass_number, stretch=index)

    def length_of(self, index: int) -> float:
        """The last one has no end."""
        if index + 1 == len(self.listed):
            return math.inf
        return self.listed[index + 1].t - self.listed[index].t

    def is_left_at_once(self, t: float, moment: SourceMoment | None) -> bool:
        """Whether a seek came after this moment, and yet at the same time. The track is then already elsewhere."""
        if moment is None:
            return False
        end = self.listed[moment.stretch].t + self.length_of(moment.stretch)
        return end - t <= WITHIN_STEP_S

    def lay_out(self, sources: Mapping[int, Source], *, until: float = math.inf) -> Timeline:
        """The sources, by their indices, as the replay played them and will play on, on the replay's clock."""
        pieces: list[tuple[float, Timeline | None]] = []
        for index, stretch in enumerate(self.listed):
            length = min(self.length_of(index) - _JUST_BEFORE_S, until - stretch.t)
            if length >= 0:
                pieces.append((stretch.t, _piece(sources.get(stretch.source), start=stretch.at, length=length)))
        return _joined(pieces)


def _piece(source: Source | None, *, start: float, length: float) -> Timeline | None:
    if source is None:
        return None
    _, last = source.span_within(source.whole.duration)
    if start > last:
        return None
    return crop(source.whole, start, round(min(start + length, last), 6))


def shifted(series: Series, seconds: float) -> Series:
    return replace(series, t=(series.t + seconds).round(6)) if seconds else series


def _joined(pieces: list[tuple[float, Timeline | None]]) -> Timeline:
    """Each piece from its time on. Where one is None, there are no values."""
    known = [(t, piece) for t, piece in pieces if piece]
    ticks_ms = {name: tick for _, piece in known for name, tick in piece.ticks_ms.items()}
    names = dict.fromkeys(name for _, piece in known for name in piece.channels)
    return Timeline(
        {name: _joined_channel(name, pieces) for name in names},
        duration=max((round(t + piece.duration, 6) for t, piece in known), default=0),
        ticks_ms=ticks_ms,
        notes=[Note(round(t + note.t, 6), note.text) for t, piece in known for note in piece.notes],
        recorded=all(piece.recorded for _, piece in known),
        keyframed=frozenset(name for _, piece in known for name in piece.keyframed),
    )


def _joined_channel(name: str, pieces: list[tuple[float, Timeline | None]]) -> Series:
    absent = Series.gliding(name, np.zeros(1), np.full((1, len(channel_fields(name))), np.nan))
    parts = [shifted(piece.channels.get(name, absent) if piece else absent, t) for t, piece in pieces]
    return Series(
        name,
        t=np.concatenate([part.t for part in parts]),
        values=np.concatenate([part.values for part in parts]),
        # It steps from each piece to the next.
        held=np.concatenate([np.append(part.held[:-1], True) for part in parts]),
    )
