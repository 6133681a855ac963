import heapq
import math
import sys
import time
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import click

from scproxy.cli import console, flags
from scproxy.cli.progress_bar import showing_progress
from scproxy.cli.transcript import event_json, event_line
from scproxy.errors import InputError
from scproxy.protocol.lines import UNREADABLE
from scproxy.recording.encoding import COMMAND, encode_event, encode_line, wire_prefix
from scproxy.recording.events import Blocked, Closed, Event, Exchange, Reply, Unfinished, decode_events
from scproxy.recording.reader import Follower, Recording, tail
from scproxy.sources.detect import detect_kind

_POLL_S = 0.1
_BATCH = 256
# Loading a recording carries these options out, or refuses them.
_NEED_LOADING = ("move_to", "derive_motion", "derive_sensors", "smooth", "columns", "where")

# Some events, and the `t` that is time 0. That is None while a growing recording has had no injection.
_Listings = Iterator[tuple[list[Event], float | None]]


@click.command()
@click.argument("source", type=flags.PATH)
@click.option("--conn", type=int, multiple=True, metavar="N", help="Only this connection; repeatable.")
@click.option("--cmd", multiple=True, metavar="NAME", help="Only this command or sensor; repeatable.")
@click.option("--errors", is_flag=True, help="Only refusals, missing replies and failed connections.")
@click.option("-f", "--follow", is_flag=True, help="Keep printing as the recording grows.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each exchange.")
@flags.read_options
def show(
    source: Path, conn: list[int], cmd: list[str], errors: bool, follow: bool, as_json: bool, read: dict[str, Any]
) -> None:
    """List a source's commands, with their replies.

    Any other source than a recording shows its notes and the commands that it would send. The first column has the
    times that --start and --end take. 0 is the first injection.

    \b
    Example:
      scproxy show run.jsonl --cmd location --start 1:30 --end 2m
      scproxy show run.jsonl --errors --follow
    """
    start = -math.inf if read["start"] is None else read["start"]
    end = math.inf if read["end"] is None else read["end"]
    is_recording, needs_reply = detect_kind(source, read["format"]) == "recording", False
    if is_recording and not any(read[option] for option in _NEED_LOADING):
        recording = Recording(source)
        listings = (
            _followed(source) if follow else ((each.listed(), recording.origin or 0) for each in recording.blocks())
        )
        needs_reply = not recording.is_derived
    elif follow:
        raise InputError(f"--follow needs a recording as it is, and {source} is not one")
    else:
        listings = _played(source, read)
    names = {name for given in cmd for name in given.split(",")}

    def wanted(event: Event, origin: float | None) -> bool:
        return (
            start <= _time(event, origin) <= end
            and (not conn or event.conn in conn)
            and (not names or not names.isdisjoint(_names(event)))
            and (not errors or _is_error(event, needs_reply))
        )

    is_filtered = conn or names or errors or (start, end) != (-math.inf, math.inf)
    with (
        suppress(KeyboardInterrupt) if follow else nullcontext(),
        # It would erase results that reach the terminal, also by way of a pipe.
        showing_progress(wanted=not follow and sys.stdout.seekable() and not sys.stdout.isatty()),
    ):
        for events, origin in listings:
            chosen = [each for each in events if wanted(each, origin)] if is_filtered else events
            if as_json:
                lines = [console.json_text(event_json(each)) for each in chosen]
            else:
                lines = [console.render(event_line(each, origin, needs_reply), sys.stdout) for each in chosen]
            is_read = console.write_result("\n".join([*lines, ""]), flush=follow)
            if not is_read or (events and _time(events[-1], origin) > end):
                break


def _followed(path: Path) -> _Listings:
    """Until the recording ends. What is there already waits for the first injection, so that it gets its times."""
    follower, events = Follower(), list[Event]()
    for data in tail(path):
        events += [event for block in follower.feed(data) for event in block.listed()]
        if follower.origin is not None or follower.ended or not data:
            yield events, 0.0 if follower.origin is None and follower.ended else follower.origin
            events = []
        if follower.ended:
            return
        if not data:
            time.sleep(_POLL_S)


def _played(path: Path, read: dict[str, Any]) -> _Listings:
    """A source's notes, and the commands that it would send."""
    from scproxy.api.loading import load

    source, number = load(path, **read), 1
    notes = ((t, encode_event(t, "note", text=text)) for t, text in source.outline.notes)
    commands = (
        (each.t, encode_line(wire_prefix(each.t, 1, COMMAND), each.line, is_json=bool(each.channel)))
        for each in source.commands(*source.span)
    )
    lines = (line for _, line in heapq.merge(notes, commands, key=lambda pair: pair[0]))
    while batch := list(islice(lines, _BATCH)):
        yield decode_events(b"".join(batch), number), 0.0
        number += len(batch)


def _time(event: Event, origin: float | None) -> float:
    return -math.inf if origin is None else round(event.t - origin, 6)


def _names(event: Event) -> list[str]:
    """The command, and for a sensor its type."""
    if isinstance(event, Exchange) and (channel := event.asked.channel):
        return [channel] if channel == "location" else [channel, "sensor"]
    message = event.message if isinstance(event, Exchange) else None
    return [str(message[key]) for key in ("cmd", "type") if key in message] if type(message) is dict else []


def _is_error(event: Event, needs_reply: bool) -> bool:
    if not isinstance(event, Exchange):
        return isinstance(event, Reply | Unfinished | Blocked) or (isinstance(event, Closed) and bool(event.error))
    if event.reply:
        return event.failed
    return not event.is_blank and (needs_reply or (not event.asked.channel and event.message is UNREADABLE))
