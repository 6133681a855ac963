"""One file of a trace, and its text."""

import io
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from scproxy import progress
from scproxy.traces import json_values

_HEAD_CHARACTERS = 128 * 1024
_BLOCK_CHARACTERS = 32 * 1024
_BYTE_ORDER_MARK_BYTES = 3


@dataclass
class TraceFile:
    name: str
    data: bytes
    # Where the format states one. Otherwise it is UTF-8, or what a byte order mark says.
    encoding: str | None = None

    @cached_property
    def head(self) -> str:
        """The start of the text, which is enough to recognise its format."""
        return _without_nuls(self._open().read(_HEAD_CHARACTERS))

    def blocks(self, *, whole_lines: bool = False) -> Iterator[str]:
        """The text, a little at a time."""
        stream = self._open()
        done = 0
        while block := stream.read(_BLOCK_CHARACTERS):
            done += len(block)
            progress.report("reading", done, len(self.data))
            if whole_lines:
                block += stream.readline()
            yield _without_nuls(block)

    @cached_property
    def json(self) -> list[Any]:
        """Its JSON values: one document, or one a line. None stands for a last line that was cut short."""
        json_values.check_size(self.data)
        return json_values.parse(self._open().read(), prefixed=json_values.has_prefixed_lines(self.head))

    def _open(self) -> io.TextIOWrapper:
        """Outside ASCII there are only names and unit signs, so a byte that is not text costs no data."""
        encoding = self.encoding or json.detect_encoding(self.data[:_BYTE_ORDER_MARK_BYTES])
        return io.TextIOWrapper(io.BytesIO(self.data), encoding, errors="replace")


# The files of a folder or an archive by their paths within it, each read only when it is wanted.
Folder = Mapping[str, Callable[[], TraceFile]]


def _without_nuls(text: str) -> str:
    """Loggers use NULs for padding, and leave them behind when they are killed."""
    return text.replace("\0", "")
