"""The commands that describe or check a file, and those that help to write one."""

from pathlib import Path
from typing import Any

import click

from scproxy.analysis.comparison import difference_rows
from scproxy.analysis.summary import summary_rows
from scproxy.api import inspecting
from scproxy.api.loading import load, load_pair
from scproxy.cli import console, flags
from scproxy.cli.console import Styled
from scproxy.cli.printer import showing_progress
from scproxy.cli.transcript import finding_lines
from scproxy.errors import InputError
from scproxy.faults.setup import load_plan, preset_path, presets
from scproxy.text import count, moment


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
    if as_json:
        console.result_json({"findings": findings})
    else:
        for finding in findings:
            for line in finding_lines(finding, f"{recording}:"):
                console.result(line)
        console.result(f"{count(errors, 'error')}, {count(len(findings) - errors, 'warning')}")
    return 1 if errors or (strict and findings) else 0


@click.command()
@click.argument("a", type=flags.PATH)
@click.argument("b", type=flags.PATH)
@flags.tolerance_option
@flags.only_option
@flags.json_option
@flags.read_options
def diff(a: Path, b: Path, tolerance: dict[str, float], only: str | None, as_json: bool, read: dict[str, Any]) -> int:
    """Compare two sources in time, field by field.

    The exit code is 1 when they differ.

    \b
    Example:
      scproxy diff run.jsonl run.json
      scproxy diff drive.gpx noisy.jsonl --only position --tolerance 15
    """
    with showing_progress():
        difference = inspecting.diff(*load_pair(a, b, **read), tolerance=tolerance, only=only or "all")
    if as_json:
        console.result_json(difference)
    else:
        headings = ["field", "tolerance", "worst", "at", "mean", "verdict"]
        console.result_table([headings, *difference_rows(difference)])
        durations = " and ".join(map(moment, difference.duration_s))
        verdict = "the same within tolerance" if difference.same else "they differ"
        overhang = f", and one goes on sending for {moment(difference.overhang_s)} after the other's end"
        console.result(f"{verdict}; they last {durations}{overhang if difference.overhang_s else ''}")
    return 0 if difference.same else 1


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
        first, second = load_pair(source, other, **read) if other else (load(source, **read), None)
        inspecting.report(first, output, other=second, **settings)
    console.result(f"wrote {output}")


@click.command()
@click.argument("files", metavar="FILE...", type=flags.PATH, nargs=-1, required=True)
def validate(files: list[Path]) -> int:
    """Check scenarios, fault plans and routes.

    \b
    Example:
      scproxy validate scenarios/urban-canyon.json scenarios/delivery.route my-plan.yaml
    """
    code = 0
    for file in files:
        try:
            result = inspecting.validate(file)
        except InputError as error:
            console.error(str(error))
            code = error.exit_code
            continue
        if result.errors:
            code = max(code, 1)
        for severity, colour, problems in (("error", "red", result.errors), ("warning", "yellow", result.warnings)):
            for problem in problems:
                console.result([f"{file}: ", Styled(severity, colour), f": {problem}"])
        if not result.errors:
            console.result([f"{file}: ", Styled("ok", "green"), f", a valid {result.kind}"])
    return code


@click.command()
@click.argument(
    "preset",
    required=False,
    shell_complete=lambda _ctx, _param, typed: [name for name in presets() if name.startswith(typed)],
)
def faults(preset: str | None) -> None:
    """List the fault presets, or print one to copy and edit.

    \b
    Example:
      scproxy faults
      scproxy faults tunnel > my-plan.yaml
    """
    if preset:
        console.write_result(preset_path(preset).read_text("utf-8"))
    else:
        console.result_table([[name, load_plan(path).description] for name, path in presets().items()])


@click.command()
@click.argument("kind", type=click.Choice(["scenario", "plan"]))
def schema(kind: inspecting.Kind) -> None:
    """Print the JSON Schema of scenarios or fault plans.

    \b
    Example:
      scproxy schema plan > plan.schema.json
    """
    console.result_json(inspecting.json_schema(kind))
