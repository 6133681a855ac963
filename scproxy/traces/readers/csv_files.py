"""One CSV file, or a folder with one for each sensor, as phyphox exports it."""

from pathlib import PurePath

from scproxy.traces.tables.table_reader import TableReader
from scproxy.traces.tables.vocabulary import sensor_named
from scproxy.traces.trace import Trace
from scproxy.traces.trace_file import Folder


def read(folder: Folder, trace: Trace) -> None:
    several = len(folder) > 1
    reader = TableReader(trace, several=several)
    for name, open_file in folder.items():
        path = PurePath(name)
        describes_the_device = several and path.parent.name.lower() == "meta"
        if not describes_the_device:
            reader.add_file(open_file(), bare_sensor=sensor_named(path.stem))
    reader.finish()


def read_phyphox(folder: Folder, trace: Trace) -> None:
    read(folder, trace)
    trace.begins = 0
    trace.signs_known = True
