"""Any JSON whose lists hold positions or readings. Each list is read as a table."""

from collections import Counter

from scproxy.errors import InputError
from scproxy.protocol.fields import LOCATION
from scproxy.shell_words import quoted
from scproxy.text import shorten
from scproxy.traces.cell_numbers import numbers
from scproxy.traces.phrases import listed
from scproxy.traces.readers import sensor_logger, unknown_replies
from scproxy.traces.readers.points import markers_are_the_track
from scproxy.traces.tables.from_json import find_json_tables
from scproxy.traces.tables.headers import POSITION_FIELDS, Column, chosen_fields, holds_data, holds_positions
from scproxy.traces.tables.layout import time_columns
from scproxy.traces.tables.pairs import has_geojson_name
from scproxy.traces.tables.table import NoTableError, Table
from scproxy.traces.tables.table_reader import TableReader
from scproxy.traces.tables.unread_lines import find_unread_lines
from scproxy.traces.tables.vocabulary import fold
from scproxy.traces.tables.where import TABLE
from scproxy.traces.trace import Trace
from scproxy.traces.trace_file import TraceFile

# For each table, the columns that could hold each field.
_Candidates = dict[Table, dict[str, list[Column]]]

# A list with times is a log, whatever lies beside it, if it has more rows than this, or fields that markers lack.
_MOST_MARKERS = 100
_MEASURED_FIELDS = {"accuracy_m", "speed_mps", "bearing_deg", "hdop", "satellites"}
_PACE = "--ground-speed 50km/h"
_SAVE_THE_LINE = "save it as GPX or as a GeoJSON LineString"


def read(file: TraceFile, trace: Trace) -> None:
    tables = find_json_tables(file.json, trace)
    if any(map(sensor_logger.recognises_table, tables)):
        sensor_logger.read({table.name: table for table in tables}, trace)
        return
    candidates = {table: table.meanings.candidates(trace.options.columns) for table in tables}
    usable = {table: found for table, found in candidates.items() if holds_data(found)}
    is_log = any(_has_moments(table, found) for table, found in usable.items())
    user_chooses = TABLE in trace.options.where
    is_reply = not is_log and not user_chooses and unknown_replies.is_a_reply(tables)
    if is_reply:
        usable = {table: usable[table] for table in unknown_replies.lines_among(usable)}
    unread_lines = find_unread_lines(file.json)
    if unread_lines:
        trace.notices.append(f"the line in {listed(list(unread_lines))} was not read; to play it, {_SAVE_THE_LINE}")
    if not usable:
        raise NoTableError("; ".join([_describe_lists([] if unread_lines else tables), *trace.notices]))

    timed = _timed(usable, trace)
    if not is_reply and not user_chooses:
        unread_lines.update({table.name: len(table) for table in tables if _is_unknown_line(table, usable)})
        _refuse_markers(timed or list(usable), usable, unread_lines, trace)
    chosen = _tables_to_play(timed, usable, trace)
    _check_order_of_pairs(chosen, trace, may_guess=not is_reply)
    reader = TableReader(trace, several=len(chosen) > 1)
    reader.unused += [table.name for table in tables if table not in chosen]
    for table in chosen:
        reader.add(table)
    reader.finish()
    if is_reply and LOCATION in trace.channels:
        unknown_replies.check_length(trace.channels[LOCATION].values, tables)


def _has_moments(table: Table, found: dict[str, list[Column]]) -> bool:
    return "time" in found and not unknown_replies.times_are_durations(table, found["time"][0].position)


def _is_unknown_line(table: Table, usable: _Candidates) -> bool:
    """Whether it is named as a line, and holds numbers that are not known as degrees, such as an x and a y."""
    if table in usable or table.pairs or not unknown_replies.is_named_as_a_line(table):
        return False
    return not any(numbers(table.sample(position)).unreadable.any() for position in table.positions)


def _refuse_markers(chosen: list[Table], usable: _Candidates, unread_lines: Counter[str], trace: Trace) -> None:
    """A few places never play in the place of a line, be it one without times or one that cannot be read."""
    tracks = sorted((table for table, found in usable.items() if holds_positions(found)), key=len, reverse=True)
    track = next((table for table in tracks if table in chosen), None)
    if track is None:
        return
    if track is not tracks[0] and _are_markers(track, usable[track], len(tracks[0]), trace):
        line, advice = tracks[0].name, f"pass {_options_to_play(tracks[0], trace)}"
    elif unread_lines and _are_markers(track, usable[track], unread_lines.total(), trace):
        line, advice = listed(list(unread_lines)), f"{_SAVE_THE_LINE}, since it cannot be read in this form"
    else:
        return
    raise InputError(
        f"its line seems to be in {line}, and not in {track.name}; to play the line, {advice}; "
        f"to play {track.name}, pass {_options_to_play(track, trace)}"
    )


def _are_markers(table: Table, found: dict[str, list[Column]], line_points: int, trace: Trace) -> bool:
    if not time_columns(table, trace.options.columns):
        is_a_line = table.pairs or unknown_replies.is_named_as_a_line(table)
        return len(table) < line_points or not is_a_line
    is_log = len(table) > _MOST_MARKERS or not _MEASURED_FIELDS.isdisjoint(found)
    return len(table) < line_points and not markers_are_the_track(len(table), 0 if is_log else line_points)


def _options_to_play(table: Table, trace: Trace) -> str:
    has_pace = trace.options.ground_speed or time_columns(table, trace.options.columns)
    return _choice_of(table) if has_pace else f"{_choice_of(table)} {_PACE}"


def _choice_of(table: Table) -> str:
    return f"--where {quoted(f'{TABLE}={table.name}')}"


def _tables_to_play(timed: list[Table], usable: _Candidates, trace: Trace) -> list[Table]:
    """The fullest comes first, and so is the one that an error about two tracks suggests."""
    is_one_place = [len(table) for table in usable] == [1]
    if not timed and not trace.options.ground_speed and not is_one_place:
        raise InputError(_describe_missing_times(usable))
    return sorted(timed or usable, key=lambda table: len(table) * len(usable[table]), reverse=True)


def _check_order_of_pairs(tables: list[Table], trace: Trace, *, may_guess: bool) -> None:
    """Bare pairs do not say which number is the latitude. Only a name that GeoJSON uses allows a guess."""
    if any(field in chosen_fields(trace.options.columns) for field in POSITION_FIELDS):
        return
    for table in tables:
        pairs = table.pairs
        is_wanted = fold(trace.options.where.get(TABLE, table.name)) == fold(table.name)
        if pairs is None or pairs.is_certain or not is_wanted:
            continue
        first, second = sorted([pairs.lat, pairs.lng])
        choice = f"{_choice_of(table)} " if len(tables) > 1 else ""
        latitude_first = f"{choice}{table.option('lat', first)} {table.option('lng', second)}"
        longitude_first = f"{choice}{table.option('lng', first)} {table.option('lat', second)}"
        if not (may_guess and has_geojson_name(table.name)):
            raise InputError(
                f"the pairs in {table.name} do not show their order; if the latitude comes first, "
                f"pass {latitude_first}; if the longitude does, pass {longitude_first}"
            )
        trace.notices.append(
            f"the pairs in {table.name} were read as in a GeoJSON LineString, with the longitude first; "
            f"if the latitude comes first, pass {latitude_first}"
        )


def _timed(usable: _Candidates, trace: Trace) -> list[Table]:
    """Beside a log there are often the stops of its plan, or a summary of its trips, whose times are vaguer."""
    if TABLE in trace.options.where:
        return list(usable)
    by_header = [table for table, found in usable.items() if "time" in found]
    return by_header or [table for table in usable if time_columns(table, trace.options.columns)]


def _describe_missing_times(usable: _Candidates) -> str:
    problem = f"no list in it has times ({listed([table.name for table in usable])}); give a pace, such as {_PACE}"
    spare = []
    for table, found in usable.items():
        taken = {column.position for columns in found.values() for column in columns}
        spare += [header for position, header in enumerate(table.headers) if position not in taken]
    return f"{problem}, or if one of {listed(spare)} holds them, name it with --column time=KEY" if spare else problem


def _describe_lists(tables: list[Table]) -> str:
    problem = "this JSON has no scenario's duration_s and baseline, and no list of objects that hold positions"
    keys = ", ".join(dict.fromkeys(header for table in tables for header in table.headers))
    if not keys:
        return problem
    options = "--column lat=KEY --column lng=KEY, or with --column lat_lng=KEY where one holds both"
    return f"{problem}; if its keys ({shorten(keys, 200)}) do, name them with {options}"
