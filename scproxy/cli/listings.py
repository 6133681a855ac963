"""The events that `show` lists: of a recording, whole or as it grows, or those that any other source would send."""

import heapq
import time
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from scproxy.recording.decoding import decode_events
from scproxy.recording.encoding import COMMAND, encode_event, encode_line, wire_prefix
from scproxy.recording.events import Event
from scproxy.recording.reader import Follower, Recording, tail

if TYPE_CHECKING:
    from scproxy.sources.source import Source

_POLL_S = 0.1
_EVENTS_PER_LISTING = 256


class Listing(NamedTuple):
    events: list[Event]
    # The `t` that is time 0. None while a growing recording has had no injection.
    origin: float | None


def recorded(recording: Recording) -> Iterator[Listing]:
    for block in recording.blocks():
        yield Listing(block.listed(), origin=recording.origin or 0)


def followed(path: Path) -> Iterator[Listing]:
    """Until the recording ends. What is there already waits for the first injection, so that it gets its times."""
    follower = Follower()
    events: list[Event] = []
    for data in tail(path):
        for block in follower.feed(data):
            events += block.listed()
        if follower.ended:
            yield Listing(events, origin=follower.origin or 0)
            return
        if follower.origin is not None or not data:
            yield Listing(events, origin=follower.origin)
            events = []
        if not data:
            time.sleep(_POLL_S)


def played(source: "Source") -> Iterator[Listing]:
    """A source's notes, and the commands that it would send."""
    notes = ((t, encode_event(t, "note", text=text)) for t, text in source.outline.notes)
    commands = (
        (command.t, encode_line(wire_prefix(command.t, 1, COMMAND), command.line, is_json=bool(command.channel)))
        for command in source.commands(*source.span)
    )
    lines = (line for _, line in heapq.merge(notes, commands, key=itemgetter(0)))

    next_number = 1
    while batch := list(islice(lines, _EVENTS_PER_LISTING)):
        yield Listing(decode_events(b"".join(batch), next_number), origin=0)
        next_number += len(batch)
