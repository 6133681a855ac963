"""The content of a live page, which is made anew whenever the run's recordings have grown."""

import time
from dataclasses import replace as with_fields
from pathlib import Path

from msgspec.structs import replace

from scproxy.page.composing import compose
from scproxy.page.content import Content, RunOutcome
from scproxy.page.growing import GrowingRecording
from scproxy.page.live import RunFiles
from scproxy.page.live_replay import ReplayComposer
from scproxy.sources.source import Source
from scproxy.timeline.options import ReadOptions

# A recording's last lines come just after the end of the run. Any later ones would be another run's.
_LAST_LINES_S = 1.5


class LiveRun:
    def __init__(self, files: RunFiles) -> None:
        self._targets = [GrowingRecording(name, path) for name, path in files.recordings.items()]
        self._recordings = list(self._targets)
        self._replay: ReplayComposer | None = None
        self._title = self._targets[0].name
        self._download_name = Path(self._title).stem
        if files.story:
            story = GrowingRecording("story", files.story)
            # It is flushed first and read last, so that no target is ahead of it.
            self._recordings.append(story)
            self._replay = ReplayComposer(story, self._targets, list(files.sources.values()))
            self._title = ", ".join(files.sources)
            # A replay's files must not be taken for its source.
            self._download_name = f"{Path(next(iter(files.sources))).stem}-replayed"
        self._content: Content | None = None
        self._outcome: RunOutcome | None = None

    def end(self, outcome: RunOutcome) -> None:
        """The process of the run has ended so."""
        self._outcome = outcome
        self._content = None
        for recording in self._recordings:
            recording.close_at = time.monotonic() + _LAST_LINES_S

    def content(self) -> Content:
        """The same object for as long as nothing has changed."""
        news = [recording.catch_up() for recording in self._recordings]
        if any(news) or self._content is None:
            content = self._replay.content() if self._replay else self._recorded_content()
            ending = self._ending(content)
            self._content = replace(content, title=self._title, download_name=self._download_name, ending=ending)
        return self._content

    def sent(self, *, start: float, end: float | None) -> Source:
        """What the first target has got between two times of the page."""
        self.content()
        target = self._targets[0]
        sent = target.sent()
        if not self._replay:
            return sent.with_options(ReadOptions(start=start, end=end))
        description = f"{self._title}, as sent to {target.name}"
        sent = sent.with_timeline(with_fields(sent.whole, name=self._download_name, description=description))
        end = None if end is None else end - target.origin
        return sent.with_options(ReadOptions(start=max(start - target.origin, 0), end=end))

    def _recorded_content(self) -> Content:
        recording = self._targets[0]
        return replace(compose([recording.gathered()], is_growing=True), origin=recording.origin)

    def _ending(self, content: Content) -> RunOutcome | None:
        """A replay's process may end well though its run has failed, so only the account can say that it passed."""
        if content.ending:
            return content.ending
        if self._replay and self._outcome and self._outcome.exit_code == 0:
            return None
        return self._outcome
