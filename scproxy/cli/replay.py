"""`scproxy replay`."""

import math
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click
import trio

from scproxy.api.loading import SourceLike, load_each
from scproxy.api.replaying import Replay
from scproxy.cli import flags
from scproxy.cli.completions import completions
from scproxy.cli.console import Styled, is_terminal
from scproxy.cli.page_opening import announce_page
from scproxy.cli.printer import Printer, background_messages
from scproxy.cli.progress_bar import REDRAW_S, bar, showing_progress
from scproxy.cli.replay_summary import print_summary
from scproxy.cli.signals import stop_signals
from scproxy.cli.typed_lines import can_type, typed_lines
from scproxy.errors import InputError
from scproxy.faults.setup import Faults
from scproxy.net.tasks import task_group
from scproxy.player.reports import remove_earlier_reports
from scproxy.player.result import ReplayResult
from scproxy.text import clock

_READING = "Reading the sources"
# For --help. An option that is not named here is one for reading.
_GROUPS = {
    "Targets": "--to --timeout --reconnect --reconnect-timeout",
    "Pace": "--speed --natural --lockstep --date --frame-rate --rate --sensor-rate --scale-speed --loop",
    "Faults": "--noise --drop --faults --seed",
    "Watching and steering": "--ui --tiles --control --paused --end-with-stdin --follow-hunt --quiet --help",
    "Checks": "--assert-no-crash --assert-max-position-error-km --exit-code-on-fail",
    "Results": "--output --app-log --report --junit --force",
    _READING: "",
}
_KEYS = "Enter pauses or resumes; or type seek TIME, speed N, note TEXT; Tab shows more"
_MOST_DIGITS_OF_PASSES = 9


def _passes(text: str) -> float:
    if text == "forever":
        return math.inf
    if not (text.isascii() and text.isdecimal() and len(text) <= _MOST_DIGITS_OF_PASSES):
        raise InputError(f"'{text}' is not a number of passes; put a bare --loop after the source")
    return int(text)


class _ReplayCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """An earlier run's reports go first, so that they cannot outlive even a mistyped option."""
        asks_for_help = "-h" in args or "--help" in args
        if not (ctx.resilient_parsing or asks_for_help):
            lenient = self.make_context(ctx.info_name, list(args), resilient_parsing=True, ignore_unknown_options=True)
            given = lenient.params
            reports = [given[name] for name in ("report", "junit") if given.get(name)]
            remove_earlier_reports(reports, inputs=given.get("sources") or ())
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows: dict[str, list[tuple[str, str]]] = {title: [] for title in _GROUPS}
        for option in self.get_params(ctx):
            row = option.get_help_record(ctx)
            if row and isinstance(option, click.Option):
                rows[_group_of(option)].append(row)
        for title in _GROUPS:
            with formatter.section(title):
                formatter.write_dl(rows[title])


def _group_of(option: click.Option) -> str:
    long_name = max(option.opts, key=len)
    return next((title for title, names in _GROUPS.items() if long_name in names.split()), _READING)


@click.command(cls=_ReplayCommand)
@click.argument("sources", metavar="SOURCE...", type=flags.PATH, nargs=-1, required=True)
@flags.to_option(several=True)
@click.option("--speed", metavar="N|max", default="1", help="Send the same commands this many times faster.")
@click.option("--natural", is_flag=True, help="Play what a phone would report if it really moved that fast.")
@click.option("--lockstep", is_flag=True, help="Make the target's clock follow the run, so that any speed is true.")
@click.option("--date", metavar="DATE", help="Start that clock here, such as 2027-03-14T08:30Z.  [default: now]")
@click.option("--frame-rate", metavar="HZ", help="A page's frames in a second of that clock.  [default: 60 / speed]")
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
@click.option("--timeout", type=flags.TIME, help="How long a reply may take.  [default: 5s; chrome 15s; appium 60s]")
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
@flags.app_log_option
@click.option("--report", type=flags.PATH, metavar="FILE", help="Write the outcome as JSON, also after a failure.")
@click.option("--junit", type=flags.PATH, metavar="FILE", help="Write the assertions as JUnit XML.")
@click.option("-q", "--quiet", is_flag=True, help="Show no progress bar.")
@flags.control_option
@click.option("--paused", is_flag=True, help="Wait at the start, to be steered through --control or --ui.")
@click.option("--end-with-stdin", is_flag=True, help="Quit when standard input closes, as it does when a test dies.")
@click.option("--follow-hunt", is_flag=True, help="Under `scproxy hunt`, play its recording in place of its source.")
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
    follow_hunt: bool,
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
    has_a_keyboard = can_type() and not end_with_stdin
    if paused and not (options["control"] or options["ui"] or has_a_keyboard):
        raise InputError("nothing could resume a run that is --paused; add --control or --ui")
    with showing_progress():
        loaded: Sequence[SourceLike] = load_each(sources, **read)
        if follow_hunt:
            from scproxy.api.hunting import as_hunt_has_it

            loaded = as_hunt_has_it(loaded, faults=Faults(**faults))
        player = Replay(loaded, faults=Faults(**faults), **options)
    if paused:
        player.control("pause")
    with background_messages() as messages:
        show_progress = not quiet and is_terminal(sys.stderr)
        result = trio.run(partial(_play, player, messages, show_progress=show_progress, end_with_stdin=end_with_stdin))
    print_summary(result)
    return result.exit_code


async def _play(player: Replay, messages: Printer, *, show_progress: bool, end_with_stdin: bool) -> ReplayResult:
    def announce() -> None:
        if player.control_address:
            messages.print([f"control on {player.control_address}"])
        if player.ui_url:
            messages.print([announce_page(player.ui_url)])
        if can_type():
            messages.print([_KEYS])

    def offer() -> dict[str, Sequence[str]]:
        return completions(player.action_names, faults=list(player.control("status")["faults"]), notes=player.notes())

    async def interrupt_on_signal() -> None:
        await anext(signals)
        player.interrupt()

    async def draw_progress() -> None:
        while True:
            messages.show_status(_progress(player.control("status")))
            await trio.sleep(REDRAW_S)

    on_end = partial(player.control, "quit") if end_with_stdin else None
    typing = typed_lines(partial(_obey, player, messages), on_end=on_end, printers=[messages], completions=offer)
    with stop_signals() as signals, typing:
        async with task_group() as nursery:
            nursery.start_soon(interrupt_on_signal)
            if show_progress:
                nursery.start_soon(draw_progress)
            return await player.run(announce)


def _obey(player: Replay, messages: Printer, line: str) -> None:
    """An empty line pauses or resumes."""
    if not line:
        line = "resume" if player.control("status")["paused"] else "pause"
    action, _, argument = line.partition(" ")
    try:
        status = player.control(action, argument)
    except InputError as error:
        messages.print([[Styled("error: ", "red"), str(error)]])
        return
    if action == "status":
        messages.print([_progress(status)])
    elif action == "note":
        messages.print([f"noted: {argument.strip()}"])


def _progress(status: dict[str, Any]) -> str:
    start = status["start_s"]
    end = status["end_s"]
    position = status["position_s"]
    share = (position - start) / (end - start) if end > start else 1
    lap = f"  pass {status['pass']}" if status["pass"] > 1 else ""
    return bar(share, f"{clock(position)} / {clock(end)}  {_pace(status)}{lap}  {status['lateness_ms']:.1f} ms late ")


def _pace(status: dict[str, Any]) -> str:
    if status["seeking"]:
        return "seeking"
    if status["paused"]:
        return "paused"
    return "max" if status["speed"] == "max" else f"{status['speed']:g}x"
