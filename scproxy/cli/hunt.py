from pathlib import Path
from typing import Any

import click

from scproxy.api import hunting
from scproxy.api.loading import load
from scproxy.cli import console, flags
from scproxy.faults.setup import Faults
from scproxy.hunting.changes import ChangedStretch
from scproxy.hunting.hunt import HuntResult
from scproxy.hunting.runners import command_line
from scproxy.text import count, moment

_STRETCHES_SHOWN = 20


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

    COMMAND is run many times, without a shell. It fails by its exit code. Its `phone` fixture plays a changed recording
    in place of SOURCE; any other test gets that in place of {} and in SCPROXY_SOURCE. Without faults, a source that
    fails the test is cut to a short stretch that still does.

    The exit code is 1 if a breaking run was written, and 0 if every seed passed.

    \b
    Example:
      scproxy hunt drive.gpx --faults city -o bug.jsonl -- pytest test_geofence.py
      scproxy hunt field-trace.gpx -o short.jsonl -- node check.js {}
    """
    loaded = load(source, **read)
    result = hunting.hunt(loaded, Faults(**faults), **settings)
    runs = f"{count(result.runs, 'run')} of the test"
    if not (result.output and result.failure):
        console.result(f"every seed passed: {count(settings['seeds'], 'seed')} in {runs}")
        return 0

    for line in result.failure.output:
        console.say(f"  | {line}")
    console.result(f"wrote {result.output}: {_contents(result, source)}")
    for stretch in result.stretches[:_STRETCHES_SHOWN]:
        console.result(f"  {_stretch_line(stretch)}")
    not_shown = len(result.stretches) - _STRETCHES_SHOWN
    if not_shown > 0:
        console.result(f"  and {not_shown} more, which `scproxy report` lists")
    console.result(f"It fails by {result.failure.how}. Finding it took {runs}.")
    if result.flaky:
        console.result("The test is flaky: on some file it both failed and passed. This one has failed repeatedly.")
    console.result("To see it fail again:")
    console.result(f"  {command_line(settings['test'], result.output, hunted=loaded.paths)}")
    return 1


def _contents(result: HuntResult, source: Path) -> str:
    part = f"{moment(result.start)} to {moment(result.end)} of {source}"
    if result.seed is None:
        return part
    changes = sum(len(stretch.changes) for stretch in result.stretches)
    return f"{part}, with {count(changes, 'change')} from seed {result.seed}"


def _stretch_line(stretch: ChangedStretch) -> str:
    first = stretch.changes[0]
    where = f"at {moment(first.t)}"
    if first.place:
        lat, lng = first.place
        where += f" near {lat:.6f},{lng:.6f}"
    return f"{where}: {stretch}"
