"""`record`: the recording proxy, as a context manager."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from datetime import datetime
from functools import partial
from io import FileIO
from pathlib import Path
from typing import Any

from scproxy.api.service import Service
from scproxy.bridges.targets import open_target, parse_target, warn_unless_any_has_app_log
from scproxy.errors import DiskError, InputError
from scproxy.faults.setup import Faults, FaultSetup
from scproxy.files.access import check_output, claim_fresh
from scproxy.net.address import Address, AddressLike, parse_address
from scproxy.net.control import open_control_port
from scproxy.net.sockets import bound_address, listen, would_reach
from scproxy.page.tiles import TileServer
from scproxy.protocol.fields import AGENT_PORT
from scproxy.proxy.app_log_writer import AppLogWriter
from scproxy.proxy.fault_actions import check_entries
from scproxy.proxy.relay import Relay
from scproxy.recording.writer import RecordingWriter

# These only ask, and change nothing.
_ACTIONS_AFTER_THE_END = ("status", "route")


class Proxy(Service):
    """A recording proxy in front of the agent or bridge at `to`, or of a simulated agent for "sim".

    `observer` is given each block of whole lines as it is added to the recording.
    """

    control_address: Address | None = None
    ui_url: str | None = None
    _relay: Relay | None = None

    def __init__(
        self,
        output: str | os.PathLike[str] | None = None,
        *,
        listen: AddressLike = 0,
        to: AddressLike = AGENT_PORT,
        faults: Faults | None = None,
        control: AddressLike | None = None,
        ui: bool = False,
        tiles: str | None = None,
        app_log: bool = False,
        force: bool = False,
        observer: Callable[[bytes], None] | None = None,
    ) -> None:
        self._listen = parse_address(listen)
        self._to = parse_target(to)
        self._control = None if control is None else parse_address(control)
        self._faults = FaultSetup(faults)
        self._ui = ui
        self._tiles = tiles
        self._wants_app_log = app_log
        self._force = force
        self._observer = observer
        self._is_output_named = output is not None
        self._check_options()

        # As messages name it.
        self.target = str(self._to)
        self.seed = self._faults.seed
        self.has_faults = bool(self._faults.summary)
        self.path = _dated_path() if output is None else Path(output)

    def control(self, action: str, argument: object = "") -> dict[str, Any]:
        """Any action of `scproxy ctl`. Returns the status after it."""
        has_ended = self._home is None
        if self._relay is None or (has_ended and action not in _ACTIONS_AFTER_THE_END):
            raise InputError(f"{action} needs a proxy that is running: call it inside the `with` block")
        return self._call(partial(self._relay.control, action, argument))

    @property
    def action_names(self) -> list[str]:
        """What `control` takes, once the proxy is running."""
        return ["status", *self._relay.handlers()] if self._relay else []

    def report_hangs(self) -> None:
        """Record any unfinished line now, instead of after a second of waiting."""
        if self._relay:
            self._call(partial(self._relay.report_hangs, 0))

    def _check_options(self) -> None:
        """Every option is checked before the output is touched."""
        for own_address in (self._listen, self._control):
            if self._to.address and own_address and would_reach(self._to.address, own_address):
                raise InputError(f"--to {self._to} points at the proxy itself; give the address of the agent")
        TileServer.at(self._tiles)
        if self._wants_app_log:
            warn_unless_any_has_app_log([self._to])
        check_entries(self._faults.entries)

    def _check_output(self) -> None:
        if self.path.suffix.lower() == ".gz":
            raise InputError(f"a live recording is plain text; record to {self.path.stem}, and gzip it afterwards")
        # A name of our own choosing gets a number if it is taken.
        may_exist = self._force or not self._is_output_named
        check_output(self.path, inputs=self._faults.files, force=may_exist)

    @asynccontextmanager
    async def _serving(self) -> AsyncIterator[None]:
        self._check_output()
        async with AsyncExitStack() as stack:
            listener = stack.enter_context(listen(self._listen))
            self.address = bound_address(listener)
            app_log = AppLogWriter()
            on_log = app_log.take if self._wants_app_log else None
            agent = await stack.enter_async_context(open_target(self._to, on_log=on_log))
            self.control_address = await stack.enter_async_context(open_control_port(self._control, self.control))
            if self._ui:
                from scproxy.page.live import open_page

                page = await stack.enter_async_context(open_page(self._control_from_page, tiles=self._tiles))
                self.ui_url = page.url

            # The file is made last, so a port in use or a page that does not start costs no recording.
            writer = stack.enter_context(closing(self._open_recording(agent.address)))
            stack.enter_context(app_log.writing_to(writer))
            self._relay = Relay(listener, agent, writer, self._faults)
            if self._ui:
                await page.follow(self.path)
            async with self._relay.serving():
                yield
        self._faults.warn_never_due(self._relay.engine.never_due())

    def _open_recording(self, agent_address: Address) -> RecordingWriter:
        header = {
            "listen": str(self.address),
            "agent": self.target if self._to.bridge else str(agent_address),
            **self._faults.header(),
        }
        file = self._create_file()
        writer = RecordingWriter(self.path, file, header)
        writer.observer = self._observer
        return writer

    def _control_from_page(self, action: str, argument: str) -> dict[str, Any]:
        """The page also hears of a run that failed before it had a relay."""
        return self._relay.control(action, argument) if self._relay else {}

    def _create_file(self) -> FileIO:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if self._is_output_named:
                return FileIO(self.path, "w" if self._force else "x")
            self.path, file = claim_fresh(self.path, lambda path: FileIO(path, "x"))
        except OSError as error:
            raise DiskError(f"cannot write the recording {self.path}: {error.strerror}; choose another -o") from None
        return file


def _dated_path() -> Path:
    return Path("recordings", f"{datetime.now():%Y-%m-%dT%H-%M-%S}.jsonl")
