"""Checks a scenario, and reads it as a timeline."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from scproxy import progress
from scproxy.errors import InputError, InvalidDocumentError
from scproxy.files.documents import UnparsedList, is_plan, parse_json, parse_piece
from scproxy.protocol.fields import LOCATION
from scproxy.scenario.keyframe_table import KeyframeTable
from scproxy.scenario.model import MOST_PROBLEMS, VERSION, ShapeCheck
from scproxy.text import moment, unicode_text
from scproxy.timeline.samples import DEFAULT_TICKS_MS, LAT, LNG, WITHIN_STEP_S, Bools, Note, Series, Timeline, tick_key
from scproxy.timeline.ticks import check_tick_count

MAX_NOTES = 1_000_000
MAX_NOTE_CHARACTERS = 50_000_000
_BATCH_KEYFRAMES = 4096
_VENDOR_REQUIRES = ("name", "description", "version", "timeline")


def parse_scenario(data: bytes, name: str) -> tuple[Timeline, list[str]]:
    """The timeline and any warnings, from the bytes of a file."""
    document = parse_json(data, name)
    del data  # The file may be large, and the document has all that is needed of it.
    return read_scenario(document, name)


def read_scenario(document: Any, name: str, *, advise: bool = False) -> tuple[Timeline, list[str]]:
    """The timeline and any warnings. `advise` adds warnings about what plays, but may not be what was meant."""
    if is_plan(document):
        raise InputError(f"{name} is a fault plan, not a source; pass it with --faults")
    scenario, table, warnings = _read_keyframes(document, name)
    table.check_times(scenario["duration_s"])
    channels = table.channels()
    if table.errors:
        raise InvalidDocumentError(name, table.errors)
    if not channels:
        problem = "baseline: nothing to replay, as neither it nor a keyframe has a location or sensor"
        raise InvalidDocumentError(name, [problem])

    timeline = _timeline(scenario, channels, table.notes)
    try:
        check_tick_count(timeline, 0, timeline.duration)
    except InputError as error:
        raise InvalidDocumentError(name, [f"duration_s: {error}"]) from None
    warnings += table.warnings
    if advise:
        warnings += _vendor_objections(document)
        if timeline.track:
            warnings += _unmeant_stops(timeline.track, table.names_position)
    return timeline, warnings


def _timeline(scenario: Any, channels: dict[str, Series], notes: list[Note]) -> Timeline:
    baseline = scenario["baseline"]
    ticks_ms = DEFAULT_TICKS_MS | baseline.get("update_intervals_ms", {})
    location = baseline.get(LOCATION) or {}
    lat, lng = location.get("lat"), location.get("lng")
    return Timeline(
        channels,
        duration=round(scenario["duration_s"], 6),
        ticks_ms={channel: ticks_ms[tick_key(channel)] for channel in channels},
        notes=notes,
        name=unicode_text(scenario.get("name", "")),
        description=unicode_text(scenario.get("description", "")),
        tags=[unicode_text(tag) for tag in scenario.get("tags", ())],
        baseline=None if lat is None or lng is None else (lat, lng),
        expect=scenario.get("expect"),
        keyframed=frozenset(channels),
    )


def _vendor_objections(document: Any) -> list[str]:
    missing = [key for key in _VENDOR_REQUIRES if key not in document]
    warnings = [f"{key}: is missing, and the SensorChaos CLI requires it" for key in missing]
    if document.get("version", VERSION) != VERSION:
        warnings.append(f'version: the SensorChaos CLI requires the text "{VERSION}"')
    return warnings


def _read_keyframes(document: Any, name: str) -> tuple[Any, KeyframeTable, list[str]]:
    """The scenario without its timeline, the keyframes as given, and warnings. Raises if the shape is wrong."""
    keyframes = []
    if isinstance(document, dict) and isinstance(document.get("timeline"), list | tuple | UnparsedList):
        keyframes = document["timeline"]
        document = document | {"timeline": []}
    check = ShapeCheck()
    scenario = check.fit(document)
    table = None if check.errors else KeyframeTable(scenario["baseline"], len(keyframes))
    characters = 0
    for first, given in _batches(keyframes, name):
        batch = check.fit(given, first_keyframe=first)
        if len(check.errors) >= MOST_PROBLEMS:
            raise InvalidDocumentError(name, [*check.errors[:MOST_PROBLEMS], "the rest was not checked"])
        if table and not check.errors:
            table.add(batch)
            characters += sum(len(keyframe.get("note") or "") for keyframe in batch)
            if len(table.notes) > MAX_NOTES or characters > MAX_NOTE_CHARACTERS:
                limit = f"{MAX_NOTES:,} notes, with {MAX_NOTE_CHARACTERS:,} characters in all"
                raise InputError(f"{name} has more than the limit of {limit}")
    if not table or check.errors:
        raise InvalidDocumentError(name, check.errors)
    return scenario, table, list(check.warnings.values())


def _batches(keyframes: Any, name: str) -> Iterator[tuple[int, list[Any]]]:
    """Each with the index of its first keyframe."""
    done = 0
    while done < len(keyframes):
        if isinstance(keyframes, UnparsedList):
            progress.report("reading", done, len(keyframes))
            batch = parse_piece(keyframes.batches.pop(0), name)
        else:
            batch = keyframes[done : done + _BATCH_KEYFRAMES]
        yield done, batch
        done += len(batch)


def _unmeant_stops(track: Series, names_position: Bools) -> list[str]:
    """Keyframes without a position, on the way between two places: the track waits for them, then hurries.

    `names_position` has a row for the baseline and each keyframe, of which `track` has the last ones.
    """
    skipped = len(names_position) - len(track.t)
    anchors = names_position[skipped:].copy()
    anchors[: max(2 - skipped, 1)] = True  # Nothing moves before the first keyframe.
    named = np.flatnonzero(anchors)
    omitting = np.flatnonzero(~anchors)
    omitting = omitting[omitting < named[-1]]
    following = np.searchsorted(named, omitting)
    start = named[following - 1]
    end = named[following]

    lat, lng = track.values[:, LAT], track.values[:, LNG]
    moves = np.abs(lat[end] - lat[start]) + np.abs(lng[end] - lng[start]) > 0  # Never so beside a loss.
    waits = track.t[omitting] - track.t[start] > WITHIN_STEP_S
    glides = track.t[end] - track.t[end - 1] > WITHIN_STEP_S  # A wait before a step is surely meant.
    warnings = []
    for stop in np.flatnonzero(moves & waits & glides)[:MOST_PROBLEMS]:
        culprit = f"timeline[{omitting[stop] + skipped - 1}]"
        goal = f"timeline[{end[stop] + skipped - 1}]"
        standing = f"from {moment(track.t[start[stop]])} to {moment(track.t[omitting[stop]])}"
        warnings.append(
            f"{culprit}: has no position, so the track stands still {standing} instead of moving towards {goal}; "
            "give it the lat and lng that you mean"
        )
    return warnings
