from pathlib import Path

import click

from scproxy.api import inspecting
from scproxy.cli import console, flags
from scproxy.cli.progress_bar import showing_progress
from scproxy.cli.transcript import finding_lines
from scproxy.text import count


@click.command()
@click.argument("recording", type=flags.PATH)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@flags.ignore_option
@flags.json_option
def lint(recording: Path, strict: bool, ignore: list[str], as_json: bool) -> int:
    """Say what a client did wrong in a recording, and how to mend it.

    \b
    Example:
      scproxy lint run.jsonl --strict --ignore no-ping
    """
    with showing_progress():
        findings = inspecting.lint(recording, ignore=ignore)
    errors = sum(finding.severity == "error" for finding in findings)
    warnings = len(findings) - errors

    if as_json:
        console.result_json({"findings": findings})
    else:
        for finding in findings:
            for line in finding_lines(finding, place=f"{recording}:"):
                console.result(line)
        console.result(f"{count(errors, 'error')}, {count(warnings, 'warning')}")
    return 1 if errors or (strict and warnings) else 0
