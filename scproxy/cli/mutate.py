from pathlib import Path
from typing import Any

import click

from scproxy.api import mutating
from scproxy.api.faults import Faults
from scproxy.api.loading import load
from scproxy.cli import options
from scproxy.cli.written import print_written


@click.command()
@click.argument("source", type=options.PATH)
@options.output_option("A .jsonl recording, a .json scenario, or .gpx, .geojson or .csv.")
@options.fault_options
@options.json_option
@options.read_options
@options.force_option
def mutate(
    source: Path, output: Path, faults: dict[str, Any], read: dict[str, Any], as_json: bool, force: bool
) -> None:
    """Write a copy of a run with faults applied.

    \b
    Example:
      scproxy mutate run.jsonl -o noisy.jsonl --noise 5 --drop 0.1 --seed 7
      scproxy mutate drive.gpx -o canyon.json --faults urban-canyon
    """
    print_written(mutating.mutate(load(source, **read), output, Faults(**faults), force=force), None, as_json)
