import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import orjson
import trio

from scproxy.api.proxying import Proxy
from scproxy.cli import flags
from scproxy.cli.completions import completions
from scproxy.cli.descriptors import allow_many_connections
from scproxy.cli.page_opening import announce_page
from scproxy.cli.printer import Printer, background_messages
from scproxy.cli.signals import stop_signals
from scproxy.cli.typed_lines import can_type, typed_lines
from scproxy.errors import InputError
from scproxy.faults.change import CHANGE_ACTIONS
from scproxy.faults.setup import Faults
from scproxy.net.control import UnknownActionError
from scproxy.net.tasks import task_group
from scproxy.protocol.fields import PROXY_PORT
from scproxy.proxy.event_log import event_log
from scproxy.recording.reader import Recording
from scproxy.recording.tally import tally_recording
from scproxy.text import count, moment

if TYPE_CHECKING:
    from scproxy.cli.live_view import LiveView

_KEYS = "type a note, or an action such as goto LAT,LNG; Tab lists them; Ctrl-C stops"


@click.command()
@flags.listen_option(PROXY_PORT)
@flags.to_option(several=False)
@flags.output_option("The recording.  [default: recordings/<start time>.jsonl]", required=False)
@click.option("-q", "--quiet", is_flag=True, help="Show no exchanges and no findings.")
@flags.ignore_option
@flags.control_option
@flags.app_log_option
@flags.ui_option
@flags.tiles_option
@flags.fault_options
@flags.force_option
def record(output: Path | None, quiet: bool, ignore: list[str], faults: dict[str, Any], **settings: Any) -> None:
    """Relay between a client and the agent, and record every line.

    Point the client at the port that this listens on, and stop with Ctrl-C. Without a client, drive by hand: type
    an action such as `goto 55.67,12.56`, or click in the page of --ui. Any other typed line becomes a note.

    \b
    Example:
      scproxy record --to sim -o run.jsonl
      scproxy record --ui --to chrome=http://localhost:5173
      scproxy record --listen 19848 --to 19847 --faults urban-canyon --seed 7
    """
    allow_many_connections()
    with ExitStack() as stack:
        messages = stack.enter_context(background_messages())
        exchanges = stack.enter_context(closing(Printer(sys.stdout)))
        view = None if quiet else _live_view(exchanges, ignore)
        proxy = Proxy(output, faults=Faults(**faults), observer=view.observe if view else None, **settings)

        trio.run(_serve_until_stopped, proxy, view, messages, exchanges)

        findings = view.finish() if view else []
        exchanges.close()  # So that the closing line comes last.
        messages.print(_closing_lines(proxy, finding_count=len(findings)))


def _live_view(printer: Printer, ignore: list[str]) -> "LiveView":
    from scproxy.cli.live_view import LiveView

    event_log.disabled = True  # The view shows each event among the traffic.
    return LiveView(printer, ignore)


async def _serve_until_stopped(proxy: Proxy, view: "LiveView | None", messages: Printer, exchanges: Printer) -> None:
    def obey(line: str) -> None:
        if line:
            messages.print(_carry_out(proxy, line).splitlines())

    def offer() -> dict[str, Sequence[str]]:
        return completions(proxy.action_names, faults=list(proxy.control("status")["faults"]))

    with stop_signals() as signals:
        async with proxy, task_group() as nursery:
            messages.print(_opening_lines(proxy))
            if view:
                nursery.start_soon(view.run)
            with typed_lines(obey, printers=[messages, exchanges], completions=offer):
                await anext(signals)


def _opening_lines(proxy: Proxy) -> list[str]:
    seed = f", seed {proxy.seed}" if proxy.has_faults else ""
    lines = [f"recording to {proxy.path} (agent {proxy.target}{seed})"]
    if proxy.control_address:
        lines.append(f"control on {proxy.control_address}")
    if proxy.ui_url:
        lines.append(announce_page(proxy.ui_url))
    lines.append(f"listening on {proxy.address}")
    if can_type():
        lines.append(_KEYS)
    return lines


def _closing_lines(proxy: Proxy, *, finding_count: int) -> list[str]:
    status = proxy.control("status")
    if proxy.path.is_file():
        tally = tally_recording(Recording(proxy.path))
        summary = f"recorded {count(tally.total, 'command')} in {proxy.path}"
        if tally.total:
            summary += f": {tally}"
    else:  # A pipe or a device cannot be read again.
        summary = f"recorded {count(status['commands'], 'command')} in {proxy.path}"
    if finding_count:
        summary += f"; `scproxy lint {proxy.path}` lists {count(finding_count, 'finding')}"

    target = status["target"]
    if target["state"] == "answering":
        return [summary]
    return [f"at the end, the agent had been {target['state']} for {moment(round(target['outage_s'], 1))}", summary]


def _carry_out(proxy: Proxy, line: str) -> str:
    """A typed line is an action if it is a whole, valid one, and otherwise a note. Returns which it was."""
    action, _, argument = line.partition(" ")
    try:
        status = proxy.control(action, argument)
    except UnknownActionError:
        proxy.control("note", line)
        return f"noted: {line}"
    except InputError as error:
        proxy.control("note", line)
        return f"noted: {line} (as an action: {error})"

    match action:
        case "route":
            return str(status["route"])
        case "status":
            return orjson.dumps(status).decode()
        case "undo":
            return f"undone: {status['hand']['undone']}"
        case "note":
            return f"noted: {argument.strip()}"
    if action in CHANGE_ACTIONS:
        return f"done: {line} (seed {proxy.seed})"
    return f"done: {line}"
