"""Any JSON whose lists of objects hold positions or readings. Each list is read as a table."""

import re

from scproxy.errors import InputError
from scproxy.text import shorten
from scproxy.traces.readers import sensor_logger
from scproxy.traces.tables.from_json import find_json_tables
from scproxy.traces.tables.headers import Column, holds_data
from scproxy.traces.tables.layout import time_columns
from scproxy.traces.tables.table import NoTableError, Table
from scproxy.traces.tables.table_reader import TableReader
from scproxy.traces.tables.where import TABLE
from scproxy.traces.trace import Trace
from scproxy.traces.trace_file import TraceFile
from scproxy.traces.wording import listed

_IN_A_ROUTING_REPLY = re.compile(r"(routes|matchings|trip)\.legs|paths\.instructions")

# For each table, the columns that could hold each field.
_Candidates = dict[Table, dict[str, list[Column]]]


def read(file: TraceFile, trace: Trace) -> None:
    tables = find_json_tables(file.json, trace)
    if any(map(sensor_logger.recognises_table, tables)):
        sensor_logger.read({table.name: table for table in tables}, trace)
        return
    chosen = _tables_to_play(tables, trace)
    reader = TableReader(trace, several=len(chosen) > 1)
    reader.unused += [table.name for table in tables if table not in chosen]
    for table in chosen:
        reader.add(table)
    reader.finish()


def _tables_to_play(tables: list[Table], trace: Trace) -> list[Table]:
    """The fullest comes first, and so is the one that an error about two tracks suggests."""
    candidates = {table: table.meanings.candidates(trace.options.columns) for table in tables}
    usable = {table: found for table, found in candidates.items() if holds_data(found)}
    names_a_time = any("time" in found for found in usable.values())
    if not names_a_time and any(_IN_A_ROUTING_REPLY.match(table.name) for table in tables):
        raise InputError("it looks like a routing engine's reply; read it with --format route")
    if not usable:
        raise NoTableError(_describe_lists(tables))
    timed = _timed(usable, trace)
    if not timed and not trace.options.ground_speed:
        raise InputError(
            f"no list in it has times ({listed([table.name for table in usable])}); "
            "name their key with --column time=KEY, or give a pace, such as --ground-speed 50km/h"
        )
    return sorted(timed or usable, key=lambda table: len(table) * len(usable[table]), reverse=True)


def _timed(usable: _Candidates, trace: Trace) -> list[Table]:
    """Beside a log there are often the stops of its plan, or a summary of its trips, whose times are vaguer."""
    if TABLE in trace.options.where:
        return list(usable)
    by_header = [table for table, found in usable.items() if "time" in found]
    return by_header or [table for table in usable if time_columns(table, trace.options.columns)]


def _describe_lists(tables: list[Table]) -> str:
    problem = "this JSON has no scenario's duration_s and baseline, and no list of objects that hold positions"
    keys = ", ".join(dict.fromkeys(header for table in tables for header in table.headers))
    if not keys:
        return problem
    options = "--column lat=KEY --column lng=KEY, or with --column lat_lng=KEY where one holds both"
    return f"{problem}; if its keys ({shorten(keys, 200)}) do, name them with {options}"
