"""Garmin FIT activity and course files."""

import io
import math
import struct
import warnings
from array import array
from collections.abc import Iterator

import numpy as np

from scproxy import progress
from scproxy.errors import InputError
from scproxy.traces.cleaning import add_fixes
from scproxy.traces.text_columns import check_row_count
from scproxy.traces.trace import Trace
from scproxy.traces.trace_file import TraceFile
from scproxy.units import DEGREES_PER_SEMICIRCLE

# FIT counts from the last day of 1989.
_FIT_EPOCH = 631_065_600
# The decoder fills the enhanced fields from the plain `speed` and `altitude`.
_FIELDS = {
    "timestamp": "time",
    "position_lat": "lat",
    "position_long": "lng",
    "gps_accuracy": "accuracy_m",
    "enhanced_altitude": "altitude_m",
    "enhanced_speed": "speed_mps",
}
# A damaged file makes the library fail in all of these ways, beside its own.
_DAMAGE = (struct.error, ValueError, LookupError, TypeError, AssertionError, AttributeError)


def read(file: TraceFile, trace: Trace) -> None:
    """Up to any damage."""
    import fitdecode

    values = array("d")
    records = 0
    try:
        with warnings.catch_warnings(action="ignore"):
            for record in _records(file):
                values.extend([record.get(name, math.nan) for name in _FIELDS])
                records += 1
                check_row_count(records)
    except (fitdecode.FitError, *_DAMAGE) as error:
        if not records:
            raise InputError(f"not a readable FIT file: {error}") from None
        trace.notices.append(f"the file is damaged or cut short ({error}); {records:,} records were read")

    columns = np.array(values).reshape(-1, len(_FIELDS)).T
    fixes = dict(zip(_FIELDS.values(), columns, strict=True))
    fixes["time"] += _FIT_EPOCH
    for key in ("lat", "lng"):
        fixes[key] *= DEGREES_PER_SEMICIRCLE
    for key in ("altitude_m", "speed_mps"):
        fixes[key] = fixes[key].round(3)
    add_fixes(trace, fixes)


def _records(file: TraceFile) -> Iterator[dict[str, float]]:
    """The numbers in each `record` message, without the fields that an app added."""
    import fitdecode

    stream = io.BytesIO(file.data)
    for frame in fitdecode.FitReader(stream, processor=None, check_crc=fitdecode.CrcCheck.RAISE):
        if frame.frame_type == fitdecode.FIT_FRAME_DATA and frame.name == "record":
            native = (field for field in frame.fields if not (field.field_def and field.field_def.is_dev))
            yield {field.name: field.value for field in native if isinstance(field.value, int | float)}
            progress.report("reading", stream.tell(), len(file.data))
