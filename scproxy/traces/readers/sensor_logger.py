"""The exports of the app Sensor Logger: a CSV file for each sensor, or one JSON document."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import PurePath
from typing import NamedTuple

from scproxy.errors import InputError
from scproxy.protocol.fields import LOCATION
from scproxy.traces.cell_numbers import numbers
from scproxy.traces.tables.column_values import negated
from scproxy.traces.tables.from_csv import read_rows
from scproxy.traces.tables.table import Table
from scproxy.traces.tables.table_reader import TableReader
from scproxy.traces.tables.vocabulary import fold
from scproxy.traces.trace import ACCELEROMETER, GRAVITY, LINEAR, Trace
from scproxy.traces.trace_file import Folder, TraceFile

# A part of an export: a list in its JSON, or a file that is not yet read.
_Part = Table | Callable[[], TraceFile]


class _TableUse(NamedTuple):
    # What its bare x, y and z hold.
    bare_sensor: str | None = None
    # The channels that make it needless, if the trace has any of them already.
    needless_with: tuple[str, ...] = ()


# The preferred come first. This app's "Accelerometer" has no gravity.
_OF_THE_PHONE = {
    "totalacceleration": _TableUse(ACCELEROMETER, needless_with=(ACCELEROMETER, LINEAR)),
    "accelerometer": _TableUse(LINEAR, needless_with=(ACCELEROMETER, LINEAR)),
    "gravity": _TableUse(GRAVITY, needless_with=(ACCELEROMETER, GRAVITY)),
    "gyroscope": _TableUse("gyroscope", needless_with=("gyroscope",)),
    "magnetometer": _TableUse("magnetometer", needless_with=("magnetometer",)),
    "barometer": _TableUse(needless_with=("barometer",)),
    "location": _TableUse(needless_with=(LOCATION,)),
    "annotation": _TableUse(),
}
# A watch stands in for what the phone did not record.
_OF_A_WATCH = {
    **{f"watch{stem}": use for stem, use in _OF_THE_PHONE.items()},
    "wristmotion": _TableUse(needless_with=(ACCELEROMETER, LINEAR, GRAVITY, "gyroscope")),
}
_TABLES = _OF_THE_PHONE | _OF_A_WATCH
_APPLE_PLATFORMS = ("ios", "ipados", "watchos")
_HEADER_WITHIN_CHARACTERS = 500
_METADATA_WITHIN_ROWS = 20


def recognises_table(table: Table) -> bool:
    return _stem(table.name) in _TABLES and "seconds_elapsed" in table.headers


def recognises_folder(folder: Folder) -> bool:
    if "metadata" in map(_stem, folder):
        return True
    heads = (open_file().head for name, open_file in folder.items() if _stem(name) in _TABLES)
    return any("secondselapsed" in fold(head[:_HEADER_WITHIN_CHARACTERS]) for head in heads)


def read(export: Mapping[str, _Part], trace: Trace) -> None:
    metadata = next((_metadata(part) for name, part in export.items() if _stem(name) == "metadata"), {})
    reader = TableReader(trace, several=len(export) > 1)
    _add_tables(reader, export, trace)

    trace.begins = 0
    trace.signs_known = "platform" in metadata
    started_ms = numbers([metadata.get("recordingepochtime", "")]).values[0]
    if started_ms > 0:
        trace.epoch = float(started_ms) / 1000
    # Only Android has a total acceleration. Without that or the metadata, the platform is not known.
    if not trace.signs_known and ACCELEROMETER not in trace.channels and GRAVITY in trace.channels:
        unsigned = trace.channels.pop(LINEAR, ())
        trace.leave_out(len(unsigned), "acceleration reading(s) of unknown sign (export Metadata.csv too)")
    reader.finish()

    apple_signs = metadata.get("platform") in _APPLE_PLATFORMS and metadata.get("standardisation") != "true"
    if apple_signs and ACCELEROMETER in trace.channels:
        rows = trace.channels[ACCELEROMETER]
        rows.values = negated(rows.values)


def _add_tables(reader: TableReader, export: Mapping[str, _Part], trace: Trace) -> None:
    names = _names_by_stem(export)
    wanted = [stem for stem in _TABLES if stem in names] if len(names) > 1 else list(names)
    reader.unused += [name for stem, name in names.items() if stem not in wanted]
    for stem in wanted:
        use = _TABLES.get(stem, _TableUse())
        part = export[names[stem]]
        if any(channel in trace.channels for channel in use.needless_with):
            if stem in _OF_A_WATCH:
                reader.unused.append(names[stem])
        elif isinstance(part, Table):
            reader.add(replace(part, bare_sensor=use.bare_sensor))
        else:
            reader.add_file(part(), use.bare_sensor)


def _names_by_stem(export: Mapping[str, _Part]) -> dict[str, str]:
    names: dict[str, str] = {}
    for name in export:
        stem = _stem(name)
        if stem in names:
            raise InputError(f"it holds several exports ({names[stem]}, {name}); name the one you want")
        if stem != "metadata":
            names[stem] = name
    return names


def _stem(name: str) -> str:
    return fold(PurePath(name).stem)


def _metadata(part: _Part) -> dict[str, str]:
    """Its one row, with folded keys and values in lower case."""
    if isinstance(part, Table):
        return {fold(header): part.first_cell(position).lower() for position, header in enumerate(part.headers)}
    lines = part().head.splitlines()
    for separator in ",;\t":
        rows = islice(read_rows(lines, separator), _METADATA_WITHIN_ROWS)
        for header, values in pairwise(rows):
            if "platform" in map(fold, header):
                return {fold(name): value.strip().lower() for name, value in zip(header, values, strict=False)}
    return {}
