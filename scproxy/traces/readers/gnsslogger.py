"""Android GnssLogger. Its `# Fix,...` header lines name the columns, which differ between versions."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from scproxy.errors import InputError
from scproxy.protocol.fields import LOCATION, SENSORS
from scproxy.timeline.samples import Floats
from scproxy.traces.cell_numbers import decimal_mark
from scproxy.traces.cleaning import add_fixes, add_readings, read_column
from scproxy.traces.phrases import unread_notice
from scproxy.traces.tables.from_csv import read_rows
from scproxy.traces.text_columns import TextColumns
from scproxy.traces.trace import ELLIPSOID, Rows, Trace
from scproxy.traces.trace_file import TraceFile

# The best comes first.
_PROVIDERS = ("gps", "gnss", "flp", "fused", "nlp", "network")
# The headers of each field, as patterns.
_FIX_HEADERS = {
    "lat": "latitude(degrees)?",
    "lng": "longitude(degrees)?",
    ELLIPSOID: "altitude(meters)?",
    "speed_mps": "speed(mps)?",
    "accuracy_m": "accuracy(meters)?",
    "bearing_deg": "bearing(degrees)?",
}
_UTC_HEADER = r"unixtimemillis|utctimemillis|\(utc\)timeinms"
_BIAS_HEADER = "(bias|drift)[xyz].*"
# What the rows of each channel begin with. A sensor's may have `Uncal` before it.
_KINDS = {
    LOCATION: "fix",
    "accelerometer": "accel",
    "gyroscope": "gyro",
    "magnetometer": "mag",
    "barometer": "pressure",
}
_ANY_KIND = "|".join(_KINDS.values())
_WANTED_LINE = re.compile(
    rf'^[ "]*(?P<hash>#?)[ "]*(?P<kind>(?:uncal)?(?:{_ANY_KIND}))[ "]*(?P<separator>[,;\t|]).{{0,2000}}\n?',
    re.IGNORECASE | re.MULTILINE,
)


class _TwoClocks(NamedTuple):
    """The times of one section's rows, in seconds."""

    utc: Floats
    # NaN where a row lacks it.
    since_boot: Floats

    def boot_times(self) -> Floats:
        """When the phone was started, by each row that tells."""
        times = self.utc - self.since_boot
        return times[np.isfinite(times)]


class _Section:
    """The rows of one kind. Column 0 holds that kind."""

    def __init__(self, trace: Trace, kind: str, header: list[str], cells: TextColumns) -> None:
        self._trace = trace
        self._kind = kind
        self._cells = cells
        self._headers = {position: name.strip() for position, name in enumerate(header) if position > 0}
        self._mark = decimal_mark(cell for key in cells.names() for cell in cells.sample(key))
        self._rows = np.ones(len(cells), bool)
        self.unread = {position: name for position, name in self._headers.items() if str(position) in cells.names()}

    def find(self, pattern: str) -> list[int]:
        """The columns whose headers match."""
        return [position for position, name in self._headers.items() if re.fullmatch(pattern, name.lower())]

    def column(self, position: int, key: str) -> Floats:
        return read_column(self._trace, key, self._text(position), self._mark)[self._rows]

    def keep_best_provider(self) -> None:
        positions = self.find("provider")
        if not positions:
            return
        providers = [cell.strip().lower() for cell in self._text(positions[0])]
        counts = Counter(providers)
        best = next(name for name in (*_PROVIDERS, *counts) if name in counts)
        self._rows = np.array([provider == best for provider in providers])
        self._trace.leave_out(len(providers) - counts[best], f"point(s) from providers other than {best.upper()}")

    def clocks(self) -> _TwoClocks:
        utc_columns = self.find(_UTC_HEADER)
        if not utc_columns:
            raise InputError(f"the '# {self._kind}' header line names no UTC time column")
        utc = self.column(utc_columns[0], "time") / 1000
        boot_columns = self.find("elapsedrealtimenanos")
        if not boot_columns:
            return _TwoClocks(utc, np.full(len(utc), np.nan))
        since_boot = self.column(boot_columns[0], "time") / 1e9
        return _TwoClocks(utc, np.where(since_boot > 0, since_boot, np.nan))

    def _text(self, position: int) -> list[str]:
        self.unread.pop(position, None)
        return self._cells.column(str(position))


def read(file: TraceFile, trace: Trace) -> None:
    trace.named_units = {"speed_mps", "bearing_deg"}
    trace.signs_known = True
    sections = _sections(trace, file)
    used = {}
    for channel, kind in _KINDS.items():
        section = sections.get(kind) or sections.get(f"uncal{kind}")
        if section:
            used[channel] = section
    if LOCATION in used:
        used[LOCATION].keep_best_provider()

    times = _on_one_clock([section.clocks() for section in used.values()])
    for (channel, section), t in zip(used.items(), times, strict=True):
        if channel == LOCATION:
            _add_track(trace, section, t)
        else:
            _add_sensor(trace, channel, section, t)
    trace.notices += unread_notice([name for section in used.values() for name in section.unread.values()])


def _add_track(trace: Trace, section: _Section, t: Floats) -> None:
    fixes = {"time": t}
    for key, pattern in _FIX_HEADERS.items():
        positions = section.find(pattern)
        if positions:
            fixes[key] = section.column(positions[0], key)
    add_fixes(trace, fixes)


def _add_sensor(trace: Trace, channel: str, section: _Section, t: Floats) -> None:
    axes = SENSORS[channel].axes
    positions = section.find(f"(uncal)?{_KINDS[channel]}.*")[:axes]
    if len(positions) < axes:
        return
    values = np.column_stack([section.column(position, channel) for position in positions])
    for axis, position in enumerate(section.find(_BIAS_HEADER)[:axes]):
        values[:, axis] -= np.nan_to_num(section.column(position, channel))
    add_readings(trace, channel, Rows.unmarked(t, values))


def _sections(trace: Trace, file: TraceFile) -> dict[str, _Section]:
    headers: dict[str, list[str]] = {}
    cells: dict[str, TextColumns] = defaultdict(TextColumns)
    for block in file.blocks(whole_lines=True):
        lines = defaultdict(list)
        for match in _WANTED_LINE.finditer(block):
            line = match[0]
            kind = match["kind"].lower()
            separator = match["separator"]
            if match["hash"]:
                headers[kind] = next(read_rows([line.rstrip()], separator))
            elif not line.endswith("\n") and line.count(separator) + 1 < len(headers.get(kind, ())):
                trace.leave_out(1, "row(s) cut short")
            else:
                lines[kind, separator].append(line)
        for (kind, separator), same_kind in lines.items():
            cells[kind].extend_rows(list(read_rows(same_kind, separator)))
    if not headers:
        raise InputError("it has no '# Fix,...' header line to name its columns")
    unnamed_rows = sum(len(cells[kind]) for kind in cells if kind not in headers)
    trace.leave_out(unnamed_rows, "row(s) without a header line")
    return {kind: _Section(trace, kind, headers[kind], cells[kind]) for kind in cells if kind in headers}


def _on_one_clock(clocks: list[_TwoClocks]) -> list[Floats]:
    """A fix's UTC is the satellites' and a sensor's is the phone's. Only the time since boot is common to both.

    The first channel keeps its UTC, and the others are placed beside it.
    """
    if len(clocks) < 2 or not all(len(each.boot_times()) for each in clocks):
        return [each.utc for each in clocks]
    first, *others = clocks
    booted = np.median(first.boot_times())
    times = [first.utc]
    for other in others:
        estimated = other.utc - np.median(other.boot_times())
        times.append(np.where(np.isnan(other.since_boot), estimated, other.since_boot) + booted)
    return times
