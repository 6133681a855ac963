"""Garmin FIT activity and course files."""

import io
import math
import struct
import warnings

import fitdecode
import numpy as np

from scproxy.errors import InputError
from scproxy.traces.fixes import add_fixes
from scproxy.traces.raw import Trace
from scproxy.units import DEGREES_PER_SEMICIRCLE

_FIT_EPOCH = 631_065_600
_FIELDS = {
    "timestamp": "time", "position_lat": "lat", "position_long": "lng", "gps_accuracy": "accuracy_m",
    "altitude": "altitude_m", "enhanced_altitude": "altitude_m", "speed": "speed_mps", "enhanced_speed": "speed_mps",
}  # fmt: skip
# A damaged file makes the library fail in all of these ways.
_DAMAGE = (fitdecode.FitError, struct.error, ValueError, LookupError, TypeError, AssertionError, AttributeError)


def read(data: bytes) -> Trace:
    trace, records = Trace(epoch=_FIT_EPOCH), []
    try:
        with warnings.catch_warnings(action="ignore"):
            for frame in fitdecode.FitReader(io.BytesIO(data), processor=None, check_crc=fitdecode.CrcCheck.RAISE):
                if frame.frame_type == fitdecode.FIT_FRAME_DATA and frame.name == "record":
                    numbers = (field for field in frame.fields if isinstance(field.value, int | float))
                    records.append({_FIELDS[field.name]: field.value for field in numbers if field.name in _FIELDS})
    except _DAMAGE as error:
        if not records:
            raise InputError(f"not a readable FIT file: {error}") from None
        trace.notices.append(f"the file is damaged or cut short ({error}); {len(records):,} records were read")
    columns = {key: np.array([record.get(key, math.nan) for record in records], float) for key in _FIELDS.values()}
    columns["lat"] *= DEGREES_PER_SEMICIRCLE
    columns["lng"] *= DEGREES_PER_SEMICIRCLE
    columns["altitude_m"] = columns["altitude_m"].round(3)
    add_fixes(trace, columns["time"], columns)
    return trace
