"""`show`: any source as exchanges."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scproxy.analysis.transcript import Item, Transcript
from scproxy.recording.events import COMMAND
from scproxy.recording.pairing import waiting_limit
from scproxy.recording.reader import Recording

# How long a command holds up the lines after it, when the recording is still growing.
PATIENCE_S = 1


def recorded_items(recording: Recording, *, follow: bool = False) -> Iterator[list[Item]]:
    """The exchanges and events of a recording, a block at a time."""
    transcript, active_at = Transcript(waiting_limit(recording.is_derived)), time.monotonic()
    for entries in recording.batches(follow=follow):
        transcript.feed(entries)
        stuck = follow and time.monotonic() - active_at > PATIENCE_S
        items = list(transcript.ready(math.inf if stuck else -math.inf))
        if items or not transcript.is_waiting:
            active_at = time.monotonic()
        yield items
    yield list(transcript.ready(math.inf))


def played_items(path: Path, read: dict[str, Any]) -> Iterator[list[Item]]:
    """The commands that a scenario or field trace would send."""
    from scproxy.api.loading import load
    from scproxy.sources.program import Program

    program = Program(load(path, **read))
    for number, (t, _, message, _) in enumerate(program.commands(program.start), 1):
        yield [Item(number, {"t": t, "conn": 1, "kind": COMMAND, "msg": message}, waiting=False)]
