"""Several sources end to end. Each part still plays as it does alone, so a recording stays command for command."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from scproxy.errors import InputError
from scproxy.protocol.fields import CHANNELS, LOCATION
from scproxy.protocol.stream import Command
from scproxy.sources.omissions import Omission
from scproxy.sources.source import EVERY_CHANNEL, Channels, Source, TimedEntry
from scproxy.sources.without_places import WithoutPlaces
from scproxy.text import shorten
from scproxy.timeline.cropping import crop
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.moving import moved
from scproxy.timeline.options import ReadOptions
from scproxy.timeline.samples import LAT, LNG, MAX_DURATION_S, STEP_S, Note, Series, Timeline
from scproxy.timeline.silences import clipped
from scproxy.timeline.time_map import Span

# A step needs a held value before it, so a part comes to rest this long before the next one begins.
_SEAM_S = 2 * STEP_S


class JoinedSource(Source):
    is_rearranged = True

    def __init__(self, parts: Sequence[Source], options: ReadOptions) -> None:
        """Each part is taken from its own start to its own end. `options` pick a part of the whole, or move it."""
        if options.move_to:
            parts = _moved_together(parts, options.move_to)
        self._parts = parts
        timeline, self._offsets = joined([part.timeline for part in parts])
        kinds = {part.kind for part in parts}
        super().__init__(
            timeline,
            name=" + ".join(part.name for part in parts),
            kind=parts[0].kind if len(kinds) == 1 else "trace",
            format="joined",
            paths=[path for part in parts for path in part.paths],
            options=replace(options, move_to=None),
        )
        self.has_commands = any(part.has_commands for part in parts)
        self._label = " + ".join(map(str, parts))
        self.notices = [notice for part in parts for notice in part.notices]

    @property
    def hides_places(self) -> bool:
        return super().hides_places or any(part.hides_places for part in self._parts)

    @property
    def omissions(self) -> dict[Omission, int]:
        total: Counter[Omission] = Counter()
        for part in self._parts:
            total += Counter(part.omissions)
        return dict(total)

    @property
    def filled(self) -> Timeline:
        timeline, _ = joined([part.filled for part in self._parts])
        return crop(timeline, *self.span)

    @property
    def silences(self) -> list[Span]:
        start, end = self.span
        found = []
        for part, offset in zip(self._parts, self._offsets, strict=True):
            shift = offset - part.span[0]
            found += [Span(each.start + shift, each.end + shift) for each in part.silences]
        return clipped(found, start, end)

    @property
    def unanswered(self) -> list[float]:
        times = []
        for part, offset in zip(self._parts, self._offsets, strict=True):
            first, last = part.span
            times += [t - first + offset for t in part.unanswered if first <= t <= last]
        return times

    def read_app_log(self) -> list[TimedEntry]:
        entries = []
        for part, offset in zip(self._parts, self._offsets, strict=True):
            shift = offset - part.span[0]
            entries += [TimedEntry(round(t + shift, 6), entry) for t, entry in part.app_log]
        return entries

    def jumps_after(self, start: float) -> list[float]:
        jumps = set(super().jumps_after(start))
        for part, offset in zip(self._parts, self._offsets, strict=True):
            first, last = part.span
            shift = offset - first
            own_start = max(first, round(start - shift, 6))
            jumps.update(round(t + shift, 6) for t in part.jumps_after(own_start) if t <= last)
        return sorted(jumps)

    def natural(self, speed: float) -> Timeline:
        timeline, _ = joined([crop(part.natural(speed), *part.span) for part in self._parts])
        return timeline

    def commands(self, start: float, end: float, channels: Channels = EVERY_CHANNEL) -> Iterator[Command]:
        if self.options.changes_values:
            yield from super().commands(start, end, channels)
            return
        # What the parts that end before `start` leave behind.
        state: dict[str | None, bytes] = {}
        for part, offset in zip(self._parts, self._offsets, strict=True):
            if offset > end:
                break
            first, last = part.span
            shift = offset - first
            if last + shift < start:
                for command in part.commands(last, last, channels):
                    if command.channel:
                        state[command.channel] = command.line
                continue

            for channel, line in state.items():
                if channel not in part.outline.channels:
                    yield Command(start, channel, line, restated=True)
            state.clear()
            own_start = max(first, round(start - shift, 6))
            own_end = min(last, round(end - shift, 6))
            for command in part.commands(own_start, own_end, channels):
                # A run from the start sends the opening state of a later part too.
                restated = command.restated and offset <= start
                yield Command(round(command.t + shift, 6), command.channel, command.line, restated=restated)


def _moved_together(parts: Sequence[Source], place: tuple[float, float]) -> list[Source]:
    """Each part goes where moving the whole would put it, so that its derived sensors are those of the new place."""
    whole, offsets = joined([part.timeline for part in parts])
    moved_track = moved(whole, *place).channels[LOCATION]
    moved_parts: list[Source] = []
    for part, offset in zip(parts, offsets, strict=True):
        track = part.timeline.track
        if track is None or track.lost.all():
            moved_parts.append(WithoutPlaces(part))
            continue
        if part.span[0] > 0:
            raise InputError(f"only a part of {part} is joined, so load it with its own move_to")
        first_fix_at = np.round(track.t[~track.lost][:1] + offset, 6)
        [fix] = values_at(moved_track, first_fix_at).tolist()
        moved_parts.append(part.with_options(replace(part.options, move_to=(fix[LAT], fix[LNG]))))
    return moved_parts


def joined(timelines: Sequence[Timeline]) -> tuple[Timeline, list[float]]:
    """The timelines end to end, with a step between them, and the time at which each begins.

    A channel that a later part lacks keeps its last value, as it does on the agent. Each channel gets
    its quickest tick.
    """
    parts = [*map(_at_rest_by_its_end, timelines[:-1]), timelines[-1]]
    *offsets, duration = np.cumsum([0, *(part.duration for part in parts)]).round(6).tolist()
    if duration > MAX_DURATION_S:
        problem = f"together they last {duration:,.0f} s, past the limit of {MAX_DURATION_S:,} s"
        raise InputError(f"these sources cannot be joined: {problem}")

    placed = list(zip(parts, offsets, strict=True))
    channels = {}
    ticks_ms = {}
    for channel in CHANNELS:
        having = [(part, offset) for part, offset in placed if channel in part.channels]
        if having:
            channels[channel] = _joined_series(channel, having)
            ticks_ms[channel] = min(part.ticks_ms[channel] for part, _ in having)

    notes = []
    jumps = offsets[1:]
    for part, offset in placed:
        notes += [Note(round(offset + note.t, 6), note.text) for note in part.notes]
        jumps += [round(offset + t, 6) for t in part.jumps]
    descriptions = dict.fromkeys(part.description for part in parts if part.description)
    tags = dict.fromkeys(tag for part in parts for tag in part.tags)
    timeline = replace(
        parts[0],
        channels=channels,
        duration=duration,
        ticks_ms=ticks_ms,
        notes=notes,
        name=" + ".join(part.name for part in parts if part.name),
        description=" Then: ".join(descriptions),
        tags=list(tags),
        recorded=all(part.recorded for part in parts),
        keyframed=frozenset().union(*(part.keyframed for part in parts)),
        jumps=sorted(jumps),
        expect=_joined_expect([part.expect for part in parts if part.expect is not None]),
    )
    return timeline, offsets


def _at_rest_by_its_end(part: Timeline) -> Timeline:
    """What happens in its last moments happens a little sooner, so that the next part does not hide it."""
    if part.duration < 2 * _SEAM_S:  # A single fix would never be played, so it gets a tick.
        longest_tick = max(part.ticks_ms.values(), default=0) / 1000
        return replace(part, duration=max(longest_tick, 3 * _SEAM_S))

    def sooner(t: Any) -> Any:
        """Squeezes the last two seams' worth of time into one."""
        squeezed = part.duration - _SEAM_S - (part.duration - t) / 2
        return np.round(np.minimum(t, squeezed), 6)

    channels = {channel: replace(series, t=sooner(series.t)) for channel, series in part.channels.items()}
    notes = [Note(float(sooner(note.t)), note.text) for note in part.notes]
    return replace(part, channels=channels, notes=notes)


def _joined_series(channel: str, placed: list[tuple[Timeline, float]]) -> Series:
    times = []
    values = []
    held = []
    for part, offset in placed:
        series = part.channels[channel]
        times.append(np.round(series.t + offset, 6))
        values.append(series.values)
        held.append(np.append(series.held[:-1], True))  # Its last value holds until the next part.
    return Series(channel, np.concatenate(times), np.concatenate(values), np.concatenate(held))


def _joined_expect(expects: list[Any]) -> Any:
    """All that the parts expect. We do not know what the keys mean, so they must not disagree."""
    if not expects:
        return None
    if all(expect == expects[0] for expect in expects):
        return expects[0]
    merged: dict[str, Any] = {}
    for expect in expects:
        if not isinstance(expect, dict):
            raise _disagreement("expect")
        for key, value in expect.items():
            if merged.setdefault(key, value) != value:
                raise _disagreement(f"expect.{shorten(str(key))}")
    return merged


def _disagreement(key: str) -> InputError:
    return InputError(
        f"these sources cannot be joined: they give {key} different values, and a scenario has one; "
        "make them agree, or remove it from one"
    )
