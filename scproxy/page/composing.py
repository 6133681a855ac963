"""Lays one or two sources over each other, for a report or the page of `record`."""

from msgspec.structs import replace

from scproxy.page.as_played import as_played
from scproxy.page.content import Content, DrawnLayer, ListedEvent, Log, Summary
from scproxy.page.gathering import Gathered, gather
from scproxy.page.layers import compared, samples_of, sent_layer, shown_channels, shown_track, untouched_sensors
from scproxy.page.placing import OUTSIDE, LayerTrack, placed, with_place
from scproxy.page.wording import joined
from scproxy.sources.source import Source


def report_content(sources: list[Source]) -> Content:
    runs = [gather(source) for source in sources]
    if len(runs) == 2:
        first, second = runs
        runs = [as_played(first, replay=second), as_played(second, replay=first)]
    return compose(runs)


def compose(runs: list[Gathered], *, is_growing: bool = False) -> Content:
    composition = _Composition(runs, is_growing=is_growing)
    for run in runs:
        composition.add(run)
    replay = next((run for run in runs if run.stretches), runs[0])
    end = max(run.end for run in runs)
    return Content(
        title=" and ".join(run.name for run in runs),
        start=min(run.start for run in runs),
        end=end,
        reached=end,
        layers=tuple(composition.layers),
        events=in_order(composition.events),
        logs=tuple(composition.logs),
        summaries=[*(run.summary for run in runs), *composition.comparisons],
        notices=[notice for run in runs for notice in run.notices],
        targets=[run.target for run in runs if run.target],
        is_replay=bool(replay.stretches),
        stretches=replay.stretches.listed,
        ending=replay.ending,
    )


def in_order(events: list[ListedEvent]) -> list[ListedEvent]:
    """Of those that share a time, each comes after the seek that led to it."""

    def position(event: ListedEvent) -> tuple[float, int, bool]:
        stretch = event.moment.stretch if event.moment else 0
        return event.t, stretch, event.kind != "seek"

    return sorted(events, key=position)


def likeness(event: ListedEvent) -> tuple[str, float]:
    """Equal for the same event in two versions of a run. A scenario has its early notes at 0 s."""
    return event.title, round(max(event.t, 0), 2)


def labelled(event: ListedEvent, label: str) -> ListedEvent:
    """With the name of the layer that it belongs to. What lasts a while gets a lane for each layer."""
    lane = joined(event.lane, label) if event.end > event.t else event.lane
    return replace(event, lane=lane, aside=joined(label, event.aside))


class _Composition:
    def __init__(self, runs: list[Gathered], *, is_growing: bool) -> None:
        self._runs = runs
        self._is_growing = is_growing
        self.layers: list[DrawnLayer] = []
        self.events: list[ListedEvent] = []
        self.logs: list[Log] = []
        self.comparisons: list[Summary] = []

    def add(self, run: Gathered) -> None:
        """Adds a layer for what was sent, and after it one for the original, if there is one."""
        first = self._runs[0]
        name = self._name_of(run)
        label = "as sent" if run.original and len(self._runs) == 1 else name
        index = len(self.layers)
        self.layers.append(sent_layer(run, label, end=None if self._is_growing else run.end))
        if run.log:
            original_layer = index + 1 if run.original else None
            self.logs.append(replace(run.log, label=label, layer=index, original_layer=original_layer))

        events = run.events
        if run is not first:
            notes = {likeness(event) for event in self.events if event.kind == "note"}
            events = [labelled(event, label) for event in events if likeness(event) not in notes]
            events += self._compare(index, run.source, to_layer=0, to=first.source)
        if run.original:
            events = events + self._add_original(run, "original" if run is first else f"original of {name}")
        self.events += _placed(events, run, layer=index)

    def _name_of(self, run: Gathered) -> str:
        if all(other.name != run.name for other in self._runs if other is not run):
            return run.name
        return f"{run.name} ({1 if run is self._runs[0] else 2})"

    def _add_original(self, run: Gathered, label: str) -> list[ListedEvent]:
        untouched = untouched_sensors(run)
        touched = {name: series for name, series in shown_channels(run.original).items() if name not in untouched}
        sent = len(self.layers) - 1
        channels = {name: samples_of(series) for name, series in touched.items()}
        self.layers.append(DrawnLayer(label, channels, end=self.layers[sent].end))
        return self._compare(sent + 1, run.original, to_layer=sent, to=run.source, without=untouched)

    def _compare(
        self, index: int, source: Source | None, *, to_layer: int, to: Source | None, without: set[str] | None = None
    ) -> list[ListedEvent]:
        """Gives a layer its distance from an earlier one, and returns where they differ most."""
        if source is None or to is None:
            return []
        layer = self.layers[index]
        comparison = compared(
            to, source, between=f"{self.layers[to_layer].label} against {layer.label}", without=without
        )
        self.layers[index] = replace(layer, distance=comparison.distance(from_layer=to_layer, end=layer.end))
        self.comparisons.append(comparison.summary)
        return comparison.events


def _placed(events: list[ListedEvent], run: Gathered, *, layer: int) -> list[ListedEvent]:
    """Each with its layer, its time in a replay's source, and its place."""
    stretches = run.stretches
    events = [replace(event, layer=layer, moment=event.moment or stretches.moment_of(event.t)) for event in events]
    own = LayerTrack(layer, shown_track(run.sent))
    original = LayerTrack(layer + 1, shown_track(run.original))
    on_track = placed(events, [event.t for event in events], own, truth=original)

    result = []
    for event, event_on_track in zip(events, on_track, strict=True):
        if not run.part.has(event.t):
            result.append(replace(event, place_remark=OUTSIDE))
        elif event.moment and stretches.is_left_at_once(event.t, event.moment):
            # That fix is as the file has it, so it was not moved.
            fix = None if run.part.is_moved else stretches.last_fixes[event.moment.stretch]
            result.append(with_place(event, fix, layer))
        else:
            result.append(event_on_track)
    return result
