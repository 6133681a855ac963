import math
import sys
from functools import partial
from pathlib import Path
from typing import Any

import click
import trio

from scproxy.api.loading import load_each
from scproxy.api.replaying import Replay
from scproxy.cli import console, flags
from scproxy.cli.console import Styled
from scproxy.cli.printer import REDRAW_S, Printer, background_messages, bar, showing_progress
from scproxy.cli.process import announce_page, on_typed_line, stop_signals
from scproxy.errors import InputError
from scproxy.faults.setup import Faults
from scproxy.net.tasks import task_group
from scproxy.player.results import ReplayResult, remove_earlier_results
from scproxy.text import clock, count, fault_counts, percentiles

_READING = "Reading the sources"
# For --help. An option that is not named here is one for reading.
_GROUPS = {
    "Targets": "--to --timeout --reconnect --reconnect-timeout",
    "Pace": "--speed --natural --lockstep --date --rate --sensor-rate --scale-speed --loop",
    "Faults": "--noise --drop --faults --seed",
    "Watching and steering": "--ui --tiles --control --paused --end-with-stdin --quiet --help",
    "Checks": "--assert-no-crash --assert-max-position-error-km --exit-code-on-fail",
    "Results": "--output --report --junit --force",
    _READING: "",
}
_KEYS = "Enter pauses or resumes; or type seek TIME, speed N, note TEXT, start NAME or stop NAME"


def _passes(text: str) -> float:
    if text != "forever" and not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise InputError(f"'{text}' is not a number of passes; put a bare --loop after the source")
    return math.inf if text == "forever" else int(text)


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """An earlier run's results go first, so that they cannot outlive even a mistyped option."""
        if not ctx.resilient_parsing and not {"-h", "--help"} & set(args):
            given = self.make_context(
                ctx.info_name, list(args), resilient_parsing=True, ignore_unknown_options=True
            ).params
            remove_earlier_results(filter(None, (given.get("report"), given.get("junit"))), given.get("sources") or ())
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        titles = {name: title for title, names in _GROUPS.items() for name in names.split()}
        every = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        for title in _GROUPS:
            options = (each for each in every if titles.get(max(each.opts, key=len), _READING) == title)
            with formatter.section(title):
                formatter.write_dl([row for each in options if (row := each.get_help_record(ctx))])


@click.command(cls=_Command)
@click.argument("sources", metavar="SOURCE...", type=flags.PATH, nargs=-1, required=True)
@flags.to_option(several=True)
@click.option("--speed", metavar="N|max", default="1", help="Send the same commands this many times faster.")
@click.option("--natural", is_flag=True, help="Play what a phone would report if it really moved that fast.")
@click.option("--lockstep", is_flag=True, help="Make the target's clock follow the run, so that any speed is true.")
@click.option("--date", metavar="DATE", help="Start that clock here, such as 2027-03-14T08:30Z.  [default: now]")
@click.option("--rate", metavar="HZ", help="Send location at this rate, interpolated.")
@click.option("--sensor-rate", metavar="HZ", help="The same for sensors.")
@click.option(
    "--loop",
    type=flags.Parsed("[N]", _passes),
    is_flag=False,
    flag_value="forever",
    default="1",
    help="Play N times in all, or until stopped.",
)
@click.option("--scale-speed", is_flag=True, help="Multiply speed_mps by --speed, to match the faster track.")
@click.option("--timeout", type=flags.TIME, help="How long a reply may take.  [default: 5s; 60s for appium]")
@click.option("--reconnect", is_flag=True, help="Wait for an agent that goes away, and go on from where it left.")
@click.option("--reconnect-timeout", type=flags.TIME, default="60s", show_default=True, help="The longest wait.")
@click.option(
    "--assert-max-position-error-km",
    type=float,
    metavar="KM",
    help="Fail if the agent's status is ever further than this from the baseline.",
)
@click.option("--assert-no-crash", is_flag=True, help="Fail if the connection drops or a last ping goes unanswered.")
@click.option("--exit-code-on-fail", is_flag=True, expose_value=False, help="Accepted; a failure always sets it.")
@click.option("-o", "--output", type=flags.PATH, metavar="FILE.jsonl", help="Save what was delivered as a recording.")
@click.option("--report", type=flags.PATH, metavar="FILE", help="Write the outcome as JSON, also after a failure.")
@click.option("--junit", type=flags.PATH, metavar="FILE", help="Write the assertions as JUnit XML.")
@click.option("-q", "--quiet", is_flag=True, help="Show no progress bar.")
@flags.control_option
@click.option("--paused", is_flag=True, help="Wait at the start, to be steered through --control or --ui.")
@click.option("--end-with-stdin", is_flag=True, help="Quit when standard input closes, as it does when a test dies.")
@flags.ui_option
@flags.tiles_option
@flags.fault_options
@flags.read_options
@flags.force_option
def replay(
    sources: list[Path],
    read: dict[str, Any],
    faults: dict[str, Any],
    quiet: bool,
    paused: bool,
    end_with_stdin: bool,
    **options: Any,
) -> int:
    """Play a source to an agent, a browser or a device.

    A source is a scenario, a recording, a field trace or a route. Several sources play in turn, and several
    targets all at once.

    \b
    Example:
      scproxy replay drive.gpx --speed 10 --natural
      scproxy replay drive.gpx --to chrome=http://localhost:5173 --faults tunnel --ui
      scproxy replay errand.route --to chrome=9222 --lockstep --speed max
      scproxy replay run.json --to sim --noise 5 --seed 7
      scproxy replay run.json --assert-no-crash --report report.json --junit junit.xml
    """
    if paused and not (options["control"] or options["ui"] or (sys.stdin.isatty() and not end_with_stdin)):
        raise InputError("nothing could resume a run that is --paused; add --control or --ui")
    with showing_progress():
        player = Replay(load_each(sources, **read), faults=Faults(**faults), **options)
    if paused:
        player.control("pause")
    with background_messages() as messages:
        result = trio.run(_play, player, messages, not quiet and sys.stderr.isatty(), end_with_stdin)
    _print_result(result)
    return result.exit_code


async def _play(player: Replay, messages: Printer, show_progress: bool, end_with_stdin: bool) -> ReplayResult:
    def obey(line: str) -> None:
        messages.erase_typed_line()
        toggle = "resume" if player.control("status")["paused"] else "pause"
        action, _, argument = (line or toggle).partition(" ")
        try:
            status = player.control(action, argument)
            messages.print([_progress(status)] if action == "status" else [])
        except InputError as error:
            messages.print([[Styled("error: ", "red"), str(error)]])

    def announce() -> None:
        messages.print([f"control on {player.control_address}"] if player.control_address else [])
        messages.print([announce_page(player.ui_url)] if player.ui_url else [])

    async def interrupt_on_signal() -> None:
        await anext(signals)
        player.interrupt()

    async def draw_progress() -> None:
        while True:
            messages.show_status(_progress(player.control("status")))
            await trio.sleep(REDRAW_S)

    with stop_signals() as signals:
        async with task_group() as nursery:
            if on_typed_line(obey, on_end=partial(player.control, "quit") if end_with_stdin else None):
                messages.print([_KEYS])
            nursery.start_soon(interrupt_on_signal)
            if show_progress:
                nursery.start_soon(draw_progress)
            return await player.run(announce)


def _progress(status: dict[str, Any]) -> str:
    start, position, end = status["start_s"], status["position_s"], status["end_s"]
    share = (position - start) / (end - start) if end > start else 1
    speed = "max" if status["speed"] == "max" else f"{status['speed']:g}x"
    pace = "seeking" if status["seeking"] else "paused" if status["paused"] else speed
    lap = f"  pass {status['pass']}" if status["pass"] > 1 else ""
    return bar(share, f"{clock(position)} / {clock(end)}  {pace}{lap}  {status['lateness_ms']:.1f} ms late ")


def _print_result(result: ReplayResult) -> None:
    for run in result.runs:
        console.result([_verdict(run.ok), f" {run.label}: {run.cause or count(run.commands_sent, 'command')}"])
    if result.commands_sent or not result.error:
        skipped = f", skipped {result.commands_skipped:,}" if result.commands_skipped else ""
        refused = f", {result.refusals:,} refused" if result.refusals else ""
        console.result(f"sent {count(result.commands_sent, 'command')} in {result.duration_s:.2f} s{skipped}{refused}")
        timings = [("lateness", result.lateness_ms), ("reply time", result.reply_time_ms)]
        rows = [[name, percentiles(figures)] for name, figures in timings if figures]
        rows += [["faults", f"{fault_counts(result.faults)}; seed {result.seed}"]] if result.faults else []
        rows += [["not carried", ", ".join(result.not_carried)]] if result.not_carried else []
        rows += [["superseded", count(result.superseded, "sensor reading")]] if result.superseded else []
        console.result_table(rows, "  ")
    if not result.kept_up:
        skipped = "no fix" if result.superseded else "nothing"
        console.result(
            f"the replay could not keep up: {skipped} was skipped, so it ended {result.overrun_s:.2f} s late"
        )
        console.result("to stay on time, send fewer fixes with --rate HZ, or fewer readings with --sensor-rate HZ")
    for each in () if result.runs else result.assertions:
        console.result([_verdict(each.passed), f" {each.name}: {each.message}"])
    if result.error:
        console.write_result("", flush=True)
        console.error(result.error)


def _verdict(passed: bool) -> Styled:
    return Styled("PASS", "green") if passed else Styled("FAIL", "red")
