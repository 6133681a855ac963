from pathlib import Path
from typing import Any

import click

from scproxy.api import inspecting
from scproxy.api.loading import load, load_pair
from scproxy.cli import console, flags
from scproxy.cli.progress_bar import showing_progress


@click.command()
@click.argument("source", type=flags.PATH)
@click.argument("other", type=flags.PATH, required=False)
@flags.output_option("The HTML page.")
@flags.tiles_option
@flags.read_options
@flags.force_option
def report(source: Path, other: Path | None, output: Path, read: dict[str, Any], **settings: Any) -> None:
    """Draw one or two sources on a page that works offline.

    \b
    Example:
      scproxy report run.jsonl run.json -o run.html
    """
    with showing_progress():
        if other:
            first, second = load_pair(source, other, **read)
            inspecting.report(first, output, other=second, **settings)
        else:
            inspecting.report(load(source, **read), output, **settings)
    console.result(f"wrote {output}")
