"""The table of formats. Opens a field trace, be it a file, a folder or an archive, and picks its reader by content."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np

from scproxy.errors import InputError
from scproxy.files.access import read_bytes
from scproxy.files.archives import Members, unpack
from scproxy.text import unknown_choice
from scproxy.timeline.options import ReadOptions
from scproxy.timeline.samples import Timeline
from scproxy.traces.assembly import assemble
from scproxy.traces.json_values import has_prefixed_lines
from scproxy.traces.line_choice import LINE, choose_lines
from scproxy.traces.phrases import listed
from scproxy.traces.readers import csv_files, fit, geojson, gnsslogger, gpx, json_log, kml, nmea, sensor_logger, tcx
from scproxy.traces.tables.table import NoTableError
from scproxy.traces.trace import Trace
from scproxy.traces.trace_file import Folder, TraceFile

_MIB = 1024**2
# No format takes more than this.
MAX_TRACE_BYTES = 512 * _MIB
_MAX_JSON_BYTES = 128 * _MIB

_TABLE_SUFFIXES = (".csv", ".tsv")
_OTHER_SUFFIXES = (".gpx", ".nmea", ".fit", ".tcx", ".kml", ".geojson", ".json", ".jsonl", ".log", ".txt", ".rec")

_CONTROL_CHARACTER = re.compile("[\x01-\x08\x0e-\x1a]")
# Random bytes have four times this share of control characters, and text has next to none.
_BINARY_SHARE = 0.02
# What each message of a u-blox receiver begins with. One comes early in its log.
_UBX_SYNC = b"\xb5\x62"
_UBX_WITHIN_BYTES = 4096


class Format(NamedTuple):
    recognises: Callable[[TraceFile], bool]
    read: Callable[[TraceFile, Trace], None]
    # For an export with a table for each sensor.
    read_folder: Callable[[Folder, Trace], None] | None = None
    # The most that one file may have, so that the worst such file loads in 4 GB.
    max_bytes: int = 256 * _MIB


def _head_has(pattern: str) -> Callable[[TraceFile], bool]:
    return lambda file: bool(re.search(pattern, file.head, re.IGNORECASE | re.MULTILINE))


def _folder_format(pattern: str, read_folder: Callable[[Folder, Trace], None]) -> Format:
    """A format with a table for each sensor, one of which may also come alone."""

    def read_alone(file: TraceFile, trace: Trace) -> None:
        read_folder({file.name: lambda: file}, trace)

    return Format(_head_has(pattern), read_alone, read_folder)


# Also below a comment or a Markdown fence, so that the error points at that line.
_opens_as_json = _head_has(r'\A\s*((//|/\*|```).*\n\s*){0,20}(\{\s*["}]|\[\s*[\[\]{"])')


def _is_fit(file: TraceFile) -> bool:
    return file.data[8:12] == b".FIT"


def _is_geojson(file: TraceFile) -> bool:
    return _opens_as_json(file) and len(file.data) <= _MAX_JSON_BYTES and geojson.recognises(file)


def _is_json(file: TraceFile) -> bool:
    return _opens_as_json(file) or has_prefixed_lines(file.head)


# Its first line names a latitude and a longitude.
_CSV = _folder_format(r"\A(?=[^$#\n]*\blat)[^$#\n]*\bl(on|ng)", csv_files.read)

# The first that recognises a file reads it. What none recognises is tried as CSV.
FORMATS = {
    "fit": Format(_is_fit, fit.read, max_bytes=64 * _MIB),
    "geojson": Format(_is_geojson, geojson.read, max_bytes=_MAX_JSON_BYTES),
    "json": Format(_is_json, json_log.read, max_bytes=_MAX_JSON_BYTES),
    "gpx": Format(_head_has(r"<(\w+:)?gpx[\s>]"), gpx.read, max_bytes=MAX_TRACE_BYTES),
    "tcx": Format(_head_has(r"<(\w+:)?TrainingCenterDatabase[\s>]"), tcx.read, max_bytes=MAX_TRACE_BYTES),
    "kml": Format(_head_has(r"<(\w+:)?(kml|Placemark)[\s>]"), kml.read),
    "gnsslogger": Format(_head_has(r'^"?#\s*(Fix|Raw|Accel|UncalAccel)"?[,;\t|]'), gnsslogger.read),
    "sensorlogger": _folder_format(r"seconds.?elapsed", sensor_logger.read),
    "phyphox": _folder_format(r"\bTime \(s\)", csv_files.read_phyphox),
    "csv": _CSV,
    "gpslogger": _CSV,
    "nmea": Format(_head_has(r"\$[A-Z]{2}(GGA|RMC|GLL|GNS|GSA|GSV|VTG),"), nmea.read, max_bytes=MAX_TRACE_BYTES),
}


def load_trace(path: Path, options: ReadOptions) -> tuple[Timeline, str, list[str]]:
    """The timeline, the name of its format, and notices of what was left out or assumed."""
    if options.format and options.format not in FORMATS:
        known = ["recording", "scenario", "route", *FORMATS]
        raise InputError("--format: " + unknown_choice("format", options.format, known))
    contents = _folder_members(path) if path.is_dir() else read_bytes(path, MAX_TRACE_BYTES)
    trace = Trace(options, line_choice=options.where.get(LINE))
    try:
        members = unpack(path.name, contents, MAX_TRACE_BYTES) if isinstance(contents, bytes) else contents
        with np.errstate(all="ignore"):  # Wild numbers in a file may overflow on their way to being refused.
            format = _read_members(members, trace)
            choose_lines(trace)
            timeline = assemble(trace)
    except NoTableError as error:
        formats = f"scproxy reads recordings, scenarios, routes, and traces in {', '.join(sorted(FORMATS))}"
        raise InputError(f"{path}: not a known format: {error}. {formats}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except MemoryError:
        raise InputError(f"{path}: there is not enough memory to read it; split it into several files") from None
    return timeline, format, trace.all_notices()


def _folder_members(path: Path) -> Members:
    try:
        entries = sorted(entry for entry in path.iterdir() if not _is_litter(entry.name))
        if len(entries) == 1 and entries[0].is_dir():  # Unzipping often adds a level.
            entries = sorted(entries[0].iterdir())
        return {entry.name: partial(read_bytes, entry, MAX_TRACE_BYTES) for entry in entries if entry.is_file()}
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _is_litter(name: str) -> bool:
    """What a file manager leaves in a folder or an archive."""
    return name.startswith(".") or name.lower() in ("__macosx", "thumbs.db", "desktop.ini")


def _read_members(members: Members, trace: Trace) -> str:
    """Returns the name of the format."""
    names, passed_over = _trace_files(list(members))
    if len(names) == 1:
        format = _read_file(TraceFile(names[0], members[names[0]]()), trace)
    else:
        format = _read_folder({name: members[name] for name in names}, trace)
    if passed_over:
        trace.notices.append(f"not used: {listed(passed_over)}")
    return format


def _trace_files(names: list[str]) -> tuple[list[str], list[str]]:
    """The one trace among the files, or the tables that together are one; and other files that could be traces."""
    if len(names) > 1:
        names = [name for name in names if not _is_litter(PurePath(name).name)]
    if len(names) == 1:
        return names, []
    tables = [name for name in names if name.lower().endswith(_TABLE_SUFFIXES)]
    others = [name for name in names if name.lower().endswith(_OTHER_SUFFIXES)]
    if tables:
        return tables, others
    if len(others) > 1:
        raise InputError(f"it holds several traces ({listed(others, most=5)}); name the one you want")
    if not others:
        raise InputError("nothing to replay, as it holds no trace file")
    return others, []


def _read_folder(members: Members, trace: Trace) -> str:
    format = trace.options.format
    if not format:
        is_sensor_logger = sensor_logger.recognises_folder(_as_folder(members, "sensorlogger"))
        format = "sensorlogger" if is_sensor_logger else "phyphox"
    read_folder = FORMATS[format].read_folder
    if read_folder is None:
        raise InputError(f"--format {format} reads one file, and this holds {len(members)}")
    read_folder(_as_folder(members, format), trace)
    return format


def _as_folder(members: Members, format: str) -> Folder:
    def open_member(name: str) -> TraceFile:
        file = TraceFile(name, members[name]())
        _check_size(file, format)
        return file

    return {name: partial(open_member, name) for name in members}


def _read_file(file: TraceFile, trace: Trace) -> str:
    format = trace.options.format or _recognise(file)
    if format == "csv":
        _refuse_binary(file)
    _check_size(file, format)
    FORMATS[format].read(file, trace)
    if format == "nmea" and not trace.channels:  # A receiver's binary log may hold a few sentences too.
        _refuse_binary(file)
    has_table_options = trace.options.columns or trace.options.where.keys() - {LINE}
    if has_table_options and not trace.columns:
        trace.notices.append(f"--column and --where are for tables, and change nothing in this {format}")
    return format


def _recognise(file: TraceFile) -> str:
    for name, format in FORMATS.items():
        if format.recognises(file):
            return name
    return "csv"


def _refuse_binary(file: TraceFile) -> None:
    if len(_CONTROL_CHARACTER.findall(file.head)) > _BINARY_SHARE * len(file.head):
        is_ubx = _UBX_SYNC in file.data[:_UBX_WITHIN_BYTES]
        how = "gpsd's `gpsdecode < LOG > log.jsonl`" if is_ubx else "the program that wrote it"
        raise NoTableError(f"it is a binary file; turn it into text with {how}")


def _check_size(file: TraceFile, format: str) -> None:
    limit = FORMATS[format].max_bytes
    if len(file.data) > limit:
        raise InputError(f"{len(file.data):,} bytes is past the limit of {limit:,} bytes for {format}; split the file")
