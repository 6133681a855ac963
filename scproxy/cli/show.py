import math
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import click

from scproxy.analysis.transcript import Item
from scproxy.api.showing import played_items, recorded_items
from scproxy.cli import console, options
from scproxy.cli.exchanges import item_line
from scproxy.errors import InputError
from scproxy.recording.reader import Recording
from scproxy.sources.detect import detect_kind


@click.command()
@click.argument("source", type=options.PATH)
@click.option("--conn", type=int, multiple=True, metavar="N", help="Only this connection; repeatable.")
@click.option("--cmd", multiple=True, metavar="NAME", help="Only this command or sensor; repeatable.")
@click.option("--errors", is_flag=True, help="Only refusals, missing replies and failed connections.")
@click.option("-f", "--follow", is_flag=True, help="Keep printing as the recording grows.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each exchange.")
@options.read_options
def show(
    source: Path, conn: list[int], cmd: list[str], errors: bool, follow: bool, as_json: bool, read: dict[str, Any]
) -> None:
    """Print a recording as paired exchanges, or the commands that any other source would send.

    For a recording, --start and --end are the times in the first column.

    \b
    Example:
      scproxy show run.jsonl --cmd location --start 1:30 --end 2m
      scproxy show run.jsonl --errors --follow
    """
    if detect_kind(source, read["format"]) == "recording":
        recording = Recording(source)
        blocks, needs_reply = recorded_items(recording, follow=follow), not recording.is_derived
    elif follow:
        raise InputError(f"--follow needs a recording, and {source} is not one")
    else:
        blocks, needs_reply = played_items(source, read), False
    start, end = read["start"], math.inf if read["end"] is None else read["end"]
    names = {name for given in cmd for name in given.split(",")}

    def wanted(item: Item) -> bool:
        return (
            start <= item.event["t"] <= end
            and (not conn or item.event["conn"] in conn)
            and (not names or not names.isdisjoint(item.names))
            and (not errors or item.is_error(needs_reply=needs_reply))
        )

    with suppress(KeyboardInterrupt) if follow else nullcontext():
        for block in blocks:
            for item in filter(wanted, block):
                if as_json:
                    console.result_json(item.as_json(), indent=False)
                else:
                    console.result(item_line(item, needs_reply=needs_reply))
            if follow:
                console.write_result("", flush=True)
