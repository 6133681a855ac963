from typing import Any

import click
import trio

from scproxy.api.agent import Agent
from scproxy.bridges.targets import parse_target
from scproxy.cli import flags
from scproxy.cli.descriptors import allow_many_connections
from scproxy.cli.printer import Printer, background_messages
from scproxy.cli.signals import stop_signals
from scproxy.errors import InputError
from scproxy.net.tasks import task_group
from scproxy.protocol.fields import AGENT_PORT, AGENT_VERSION


@click.command()
@flags.listen_option(AGENT_PORT)
@click.option(
    "--platform",
    type=click.Choice(["android", "ios"], case_sensitive=False),
    help="The agent to simulate: android (the default) has no barometer, and ios reports no satellites.",
)
@click.option(
    "--to",
    "targets",
    metavar="BRIDGE",
    multiple=True,
    help="Drive chrome, nmea, emulator, android or another bridge, written as for replay's --to.",
)
@click.option("--delay", type=flags.TIME, default=0.0, help="Answer each command this long after it arrives.")
@click.option(
    "--agent-version",
    metavar="VERSION",
    help=f"The version that ping reports. A client must reject one below {AGENT_VERSION}, which is the default.",
)
def agent(targets: tuple[str, ...], **settings: Any) -> None:
    """Run a simulated agent, or a bridge to a browser or a device.

    \b
    Examples:
      scproxy agent --platform ios --delay 5ms
      scproxy agent --agent-version 0.0.9
      scproxy agent --to emulator
    """
    if len(targets) > 1:
        raise InputError("an agent has one --to; run an agent for each target, each with its own --listen")
    to = targets[0] if targets else None
    service = Agent(to=to, **settings)
    platform = settings["platform"] or "android"
    role = f"driving {parse_target(to)}" if to else f"simulating an {platform} agent"
    allow_many_connections()

    async def serve(messages: Printer) -> None:
        async with service:
            messages.print([role, f"listening on {service.address}"])
            await trio.sleep_forever()

    async def serve_until_stopped() -> None:
        with stop_signals() as signals, background_messages() as messages:
            async with task_group() as nursery:  # So that a signal also ends a bridge's slow start.
                nursery.start_soon(serve, messages)
                await anext(signals)

    trio.run(serve_until_stopped)
