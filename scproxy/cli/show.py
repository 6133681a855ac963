import math
import sys
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

import click

from scproxy.cli import console, flags, listings
from scproxy.cli.event_filter import EventFilter
from scproxy.cli.listings import Listing
from scproxy.cli.progress_bar import showing_progress
from scproxy.cli.transcript import event_json
from scproxy.cli.window_fitting import event_lines
from scproxy.cli.wrapping import columns_of
from scproxy.errors import InputError
from scproxy.faults.hiding_places import without_places
from scproxy.recording.events import Event, FaultsChanged
from scproxy.recording.reader import Recording
from scproxy.sources.detect import detect_kind

# With no other reading options than these, a recording is shown as it is, replies and all.
_OPTIONS_WITHOUT_LOADING = ("start", "end", "format", "original", "hold_after")


class _Transcript(NamedTuple):
    """What is listed, and from when to when."""

    listed: Iterator[Listing]
    span: tuple[float, float]
    # Whether its commands should have replies.
    needs_reply: bool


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
    if _is_shown_as_it_is(source, read):
        transcript = _as_it_is(source, read, follow=follow)
    elif follow:
        raise InputError(f"--follow needs a recording as it is, and {source} is not one")
    else:
        transcript = _loaded(source, read)

    start, end = transcript.span
    wanted = EventFilter(
        start=start,
        end=end,
        connections=set(conn),
        names={name for given in cmd for name in given.split(",")},
        only_errors=errors,
        needs_reply=transcript.needs_reply,
    )
    # A bar would erase results that reach the terminal, also by way of a pipe.
    is_written_to_a_file = sys.stdout.seekable() and not sys.stdout.isatty()
    ending_quietly = suppress(KeyboardInterrupt) if follow else nullcontext()
    with ending_quietly, showing_progress(wanted=is_written_to_a_file and not follow):
        _print(transcript.listed, wanted, as_json=as_json, flush=follow)


def _is_shown_as_it_is(source: Path, read: dict[str, Any]) -> bool:
    if detect_kind(source, read["format"]) != "recording":
        return False
    given = [name for name, value in read.items() if value or isinstance(value, float)]
    has_note_as_time = isinstance(read["start"], str) or isinstance(read["end"], str)
    return all(name in _OPTIONS_WITHOUT_LOADING for name in given) and not has_note_as_time


def _as_it_is(source: Path, read: dict[str, Any], *, follow: bool) -> _Transcript:
    recording = Recording(source)
    listed = listings.followed(source) if follow else listings.recorded(recording)
    start = -math.inf if read["start"] is None else read["start"]
    end = math.inf if read["end"] is None else read["end"]
    return _Transcript(listed, span=(start, end), needs_reply=recording.was_played)


def _loaded(source: Path, read: dict[str, Any]) -> _Transcript:
    from scproxy.api.loading import load
    from scproxy.sources.recorded import RecordingSource

    loaded = load(source, **read)
    if isinstance(loaded, RecordingSource) and not loaded.options.changes_values:
        return _Transcript(listings.recorded(loaded.recording), loaded.span, needs_reply=loaded.recording.was_played)
    return _Transcript(listings.played(loaded), loaded.span, needs_reply=False)


def _print(listed: Iterator[Listing], wanted: EventFilter, *, as_json: bool, flush: bool) -> None:
    hide_places = wanted.start > 0 or wanted.end < math.inf
    for events, origin in listed:
        chosen = wanted.chosen(events, origin)
        if as_json:
            lines = [console.json_text(_json(event, hide_places=hide_places)) for event in chosen]
        else:
            lines = _text_lines(chosen, origin, needs_reply=wanted.needs_reply)
        is_read = console.write_result("\n".join([*lines, ""]), flush=flush)
        if not is_read or wanted.is_past_end(events, origin):
            return


def _json(event: Event, *, hide_places: bool) -> dict[str, Any]:
    """A plan's areas may lie outside the part that is shown."""
    stated = event_json(event)
    return without_places(stated) if hide_places and isinstance(event, FaultsChanged) else stated


def _text_lines(events: list[Event], origin: float | None, *, needs_reply: bool) -> list[str]:
    columns = columns_of(sys.stdout)
    return [
        console.render(line, sys.stdout)
        for event in events
        for line in event_lines(event, origin, columns=columns, needs_reply=needs_reply)
    ]
