"""Appends to a live recording.

Every write goes straight to the operating system, so a killed process loses nothing it wrote. A write or an
observer that fails raises nothing, since the proxy has faults to undo: `on_failure` hears of it, and `close` raises.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Any

from scproxy.errors import DiskError
from scproxy.files.access import flush_to_drive
from scproxy.recording.encoding import encode_event, encode_header


class RecordingWriter:
    def __init__(self, path: Path, file: FileIO, header: dict[str, Any]) -> None:
        self.path = path
        self._file = file
        # It is given every block of whole lines after the header, once that is in the file.
        self.observer: Callable[[bytes], None] | None = None
        self.on_failure: Callable[[], None] = lambda: None
        self.failure: DiskError | None = None
        self._observer_error: Exception | None = None
        self._size = 0
        self._synced_size = 0
        self._started = time.perf_counter()
        self.write(encode_header(None, **header))
        if self.failure:
            self.close()

    def now(self) -> float:
        return time.perf_counter() - self._started

    def write(self, block: bytes) -> None:
        if self.failure:
            return
        try:
            written = self._file.write(block)
            while written < len(block):
                written += self._file.write(block[written:])
        except OSError as error:
            with suppress(OSError):
                self._file.truncate(self._size)  # Leave whole lines only.
            self.fail(error)
            return
        self._size += written
        if self.observer:
            try:
                self.observer(block)
            except Exception as error:
                self.observer = None
                self._observer_error = error
                self.on_failure()

    def event(self, kind: str, conn: int | None = None, **details: Any) -> None:
        self.write(encode_event(self.now(), kind, conn, **details))

    def sync(self) -> None:
        """Blocks until the drive has what was written, so call it from a thread. Raises OSError."""
        size = self._size
        if size != self._synced_size and self.path.is_file():
            flush_to_drive(self._file.fileno())
            self._synced_size = size

    def fail(self, error: OSError) -> None:
        self.failure = self.failure or DiskError(
            f"cannot write the recording {self.path}: {error.strerror}; free some space or choose another -o"
        )
        self.on_failure()

    def close(self) -> None:
        with self._file:
            self.event("end")
            try:
                self.sync()
            except OSError as error:
                self.fail(error)
        if failure := self.failure or self._observer_error:
            raise failure
