from pathlib import Path
from typing import Any

import click

from scproxy.analysis.summary_rows import summary_rows
from scproxy.api import inspecting
from scproxy.api.loading import load_each
from scproxy.cli import console, flags
from scproxy.cli.progress_bar import showing_progress


@click.command()
@click.argument("sources", metavar="SOURCE...", type=flags.PATH, nargs=-1, required=True)
@flags.json_option
@flags.read_options
def info(sources: list[Path], as_json: bool, read: dict[str, Any]) -> None:
    """Summarise sources: duration, channels, distance and stops.

    With several, --json prints a list, in which each summary has its `file`.

    \b
    Example:
      scproxy info drive.gpx
      scproxy info run.jsonl --json
    """
    with showing_progress():
        summaries = [inspecting.info(source) for source in load_each(sources, **read)]
    if len(summaries) > 1:
        summaries = [{"file": str(path), **summary} for path, summary in zip(sources, summaries, strict=True)]

    if as_json:
        console.result_json(summaries if len(summaries) > 1 else summaries[0])
        return
    for number, summary in enumerate(summaries):
        if number > 0:
            console.result()
        heading = [("file", summary["file"])] if "file" in summary else []
        console.result_table([*heading, *summary_rows(summary)])
