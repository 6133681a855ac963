"""Appends to a live recording.

Every write goes straight to the operating system, so a killed process loses nothing it wrote.
"""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from scproxy import __version__
from scproxy.errors import DiskError
from scproxy.recording.events import FORMAT_VERSION, encode_event
from scproxy.text import iso_time


def encode_header(started: float | None, **details: Any) -> bytes:
    """`started` is the Unix time of t = 0, or None for now."""
    when = iso_time(time.time() if started is None else started)
    header = {"scproxy": FORMAT_VERSION, "started": when, **details, "writer": f"scproxy {__version__}"}
    return orjson.dumps(header) + b"\n"


class RecordingWriter:
    def __init__(
        self, path: Path, header: dict[str, Any], overwrite: bool, observer: Callable[[bytes], None] | None
    ) -> None:
        """`observer` is given every block of whole lines after the header, once it is in the file."""
        self.path = path
        self._observer: Callable[[bytes], None] | None = None
        self._size = self._synced = 0
        self._failure: DiskError | None = None
        self._started = time.perf_counter()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("wb" if overwrite else "xb", buffering=0)
        except OSError as error:
            raise self._fail(error) from None
        try:
            self.write(encode_header(None, **header))
        except DiskError:
            self._file.close()
            raise
        self._observer = observer

    def now(self) -> float:
        return time.perf_counter() - self._started

    def write(self, block: bytes) -> None:
        if self._failure:
            raise self._failure
        try:
            written = self._file.write(block)
            while written < len(block):
                written += self._file.write(block[written:])
        except OSError as error:
            with suppress(OSError):
                self._file.truncate(self._size)  # Leave whole lines only.
            raise self._fail(error) from None
        self._size += written
        if self._observer:
            self._observer(block)

    def event(self, kind: str, conn: int | None = None, **details: Any) -> None:
        self.write(encode_event(self.now(), kind, conn, **details))

    def sync(self) -> None:
        """Blocks until the disk has what was written, so call it from a thread."""
        size = self._size
        if size != self._synced and self.path.is_file():
            try:
                os.fsync(self._file.fileno())
            except OSError as error:
                raise self._fail(error) from None
            self._synced = size

    def close(self) -> None:
        with self._file:
            if not self._failure:
                self.event("end")
                self.sync()
                self._failure = DiskError(f"the recording {self.path} has ended")

    def _fail(self, error: OSError) -> DiskError:
        self._failure = DiskError(
            f"cannot write the recording {self.path}: {error.strerror}; free some space or choose another -o"
        )
        return self._failure
