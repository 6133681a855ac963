"""phyphox exports, and any other folder with a CSV file for each sensor."""

from collections.abc import Callable, Mapping
from pathlib import PurePath

from scproxy.errors import InputError
from scproxy.traces.plain_csv import Tables, sensor_named
from scproxy.traces.raw import Trace
from scproxy.traces.table import describe_missing_header

# The text of each file by its path within the export, read only when it is wanted.
Files = Mapping[str, Callable[[], str]]


def read(files: Files, chosen: Mapping[str, str]) -> Trace:
    trace, origins, unused = Trace(begins=0), dict[str, str](), []
    tables = Tables(trace, chosen)
    for name, text in files.items():
        if PurePath(name).parent.name.lower() == "meta":
            continue
        before = dict(trace.channels)
        if not tables.add(text(), sensor_named(name)):
            if len(files) == 1:
                raise InputError(_explain_unread(text()))
            unused.append(name)
        for channel in (channel for channel, rows in trace.channels.items() if before.get(channel) is not rows):
            if origins.setdefault(channel, name) != name:
                raise InputError(f"both {origins[channel]} and {name} hold {channel} data; name the one you want")
    note_unused(trace, unused)
    return tables.finish()


def note_unused(trace: Trace, names: list[str]) -> None:
    if names:
        trace.notices.append(f"not used: {', '.join(names)}")


def _explain_unread(text: str) -> str:
    if "(m/s" not in text[:200].lower():
        return describe_missing_header(text)
    return "only the file name tells whether gravity is included; name it Accelerometer.csv if it is"
