from pathlib import Path
from typing import Any

import click

from scproxy.analysis.summary_rows import summary_rows
from scproxy.api import inspecting
from scproxy.api.loading import load
from scproxy.cli import console, flags
from scproxy.cli.progress_bar import showing_progress


@click.command()
@click.argument("source", type=flags.PATH)
@flags.json_option
@flags.read_options
def info(source: Path, as_json: bool, read: dict[str, Any]) -> None:
    """Summarise a source: duration, channels, distance and losses.

    \b
    Example:
      scproxy info drive.gpx
      scproxy info run.jsonl --json
    """
    with showing_progress():
        summary = inspecting.info(load(source, **read))
    if as_json:
        console.result_json(summary)
    else:
        console.result_table(summary_rows(summary))
