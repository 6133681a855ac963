"""A recording under --cut, --max-stop or --reverse, which every command treats as the file that `convert` writes."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from scproxy.faults.setup import FaultSetup
from scproxy.outputs.writing import write_commands
from scproxy.protocol.stream import Command
from scproxy.recording.reader import Recording
from scproxy.sources.fate_times import FateTimes
from scproxy.sources.omissions import Omission
from scproxy.sources.recorded import RecordingSource
from scproxy.sources.source import EVERY_CHANNEL, Channels, Source, TimedEntry
from scproxy.timeline.options import ReadOptions
from scproxy.timeline.samples import Timeline


class EditedRecording(RecordingSource):
    """It is that very file, in a temporary folder.

    Writing and reading it would take as long again as a `convert`, which only needs the samples or the commands.
    So those come straight from the edit, and the file is written only to list its lines or to change their values.
    """

    is_rearranged = True

    def __init__(self, edit: Source, options: ReadOptions) -> None:
        Source.__init__(self, edit.read_samples(), name=edit.name, kind="recording", options=options)
        self.stand_for(edit)
        self._edit = edit

    @cached_property
    def recording(self) -> Recording:  # type: ignore[override]
        path = Path(tempfile.mkdtemp(prefix="scproxy-")) / "edited.jsonl"
        try:
            write_commands(self._edit, path, FaultSetup())
            recording = Recording(path)
        except BaseException:
            shutil.rmtree(path.parent, ignore_errors=True)
            raise
        weakref.finalize(recording, shutil.rmtree, path.parent, ignore_errors=True)
        return recording

    @property
    def hides_places(self) -> bool:
        return True

    @property
    def outline(self) -> Timeline:
        return self.whole

    @property
    def omissions(self) -> dict[Omission, int]:
        return self._edit.omissions

    @property
    def fate_times(self) -> dict[str, FateTimes]:
        """That file has no replies, and its samples say all that there is."""
        return {}

    @property
    def unanswered(self) -> list[float]:
        return self._edit.unanswered

    def read_samples(self) -> Timeline:
        return self._edit.read_samples()

    def read_app_log(self) -> list[TimedEntry]:
        return self._edit.app_log

    def commands(self, start: float, end: float, channels: Channels = EVERY_CHANNEL) -> Iterator[Command]:
        if self.options.changes_values:
            return super().commands(start, end, channels)
        return self._edit.commands(start, end, channels)
