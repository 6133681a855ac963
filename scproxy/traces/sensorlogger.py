"""Sensor Logger exports: a CSV file for each sensor, with the platform in Metadata.csv."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import PurePath

from scproxy.traces.cells import numbers
from scproxy.traces.phyphox import Files, note_unused
from scproxy.traces.plain_csv import Tables
from scproxy.traces.raw import Trace
from scproxy.traces.sensors import ACCELEROMETER, GRAVITY, LINEAR
from scproxy.traces.table import read_rows
from scproxy.traces.vocabulary import fold

# What the bare x, y and z of each file hold. This app's "Accelerometer" has no gravity.
_FILES = {
    "totalacceleration": ACCELEROMETER, "accelerometer": LINEAR, "gravity": GRAVITY, "gyroscope": "gyroscope",
    "magnetometer": "magnetometer", "barometer": None, "location": None, "annotation": None,
}  # fmt: skip


def read(files: Files, chosen: Mapping[str, str]) -> Trace:
    trace = Trace(begins=0)
    tables = Tables(trace, chosen)
    by_stem = {fold(PurePath(name).stem): text for name, text in files.items()}
    for stem, text in by_stem.items():
        not_needed = ACCELEROMETER in trace.channels and _FILES.get(stem) in (LINEAR, GRAVITY)
        if (stem in _FILES or len(files) == 1) and not not_needed:
            tables.add(text(), _FILES.get(stem), {"note": "text"} if stem == "annotation" else None)
    note_unused(
        trace, [name for name in files if fold(PurePath(name).stem) not in (*_FILES, "metadata") and len(files) > 1]
    )

    metadata = _metadata(by_stem["metadata"]()) if "metadata" in by_stem else {}
    if (started := numbers([metadata.get("recordingepochtime", "")])[0][0]) > 0:
        trace.epoch = float(started) / 1000
    if "platform" not in metadata and ACCELEROMETER not in trace.channels and GRAVITY in trace.channels:
        reason = "acceleration reading that needs the platform in Metadata.csv for its sign"
        trace.left_out[reason] += len(trace.channels.pop(LINEAR, ()))
    tables.finish()
    apple_signs = metadata.get("platform") in ("ios", "ipados") and metadata.get("standardisation") != "true"
    if apple_signs and (rows := trace.channels.get(ACCELEROMETER)) is not None:
        rows.values = -rows.values
    return trace


def _metadata(text: str) -> dict[str, str]:
    for separator in ",;\t":
        rows = [[cell.strip().lower() for cell in row] for row in read_rows(text, separator)]
        for header, values in pairwise(rows):
            if "platform" in header:
                return dict(zip(map(fold, header), values, strict=False))
    return {}
