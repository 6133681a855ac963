"""Android GnssLogger. Its `# Fix,...` header lines name the columns, which differ between versions."""

import csv
import re
from collections import Counter, defaultdict

import numpy as np

from scproxy.errors import InputError
from scproxy.protocol.fields import SENSORS
from scproxy.timeline.samples import Floats
from scproxy.traces.cells import decimal_mark
from scproxy.traces.fixes import add_fixes, read_column
from scproxy.traces.raw import Rows, Trace
from scproxy.traces.sensors import add_readings

_PROVIDERS = ("gps", "gnss", "flp", "fused", "nlp", "network")
_FIX_COLUMNS = {
    "lat": "latitude(degrees)?", "lng": "longitude(degrees)?", "altitude_m": "altitude(meters)?",
    "speed_mps": "speed(mps)?", "accuracy_m": "accuracy(meters)?", "bearing_deg": "bearing(degrees)?",
}  # fmt: skip
_TIME = r"unixtimemillis|utctimemillis|\(utc\)timeinms"
_SENSOR_ROWS = {"accelerometer": "accel", "gyroscope": "gyro", "magnetometer": "mag", "barometer": "pressure"}
_KINDS = {"fix", *_SENSOR_ROWS.values(), *(f"uncal{kind}" for kind in _SENSOR_ROWS.values())}
_WANTED_LINE = re.compile(rf'^[ "#]*(?:{"|".join(_KINDS)})[ "]*([,;\t|]).*', re.IGNORECASE | re.MULTILINE)


class _Section:
    """The rows of one kind."""

    def __init__(self, trace: Trace, kind: str, header: list[str], rows: list[list[str]]) -> None:
        self._trace, self._kind, self.header = trace, kind, header
        needed = max(index for index, name in enumerate(header) if index == 0 or re.fullmatch(_TIME, name))
        self.rows = [row + [""] * (len(header) - len(row)) for row in rows if len(row) > needed]
        trace.left_out["unreadable row"] += len(rows) - len(self.rows)
        self._mark = decimal_mark(cell for row in self.rows[:20] for cell in row)

    def find(self, pattern: str) -> list[int]:
        return [index for index, name in enumerate(self.header) if index and re.fullmatch(pattern, name)]

    def column(self, index: int, key: str) -> Floats:
        return read_column(self._trace, key, [row[index] for row in self.rows], self._mark)

    def times(self) -> Floats:
        if not (found := self.find(_TIME)):
            raise InputError(f"the '# {self._kind}' header line names no UTC time column")
        return self.column(found[0], "time") / 1000


def read(text: str) -> Trace:
    trace, headers, rows = Trace(), dict[str, list[str]](), defaultdict(list)
    for match in _WANTED_LINE.finditer(text):
        row = next(csv.reader([match[0]], delimiter=match[1], skipinitialspace=True))
        kind = row[0].strip(" #").lower()
        if row[0].lstrip().startswith("#"):
            headers[kind] = [name.strip().lower() for name in row]
        else:
            rows[kind].append(row)
    if not headers:
        raise InputError("it has no '# Fix,...' header line to name its columns")
    sections = {kind: _Section(trace, kind, headers[kind], rows[kind]) for kind in rows if kind in headers}
    trace.left_out["row without a header line"] += sum(len(rows[kind]) for kind in rows if kind not in headers)

    if "fix" in sections:
        _add_fixes(trace, sections["fix"])
    for sensor, kind in _SENSOR_ROWS.items():
        if section := sections.get(kind) or sections.get(f"uncal{kind}"):
            axes = section.find(f"(uncal)?{kind}.*")[: SENSORS[sensor].axes]
            if len(axes) == SENSORS[sensor].axes:
                values = np.column_stack([section.column(index, sensor) for index in axes])
                for axis, index in enumerate(section.find("(bias|drift)[xyz].*")[: len(axes)]):
                    values[:, axis] -= np.nan_to_num(section.column(index, sensor))
                add_readings(trace, sensor, Rows.unmarked(section.times(), values))
    return trace


def _add_fixes(trace: Trace, section: _Section) -> None:
    for index in section.find("provider")[:1]:
        providers = Counter(row[index].strip().lower() for row in section.rows)
        chosen = next((name for name in (*_PROVIDERS, *providers) if name in providers), "")
        section.rows = [row for row in section.rows if row[index].strip().lower() == chosen]
        trace.left_out[f"point from providers other than {chosen.upper()}"] += providers.total() - len(section.rows)
    found = {key: section.find(pattern) for key, pattern in _FIX_COLUMNS.items()}
    add_fixes(trace, section.times(), {key: section.column(at[0], key) for key, at in found.items() if at})
