from pathlib import Path
from typing import Any

import click

from scproxy.api import converting
from scproxy.api.loading import load
from scproxy.cli import flags
from scproxy.cli.progress_bar import showing_progress
from scproxy.cli.written import print_written
from scproxy.timeline.options import resolve_tolerances


@click.command()
@click.argument("sources", metavar="SOURCE...", type=flags.PATH, nargs=-1, required=True)
@flags.output_option("A .json scenario, a .route, a .jsonl recording, or .gpx, .geojson or .csv.")
@flags.tolerance_option
@flags.only_option
@click.option("--name", metavar="TEXT", help="Name the scenario. By default it has the name of its source.")
@flags.xcode_option
@flags.json_option
@flags.read_options
@flags.force_option
def convert(sources: list[Path], read: dict[str, Any], as_json: bool, **settings: Any) -> None:
    """Turn any source into a scenario or a route, or export it.

    Either is within tolerance of every sample at that sample's time. That is checked on the file as written.
    Several sources are joined end to end.

    \b
    Example:
      scproxy convert run.jsonl -o run.json
      scproxy convert run.jsonl -o commute.route --start 60 --move-to 48.137,11.575
      scproxy convert drive.gpx -o drive.json --tolerance 5 --only position
      scproxy convert to-work.json back-home.json -o day.json --move-to 59.33,18.07
    """
    tolerances = resolve_tolerances(settings["tolerance"])
    with showing_progress():
        written = converting.convert(load(sources, **read), **settings)
    print_written(written, as_json=as_json, tolerances=tolerances)
