"""CSV: a row for each moment, with empty cells for the channels that have no sample then."""

import codecs
import csv
from collections import defaultdict
from typing import IO

import numpy as np

from scproxy import progress
from scproxy.protocol.fields import LOCATION, LOCATION_FIELDS, SENSORS
from scproxy.text import printable
from scproxy.timeline.samples import Floats, Series, Timeline
from scproxy.traces.export.cells import chunks, decimals, stamps
from scproxy.traces.export.marks import gap_marks, needs_start_mark
from scproxy.traces.tables.contents import END_MARK, FORMULA_STARTS, START_MARK
from scproxy.traces.tables.vocabulary import AXES

_UNIT_SUFFIXES = {"accelerometer": "mps2", "gyroscope": "radps", "magnetometer": "ut", "barometer": "hpa"}


def write(timeline: Timeline, file: IO[bytes]) -> None:
    marks = _marks_by_time(timeline)
    notes = defaultdict(list)
    for note in timeline.notes:
        notes[note.t].append(printable(note.text))
    sample_times = [series.t for series in timeline.channels.values()]
    times = np.unique(np.concatenate([[*marks, *notes], *sample_times]))

    writer = csv.writer(codecs.getwriter("utf-8")(file), lineterminator="\n")
    for rows in chunks(0, len(times)):
        progress.report("writing", rows.start, len(times))
        t = times[rows]
        columns = {"time_s": decimals(t)}
        if timeline.started is not None:
            columns["utc"] = stamps(timeline.started, t)
        for series in timeline.channels.values():
            columns |= _channel_columns(series, t)
        columns["gap_after"] = [" ".join(marks.get(moment, ())) for moment in t.tolist()]
        columns["note"] = [_kept_as_text("; ".join(notes.get(moment, ()))) for moment in t.tolist()]
        if rows.start == 0:
            writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))


def _marks_by_time(timeline: Timeline) -> dict[float, list[str]]:
    marks = defaultdict(list)
    for channel, series in timeline.channels.items():
        for t, mark in zip(series.t.tolist(), gap_marks(series), strict=True):
            if mark:
                marks[t].append(f"{mark}:{channel}")
    if needs_start_mark(timeline.channels.values()):
        marks[0].append(START_MARK)
    if all(series.t[-1] < timeline.duration for series in timeline.channels.values()):
        marks[timeline.duration].append(END_MARK)
    return marks


def _channel_columns(series: Series, t: Floats) -> dict[str, list[str]]:
    """The cells of one channel at these times, by their header."""
    samples = slice(np.searchsorted(series.t, t[0]), np.searchsorted(series.t, t[-1], side="right"))
    values = series.values[samples]
    if series.channel == LOCATION:
        has_fix = ~np.isnan(values[:, 0])
        values = np.column_stack([values, has_fix])
    rows = np.searchsorted(t, series.t[samples])
    columns = {}
    for header, numbers in zip(_headers(series.channel), values.T, strict=True):
        cells = np.full(len(t), "", object)
        cells[rows] = decimals(numbers)
        columns[header] = cells.tolist()
    return columns


def _headers(channel: str) -> list[str]:
    if channel == LOCATION:
        return [*LOCATION_FIELDS, "fix"]
    unit = _UNIT_SUFFIXES[channel]
    if SENSORS[channel].axes == 1:
        return [f"{channel}_{unit}"]
    return [f"{channel}_{axis}_{unit}" for axis in AXES]


def _kept_as_text(note: str) -> str:
    """Keep a spreadsheet from running a note as a formula."""
    note = note.strip()
    return "'" + note if note.startswith(FORMULA_STARTS) else note
