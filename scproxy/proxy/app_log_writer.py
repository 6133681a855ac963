"""Writes the log of the target's app into a live recording."""

from collections.abc import Iterator
from contextlib import contextmanager

from scproxy.bridges.bridge import AppMessage
from scproxy.recording.app_log import FloodCap, LogEntry
from scproxy.recording.writer import RecordingWriter


class AppLogWriter:
    def __init__(self) -> None:
        self._cap = FloodCap()
        self._writer: RecordingWriter | None = None
        # A page may load, and log, before the recording is opened.
        self._unwritten: list[LogEntry] = []

    def take(self, message: AppMessage) -> None:
        now = self._writer.now() if self._writer else 0
        self._add(self._cap.admit(now, message.entry))

    @contextmanager
    def writing_to(self, writer: RecordingWriter) -> Iterator[None]:
        self._writer = writer
        self._add([])
        try:
            yield
        finally:
            self._add(self._cap.finish())
            self._writer = None

    def _add(self, entries: list[LogEntry]) -> None:
        self._unwritten += entries
        if self._writer:
            for entry in self._unwritten:
                self._writer.write(entry.encoded(self._writer.now()))
            self._unwritten.clear()
