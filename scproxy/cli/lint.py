from dataclasses import asdict
from pathlib import Path

import click

from scproxy.api import inspecting
from scproxy.cli import console, flags
from scproxy.cli.progress_bar import showing_progress
from scproxy.cli.transcript import finding_lines
from scproxy.text import count


@click.command()
@click.argument("recordings", metavar="RECORDING...", type=flags.PATH, nargs=-1, required=True)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@flags.ignore_option
@flags.json_option
def lint(recordings: list[Path], strict: bool, ignore: list[str], as_json: bool) -> int:
    """Say what a client did wrong in a recording, and how to mend it.

    \b
    Example:
      scproxy lint run.jsonl --strict --ignore no-ping
    """
    with showing_progress():
        found = [(path, finding) for path in recordings for finding in inspecting.lint(path, ignore=ignore)]
    errors = sum(finding.severity == "error" for _, finding in found)
    warnings = len(found) - errors

    if as_json and len(recordings) == 1:
        console.result_json({"findings": [finding for _, finding in found]})
    elif as_json:
        console.result_json({"findings": [{"file": path, **asdict(finding)} for path, finding in found]})
    else:
        for path, finding in found:
            for line in finding_lines(finding, place=f"{path}:"):
                console.result(line)
        console.result(f"{count(errors, 'error')}, {count(warnings, 'warning')}")
    return 1 if errors or (strict and warnings) else 0
