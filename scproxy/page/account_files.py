"""Writes a replay's account for its live page: for each target as `-o` does, and once more without any target."""

from contextlib import suppress
from pathlib import Path

from scproxy.page.live import RunFiles
from scproxy.player.account import AccountEvent, Due, RunStarted
from scproxy.player.account_writer import AccountWriter


class AccountFiles:
    """A target's recording waits for its replies. The story does not, so a note is shown even while a target hangs."""

    def __init__(self, folder: Path, started: AccountEvent) -> None:
        assert isinstance(started, RunStarted)
        recordings = {name: folder / f"{index}.jsonl" for index, name in enumerate(started.target_names)}
        story = folder / "story.jsonl"
        self.files = RunFiles(recordings, story, sources=dict(zip(started.source_names, started.sources, strict=True)))

        target_files = [path.open("wb") for path in recordings.values()]
        story_file = story.open("wb")
        self._open_files = [story_file, *target_files]
        self._targets = [AccountWriter(file, target=index) for index, file in enumerate(target_files)]
        self._story = AccountWriter(story_file, target=0)
        self.read(started)

    def read(self, event: AccountEvent) -> None:
        for writer in self._targets:
            writer.read(event)
        if not isinstance(event, Due) and not hasattr(event, "target"):
            self._story.read(event)

    def flush(self) -> None:
        for file in self._open_files:
            with suppress(OSError):
                file.flush()

    def close(self) -> None:
        for file in self._open_files:
            with suppress(OSError):
                file.close()
