"""A recording that a live page reads while it is being written."""

import math
import time
from dataclasses import replace
from pathlib import Path

from scproxy.page.gathering import Gathered, RecordingGatherer
from scproxy.page.stretches import shifted
from scproxy.recording.reader import Follower, tail
from scproxy.sources.recorded import RecordingSource
from scproxy.sources.source import Source
from scproxy.sources.survey import Survey
from scproxy.timeline.options import ReadOptions
from scproxy.timeline.samples import Floats, Timeline

# A file that grows as fast as it can be read is still shown this often.
_LONGEST_CATCH_UP_S = 2


class GrowingRecording:
    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self._source = RecordingSource(path, ReadOptions())
        self._source.name = name
        self._lines = tail(path)
        self._follower = Follower()
        self._sent = Survey(self._source.recording, ReadOptions())
        self._gatherer = RecordingGatherer(self._source, is_growing=True)
        # On the monotonic clock: when to read the file to its end, and leave it.
        self.close_at = math.inf

    @property
    def origin(self) -> float:
        return self._follower.origin or 0

    def catch_up(self) -> bool:
        """Returns whether the file had anything new."""
        has_news = False
        deadline = time.monotonic() + _LONGEST_CATCH_UP_S
        for data in self._lines:
            for block in self._follower.feed(data):
                self._sent.add(block)
                self._gatherer.unfaulted.add(block)
                self._gatherer.add(block)
                has_news = True
            if not data and time.monotonic() > self.close_at:
                self._lines = iter(())
            if not data or time.monotonic() > deadline:
                break
        return has_news

    def sent(self) -> Source:
        """As `convert` would read it."""
        return self._source.with_timeline(self._sent.timeline_so_far())

    def gathered(self) -> Gathered:
        """With time 0 at the first injection."""
        sent = self.sent() if self._sent.channels else None
        return self._gatherer.so_far(sent, self._gatherer.linter.so_far(), origin=self.origin)

    def gathered_as_played(self) -> Gathered:
        """On the file's own clock, which all targets of a replay share, and always with the original."""
        sent = self._on_own_clock(self._sent)
        run = self._gatherer.so_far(sent, self._gatherer.linter.so_far(), origin=0)
        return replace(run, original=self._on_own_clock(self._gatherer.unfaulted))

    def added_fixes(self) -> Floats:
        return self._gatherer.added_fixes()

    def missed_fixes(self) -> Floats:
        return self._gatherer.missed_fixes()

    def _on_own_clock(self, survey: Survey) -> Source | None:
        if not survey.channels:
            return None
        return self._source.with_timeline(_later_by(survey.timeline_so_far(), survey.origin))


def _later_by(timeline: Timeline, seconds: float) -> Timeline:
    return replace(
        timeline,
        channels={name: shifted(series, seconds) for name, series in timeline.channels.items()},
        duration=timeline.duration + seconds,
        jumps=[round(t + seconds, 6) for t in timeline.jumps],
    )
