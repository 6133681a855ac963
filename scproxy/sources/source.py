"""Opens any source: a recording, a scenario or a field trace."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from scproxy.errors import InputError
from scproxy.recording.reader import Recording
from scproxy.sources.detect import detect_kind
from scproxy.sources.recorded import RecordedRun
from scproxy.timeline.interpolator import crop
from scproxy.timeline.options import ReadOptions
from scproxy.timeline.samples import Timeline

log = logging.getLogger(__name__)


class Source:
    """A run to replay, convert or inspect. A recording is not read until it is needed."""

    def __init__(self, path: Path, options: ReadOptions | None = None) -> None:
        self.path = path
        self.options = options = options or ReadOptions()
        if options.end is not None and options.end < options.start:
            raise InputError(f"--end ({options.end:g} s) is before --start ({options.start:g} s)")
        self.kind: Literal["recording", "scenario", "trace"] = detect_kind(path, options.format)
        self.format: str = self.kind
        # What reading had to leave out or assume. Each is logged as a warning too.
        self.notices: list[str] = []
        self.run: RecordedRun | None = None
        if self.kind == "recording":
            self.run = RecordedRun(Recording(path), options)
        else:
            self.whole  # noqa: B018 (fail now, not at first use)

    @cached_property
    def whole(self) -> Timeline:
        """The source on its own clock, without regard to --start and --end."""
        notices: Iterable[str]
        if self.run:
            timeline, notices = self.run.timeline, self.run.notices()
        elif self.kind == "scenario":
            from scproxy.sources.documents import load_scenario

            timeline, notices = load_scenario(self.path)
        else:
            from scproxy.sources.traces import load_trace

            timeline, self.format, notices = load_trace(self.path, self.options)
        for notice in notices:
            self.notices.append(notice)
            log.warning("%s: %s", self.path, notice)
        return replace(timeline, name=timeline.name or self.path.resolve().name.split(".")[0])

    @cached_property
    def timeline(self) -> Timeline:
        """The part from --start to --end, moved to begin at 0."""
        return crop(self.whole, *self.span(self.whole.duration))

    def span(self, duration: float) -> tuple[float, float]:
        """--start and --end within a source of this length."""
        start, end = self.options.start, self.options.end
        if start > duration:
            raise InputError(f"--start ({start:g} s) is past the end of {self.path}, at {duration:g} s")
        return start, duration if end is None else min(end, duration)
