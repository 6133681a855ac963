"""`convert`, `mutate` and `hunt`: the commands that write a run."""

from pathlib import Path
from typing import Any

import click

from scproxy.api import converting, hunting
from scproxy.api.loading import load
from scproxy.cli import console, flags
from scproxy.cli.printer import showing_progress
from scproxy.faults.setup import Faults
from scproxy.outputs.writing import Written
from scproxy.protocol.fields import QUANTITIES
from scproxy.text import count, fault_counts, moment, quantity
from scproxy.timeline.options import resolve_tolerances

_STRETCHES_SHOWN = 20


@click.command()
@click.argument("sources", metavar="SOURCE...", type=flags.PATH, nargs=-1, required=True)
@flags.output_option("A .json scenario, a .jsonl recording, or .gpx, .geojson or .csv.")
@flags.tolerance_option
@flags.only_option
@flags.xcode_option
@flags.json_option
@flags.read_options
@flags.force_option
def convert(sources: list[Path], read: dict[str, Any], as_json: bool, **settings: Any) -> None:
    """Turn any source into a compact scenario, or export it.

    The scenario is within tolerance of every sample at that sample's time. That is checked on the file as written.
    Several sources are joined end to end.

    \b
    Example:
      scproxy convert run.jsonl -o run.json
      scproxy convert drive.gpx -o drive.json --tolerance 5 --only position
      scproxy convert to-work.json back-home.json -o day.json --move-to 59.33,18.07
    """
    tolerances = resolve_tolerances(settings["tolerance"])
    with showing_progress():
        written = converting.convert(load(sources, **read), **settings)
    _print_written(written, tolerances, as_json)


def _print_written(written: Written, tolerances: dict[str, float] | None, as_json: bool) -> None:
    if as_json:
        console.result_json(written)
        return
    keyframes = "" if written.keyframes is None else f" in, {count(written.keyframes, 'keyframe')} out"
    faults = "" if written.seed is None else f"; {fault_counts(written.faults)}; seed {written.seed}"
    console.result(f"wrote {written.output}: {count(written.samples, 'sample')}{keyframes}{faults}")
    if tolerances and written.max_error:
        rows = [
            [name, *(quantity(value, QUANTITIES[name].unit) for value in (error, tolerances[name]))]
            for name, error in written.max_error.items()
        ]
        console.result_table([["field", "worst error", "tolerance"], *rows], "  ")


@click.command()
@click.argument("source", type=flags.PATH)
@flags.output_option("A .jsonl recording, a .json scenario, or .gpx, .geojson or .csv.")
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
    _print_written(written, None, as_json)


@click.command()
@click.argument("source", type=flags.PATH)
@click.argument("test", metavar="-- COMMAND...", nargs=-1, required=True)
@flags.output_option("The .jsonl recording that breaks the test.")
@flags.fault_options
@click.option("--seeds", metavar="N", default=20, show_default=True, help="How many seeds to try, from --seed or 1 up.")
@click.option("--timeout", type=flags.TIME, help="A run of the test that takes longer has failed.")
@flags.read_options
@flags.force_option
def hunt(source: Path, faults: dict[str, Any], read: dict[str, Any], **settings: Any) -> int:
    """Find the few faults that break your test.

    COMMAND is run many times, without a shell. It gets a recording in place of {} and in SCPROXY_SOURCE, and fails by
    its exit code. Without faults, a source that fails the test is cut to a short stretch that still does.

    The exit code is 1 if a breaking run was written, and 0 if every seed passed.

    \b
    Example:
      scproxy hunt drive.gpx --faults city -o bug.jsonl -- pytest test_geofence.py
      scproxy hunt field-trace.gpx -o short.jsonl -- node check.js {}
    """
    result = hunting.hunt(load(source, **read), Faults(**faults), **settings)
    runs = f"{count(result.runs, 'run')} of the test"
    if not result.failure:
        console.result(f"every seed passed: {count(settings['seeds'], 'seed')} in {runs}")
        return 0
    for line in result.failure.output:
        console.say(f"  | {line}")
    origin = f"{moment(result.start)} to {moment(result.end)} of {source}"
    if result.seed is not None:
        changes = sum(len(stretch.changes) for stretch in result.stretches)
        origin += f", with {count(changes, 'change')} from seed {result.seed}"
    console.result(f"wrote {result.output}: {origin}")
    for stretch in result.stretches[:_STRETCHES_SHOWN]:
        first = stretch.changes[0]
        place = f" near {first.place[0]:.6f},{first.place[1]:.6f}" if first.place else ""
        console.result(f"  at {moment(first.t)}{place}: {stretch}")
    if len(result.stretches) > _STRETCHES_SHOWN:
        console.result(f"  and {len(result.stretches) - _STRETCHES_SHOWN} more, which `scproxy report` lists")
    console.result(f"It fails by {result.failure.how}. Finding it took {runs}.")
    return 1
