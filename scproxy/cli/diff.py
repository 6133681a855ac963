from pathlib import Path
from typing import Any

import click

from scproxy.analysis.comparison import Difference, difference_rows, traffic_rows
from scproxy.api import inspecting
from scproxy.api.loading import load_pair
from scproxy.cli import console, flags
from scproxy.cli.progress_bar import showing_progress
from scproxy.text import moment


@click.command()
@click.argument("a", type=flags.PATH)
@click.argument("b", type=flags.PATH)
@flags.tolerance_option
@flags.only_option
@flags.json_option
@flags.read_options
def diff(a: Path, b: Path, tolerance: dict[str, float], only: str | None, as_json: bool, read: dict[str, Any]) -> int:
    """Compare two sources in time, field by field.

    Two recordings are also compared by their number of values, refusals, unanswered commands and silences, unless
    --only is given. The exit code is 1 when they differ.

    \b
    Example:
      scproxy diff run.jsonl run.json
      scproxy diff drive.gpx noisy.jsonl --only position --tolerance 15
    """
    with showing_progress():
        first, second = load_pair(a, b, **read)
        difference = inspecting.diff(first, second, tolerance=tolerance, only=only or None)
    if as_json:
        console.result_json(difference)
    else:
        headings = ["field", "tolerance", "worst", "at", "mean", "verdict"]
        console.result_table([headings, *difference_rows(difference)])
        if difference.traffic:
            headings = ["channel", "values", "refused", "unanswered", "silences", "verdict"]
            console.result_table([headings, *traffic_rows(difference)])
        console.result(_conclusion(difference))
    return 0 if difference.same else 1


def _conclusion(difference: Difference) -> str:
    verdict = "the same within tolerance" if difference.same else "they differ"
    durations = " and ".join(map(moment, difference.duration_s))
    text = f"{verdict}; they last {durations}"
    if difference.overhang_s:
        text += f", and one goes on sending for {moment(difference.overhang_s)} after the other's end"
    return text
