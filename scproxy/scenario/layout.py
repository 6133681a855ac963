"""Writes keyframes as a scenario file, each on a line of its own for easy editing.

A keyframe omits a field only when it is constant from the keyframe before to the one after, so the
file means the same to an engine that inherits and to one that interpolates each field on its own.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import orjson

from scproxy.protocol.fields import DEFAULT_ACCURACY_M, LOCATION, LOCATION_FIELDS, REQUIRED_IN_FIX
from scproxy.scenario.model import VERSION
from scproxy.timeline.samples import LAT, LNG, SATELLITES, Bools, Floats, Timeline, same, update_intervals

SCHEMA_URL = "https://sensorchaos.com/schema/scenario/1.0"
_LOSS = dict.fromkeys(REQUIRED_IN_FIX) | {"satellites": 0}
_CHUNK_ROWS = 4096
# In a keyframe's template, where a number goes.
_BLANK = "%b"

# For each channel, a flag for each keyframe and field: whether the file names it.
_Named = dict[str, Bools]


class Keyframes(NamedTuple):
    """The state of each channel at each time. Rows are NaN before a channel begins."""

    t: Floats
    tables: dict[str, Floats]
    # Whether they are a scenario's own. Then its baseline stays, and its two ends do not repeat all that is known.
    kept: bool = False
    # Whether the first row is only the baseline, which holds until the next.
    opens_with_baseline: bool = False

    @property
    def written(self) -> int:
        return len(self.t) - self.first_written

    @property
    def first_written(self) -> int:
        return 1 if self.opens_with_baseline else 0


def scenario_lines(timeline: Timeline, keyframes: Keyframes) -> Iterator[bytes]:
    named = {channel: _must_name(timeline, keyframes, channel) for channel in keyframes.tables}
    baseline = {}
    if keyframes.t[0] == 0:
        baseline = _state(keyframes, named, row=0)
        if keyframes.kept:
            _drop_repeats_of_baseline(keyframes, named)
    if keyframes.kept and timeline.baseline and LOCATION in named and not keyframes.opens_with_baseline:
        _keep_own_coordinates(baseline, timeline.baseline, named[LOCATION])
    baseline["update_intervals_ms"] = update_intervals(timeline)

    yield b"{\n"
    for key, value in _head(timeline).items():
        yield b'  "%b": %b,\n' % (key.encode(), value)
    yield b'  "baseline": {\n'
    yield b",\n".join(b'    "%b": %b' % (key.encode(), _dump(value)) for key, value in baseline.items())
    yield b'\n  },\n  "timeline": [\n'
    yield from _keyframe_lines(keyframes, named, _notes_by_row(timeline, keyframes.t))
    yield b"  ]\n}\n"


def _head(timeline: Timeline) -> dict[str, bytes]:
    head = {
        "$schema": _dump_text(SCHEMA_URL),
        "name": _dump_text(timeline.name),
        "description": _dump_text(timeline.description),
        "version": _dump_text(VERSION),
        "duration_s": _dump(timeline.duration),
        "tags": _dump_text(timeline.tags),
    }
    if timeline.expect is not None:
        head["expect"] = json.dumps(timeline.expect, default=str).encode()
    return head


def _dump_text(value: str | list[str]) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def _dump(value: Any) -> bytes:
    """Spaced JSON with `5` for `5.0`. Only for values without free text; NaN becomes null."""
    text = orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).removesuffix(b".0")
    for after_number in (b",", b"}", b"]"):
        text = text.replace(b".0" + after_number, after_number)
    return text.replace(b",", b", ").replace(b":", b": ")


def _notes_by_row(timeline: Timeline, t: Floats) -> dict[int, list[str]]:
    """Notes at one time share a keyframe, unless that time has several."""
    notes: dict[int, list[str]] = defaultdict(list)
    for note in reversed(timeline.notes):
        row = int(np.searchsorted(t, note.t, "right")) - 1
        while row in notes and row and t[row - 1] == t[row]:
            row -= 1
        notes[row].insert(0, note.text)
    return notes


def _must_name(timeline: Timeline, keyframes: Keyframes, channel: str) -> Bools:
    """For each keyframe, the channel's fields that it has to name."""
    whole = keyframes.tables[channel]
    begins = int(np.searchsorted(keyframes.t, timeline.channels[channel].t[0]))
    table = whole[begins:]
    changes = ~same(table[:-1], table[1:])
    at_first = np.ones_like(table[:1], bool)
    at_last = np.full(table[:1].shape, not keyframes.kept)
    named: Bools = np.vstack([at_first, changes]) | np.vstack([changes, at_last])
    if channel == LOCATION:
        lost = np.isnan(table[:, LAT])
        recovers = np.append(False, lost[:-1]) & ~lost
        # A recovery spells out everything, so nothing is inherited across a loss.
        named[recovers] = True
        ever_present = ~np.isnan(table).all(axis=0)
        required = np.array([field.required for field in LOCATION_FIELDS.values()])
        named &= ever_present | required
        named[recovers, SATELLITES] = True  # Or the loss's 0 could outlast it.
    before_it_begins = np.zeros_like(whole[:begins], bool)
    return np.vstack([before_it_begins, _whole_values(named, channel)])


def _whole_values(named: Bools, channel: str) -> Bools:
    """A position is named with both its coordinates, and a sensor with all its axes."""
    together = slice(LAT, LNG + 1) if channel == LOCATION else slice(None)
    named[:, together] = named[:, together].any(axis=1, keepdims=True)
    return named


def _drop_repeats_of_baseline(keyframes: Keyframes, named: _Named) -> None:
    """What never changes is named in the baseline alone."""
    for channel, table in keyframes.tables.items():
        changing = np.array([~same(table[0], table).all(axis=0)])
        named[channel][:1] &= _whole_values(changing, channel)


def _keep_own_coordinates(baseline: dict[str, Any], coordinates: tuple[float, float], named: Bools) -> None:
    """A baseline may stand elsewhere than the keyframe at 0 s, and assertions measure from it."""
    start = baseline.get(LOCATION, _LOSS)
    if (start["lat"], start["lng"]) != coordinates:
        named[0, [LAT, LNG]] = True
        others = {"accuracy_m": DEFAULT_ACCURACY_M} if start is _LOSS else start
        baseline[LOCATION] = dict.fromkeys(REQUIRED_IN_FIX) | others | {"lat": coordinates[0], "lng": coordinates[1]}


def _state(keyframes: Keyframes, named: _Named, row: int, *, blank: bool = False) -> dict[str, Any]:
    """What a keyframe names, with its numbers, or with a `blank` in the place of each."""
    state: dict[str, Any] = {}
    for channel, table in keyframes.tables.items():
        if not named[channel][row].any():
            continue
        values = [_BLANK] * table.shape[1] if blank else table[row].tolist()
        if channel != LOCATION:
            state[channel] = values
        elif np.isnan(table[row, LAT]):
            state[channel] = _LOSS
        else:
            fields = zip(LOCATION_FIELDS, values, strict=True)
            state[channel] = dict(compress(fields, named[channel][row]))
    return state


def _keyframe_lines(keyframes: Keyframes, named: _Named, notes: dict[int, list[str]]) -> Iterator[bytes]:
    """Keyframes that name the same fields share a template, which is filled with many numbers at once."""
    lost = np.zeros(len(keyframes.t), bool)
    has_number = dict(named)
    if LOCATION in named:
        lost = np.isnan(keyframes.tables[LOCATION][:, LAT])
        has_number[LOCATION] = named[LOCATION] & ~lost[:, None]
    templates = _templates(keyframes, named, lost)
    for row, texts in notes.items():
        note = orjson.dumps("; ".join(texts)).replace(b"%", b"%%")
        templates[row] = b'%b, "note": %b}' % (templates[row][:-1], note)

    for first in range(keyframes.first_written, len(keyframes.t), _CHUNK_ROWS):
        chunk = slice(first, first + _CHUNK_ROWS)
        values = np.column_stack([keyframes.t[chunk], *(table[chunk] for table in keyframes.tables.values())])
        wanted = np.column_stack([np.ones(len(values), bool), *(each[chunk] for each in has_number.values())])
        numbers = _dump(values[wanted])[1:-1].split(b", ")
        ending = b",\n" if chunk.stop < len(keyframes.t) else b"\n"
        yield b",\n".join(templates[chunk]) % tuple(numbers) + ending


def _templates(keyframes: Keyframes, named: _Named, lost: Bools) -> list[bytes]:
    """Each keyframe's line, with blanks for its numbers."""
    flags = np.column_stack([lost, *named.values()])
    as_bits = flags @ (1 << np.arange(flags.shape[1]))
    _, example_rows, shape_of_row = np.unique(as_bits, return_index=True, return_inverse=True)
    shapes = []
    for row in example_rows:
        line = _dump({"at_s": _BLANK, **_state(keyframes, named, row, blank=True)})
        shapes.append(b"    " + line.replace(_dump(_BLANK), _BLANK.encode()))
    return [shapes[shape] for shape in shape_of_row.tolist()]
