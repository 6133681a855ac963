from pathlib import Path
from typing import Any

import click

from scproxy.api import converting
from scproxy.api.loading import load
from scproxy.cli import options
from scproxy.cli.written import print_written
from scproxy.timeline.options import resolve_tolerances


@click.command()
@click.argument("source", type=options.PATH)
@options.output_option("A .json scenario, a .jsonl recording, or .gpx, .geojson or .csv.")
@options.tolerance_option
@options.only_option
@options.json_option
@options.read_options
@options.force_option
def convert(source: Path, read: dict[str, Any], as_json: bool, **settings: Any) -> None:
    """Turn a recording or a field trace into a compact scenario, or export it.

    The scenario is within tolerance of every sample at that sample's time. That is checked on the file as written.

    \b
    Example:
      scproxy convert run.jsonl -o run.json
      scproxy convert drive.gpx -o drive.json --tolerance 5 --only position
    """
    tolerances = resolve_tolerances(settings["tolerance"])
    print_written(converting.convert(load(source, **read), **settings), tolerances, as_json)
