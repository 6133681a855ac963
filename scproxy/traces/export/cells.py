"""Whole columns of times and numbers as text. orjson spells them many times faster than Python does."""

from collections.abc import Iterator

import numpy as np
import orjson

from scproxy.timeline.samples import Floats

# Rows are turned into text this many at a time, which bounds the memory that writing takes.
_CHUNK_ROWS = 8192
# 2000-01-01, for a source that has no date of its own.
_UNDATED_START = 946_684_800
_AS_UTC = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NAIVE_UTC | orjson.OPT_UTC_Z


def chunks(start: int, stop: int) -> Iterator[slice]:
    for first in range(start, stop, _CHUNK_ROWS):
        yield slice(first, min(first + _CHUNK_ROWS, stop))


def stamps(started: float | None, t: Floats | list[float]) -> list[str]:
    """Times since the Unix time `started`, in ISO 8601 with no more decimals than each needs."""
    if started is None:
        started = _UNDATED_START
    microseconds = np.round(np.asarray(t) * 1e6).astype(np.int64) + round(started * 1e6)
    json_list = orjson.dumps(microseconds.astype("datetime64[us]"), option=_AS_UTC).decode()
    return json_list.replace("000Z", "Z").split('"')[1::2]


def stamp(started: float | None, t: float) -> str:
    return stamps(started, [t])[0]


def decimals(values: Floats) -> list[str]:
    """The shortest exact spelling of each value, without an exponent. NaN is the empty string."""
    json_list = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    each_with_comma = json_list[1:-1] + ","
    cells = each_with_comma.replace(".0,", ",").replace("null", "").split(",")[: len(values)]
    if "e" not in json_list:
        return cells
    return [np.format_float_positional(float(cell), trim="-") if "e" in cell else cell for cell in cells]
