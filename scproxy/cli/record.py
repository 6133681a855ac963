import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import click
import orjson
import trio

from scproxy.api.proxying import Proxy
from scproxy.cli import flags
from scproxy.cli.descriptors import allow_many_connections
from scproxy.cli.page_opening import announce_page
from scproxy.cli.printer import Printer, background_messages
from scproxy.cli.signals import stop_signals
from scproxy.cli.typed_lines import on_typed_line
from scproxy.errors import InputError
from scproxy.faults.setup import Faults
from scproxy.net.control import UnknownActionError
from scproxy.net.tasks import task_group
from scproxy.protocol.fields import PROXY_PORT
from scproxy.text import count

_KEYS = (
    "type goto LAT,LNG, travel LAT,LNG... [SPEED], wait TIME, halt, lose, recover, then ACTION, undo, or a note; "
    "Ctrl-C stops"
)


@click.command()
@flags.listen_option(PROXY_PORT)
@flags.to_option(several=False)
@flags.output_option("The recording.  [default: recordings/<start time>.jsonl]", required=False)
@click.option("-q", "--quiet", is_flag=True, help="Show no exchanges and no findings.")
@flags.ignore_option
@flags.control_option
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
        messages, view = stack.enter_context(background_messages()), None
        if not quiet:
            from scproxy.cli.live_view import LiveView

            view = LiveView(stack.enter_context(closing(Printer(sys.stdout))), ignore)
        proxy = Proxy(output, faults=Faults(**faults), observer=view.observe if view else None, **settings)

        def obey(line: str) -> None:
            if line:
                messages.print(_carry_out(proxy, line).splitlines())

        async def serve() -> None:
            with stop_signals() as signals:
                async with proxy, task_group() as nursery:
                    lines = [f"recording to {proxy.path} (agent {proxy.target}, seed {proxy.seed})"]
                    lines += [f"control on {proxy.control_address}"] if proxy.control_address else []
                    lines += [announce_page(proxy.ui_url)] if proxy.ui_url else []
                    lines += [f"listening on {proxy.address}"]
                    lines += [_KEYS] if on_typed_line(obey) else []
                    messages.print(lines)
                    if view:
                        nursery.start_soon(view.run)
                    await anext(signals)

        trio.run(serve)
        findings = view.finish() if view else []
        advice = f"; `scproxy lint {proxy.path}` lists {count(len(findings), 'finding')}" if findings else ""
        messages.print([f"recorded {count(proxy.control('status')['commands'], 'command')} in {proxy.path}{advice}"])


def _carry_out(proxy: Proxy, line: str) -> str:
    """A typed line is an action if it is a whole, valid one, and otherwise a note. Returns which it was."""
    action, _, argument = line.partition(" ")
    try:
        status = proxy.control(action, argument)
    except InputError as error:
        proxy.control("note", line)
        return f"noted: {line}" + ("" if isinstance(error, UnknownActionError) else f" (as an action: {error})")
    if action == "route":
        return str(status["route"])
    if action == "status":
        return orjson.dumps(status).decode()
    return f"noted: {argument.strip()}" if action == "note" else f"done: {line}"
