from pathlib import Path
from typing import Any

import click

from scproxy.api import converting
from scproxy.api.loading import load
from scproxy.cli import flags
from scproxy.cli.progress_bar import showing_progress
from scproxy.cli.written import print_written
from scproxy.faults.setup import Faults


@click.command()
@click.argument("source", type=flags.PATH)
@flags.output_option("A .jsonl recording, a .json scenario, a .route, or .gpx, .geojson or .csv.")
@flags.fault_options
@flags.xcode_option
@flags.json_option
@flags.read_options
@flags.force_option
def mutate(source: Path, faults: dict[str, Any], read: dict[str, Any], as_json: bool, **settings: Any) -> None:
    """Write a copy of a run with faults applied.

    \b
    Example:
      scproxy mutate run.jsonl -o noisy.jsonl --noise 5 --drop 0.1 --seed 7
      scproxy mutate drive.gpx -o canyon.json --faults urban-canyon
    """
    with showing_progress():
        written = converting.mutate(load(source, **read), faults=Faults(**faults), **settings)
    print_written(written, as_json=as_json)
