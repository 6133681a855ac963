"""What `scproxy replay` prints when the run is over."""

from scproxy.cli import console
from scproxy.cli.console import Styled
from scproxy.player.result import ReplayResult
from scproxy.recording.tally import Fate, Tally
from scproxy.text import count, fault_counts, moment, percentiles


def print_summary(result: ReplayResult) -> None:
    for run in result.runs:
        console.result([_verdict(run.ok), f" {run.label}: {run.cause or count(run.commands_sent, 'command')}"])
    tally = _tally(result)
    if tally.total or not result.error:
        console.result(f"sent {count(result.commands_sent, 'command')} in {result.duration_s:.2f} s: {tally}")
        console.result_table(_details(result), "  ")
    if not result.kept_up:
        _print_overrun(result)
    if not result.runs:
        for assertion in result.assertions:
            console.result([_verdict(assertion.passed), f" {assertion.name}: {assertion.message}"])
    if result.error:
        console.write_result("", flush=True)
        console.error(result.error)


def _tally(result: ReplayResult) -> Tally:
    """For its words, which are those of `info`."""
    tally = Tally()
    tally.add(None, Fate.ACCEPTED, result.commands_accepted)
    tally.add(None, Fate.REFUSED, result.refusals - result.refusals_by_faults)
    tally.add(None, Fate.REFUSED_BY_FAULT, result.refusals_by_faults)
    tally.add(None, Fate.UNANSWERED, result.commands_unanswered)
    tally.add(None, Fate.SKIPPED, result.commands_skipped)
    return tally


def _details(result: ReplayResult) -> list[list[str]]:
    timings = {"lateness": result.lateness_ms, "reply time": result.reply_time_ms}
    rows = [[name, percentiles(figures)] for name, figures in timings.items() if figures]
    if result.faults:
        rows.append(["faults", f"{fault_counts(result.faults)}; seed {result.seed}"])
    if result.not_carried:
        rows.append(["not carried", ", ".join(result.not_carried)])
    if result.superseded:
        rows.append(["superseded", count(result.superseded, "sensor reading")])
    for each in result.out_of_step:
        rows.append(["out of step", f"{each['kind']} {each['url']}, {count(each['count'], 'time')}"])
    if result.outages:
        longest = max(result.outages, key=lambda outage: outage["seconds"])
        length = f"{longest['seconds']:.1f} s, at {moment(longest['t'])}"
        rows.append(["outages", f"{len(result.outages):,}; the longest took {length}"])
    if result.failed_at_s is not None and not result.runs:
        rows.append(["failed at", moment(result.failed_at_s)])
    return rows


def _print_overrun(result: ReplayResult) -> None:
    skipped = "no fix" if result.superseded else "nothing"
    console.result(f"the replay could not keep up: {skipped} was skipped, so it ended {result.overrun_s:.2f} s late")
    console.result("to stay on time, send fewer fixes with --rate HZ, or fewer readings with --sensor-rate HZ")


def _verdict(passed: bool) -> Styled:
    return Styled("PASS", "green") if passed else Styled("FAIL", "red")
