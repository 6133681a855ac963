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
from scproxy.bridges.targets import open_target, parse_target
from scproxy.errors import DiskError, InputError
from scproxy.faults.setup import Faults, FaultSetup
from scproxy.files.access import check_output, claim_fresh
from scproxy.net.address import Address, AddressLike, parse_address
from scproxy.net.control import open_control_port
from scproxy.net.sockets import bound_address, listen, would_reach
from scproxy.page.tiles import TileServer
from scproxy.protocol.fields import AGENT_PORT
from scproxy.proxy.relay import Relay
from scproxy.recording.writer import RecordingWriter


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
        force: bool = False,
        observer: Callable[[bytes], None] | None = None,
    ) -> None:
        self._listen, self._to = parse_address(listen), parse_target(to)
        # As messages name it.
        self.target = str(self._to)
        self._control = None if control is None else parse_address(control)
        for own in (self._listen, self._control):
            if self._to.address and own and would_reach(self._to.address, own):
                raise InputError(f"--to {self._to} points at the proxy itself; give the address of the agent")
        self._faults, self._force, self._observer = FaultSetup(faults), force, observer
        self._ui, self._tiles = ui, tiles
        TileServer.at(tiles)  # Every option is checked before the output is touched.
        self.seed = self._faults.seed
        for entry in self._faults.entries:
            if entry.within and entry.detach_on_start:
                raise InputError(f"'{entry.name}' detaches within an area, so no fix could show that it was left again")
        self._has_own_name = output is not None
        self.path = Path("recordings", f"{datetime.now():%Y-%m-%dT%H-%M-%S}.jsonl") if output is None else Path(output)

    def control(self, action: str, argument: object = "") -> dict[str, Any]:
        """Any action of `scproxy ctl`. Returns the status after it."""
        if self._relay is None or (self._home is None and action not in ("status", "route")):
            raise InputError(f"{action} needs a proxy that is running: call it inside the `with` block")
        return self._call(partial(self._relay.control, action, str(argument)))

    def report_hangs(self) -> None:
        """Record any unfinished line now, instead of after a second of waiting."""
        if self._relay:
            self._call(partial(self._relay.report_hangs, 0))

    @asynccontextmanager
    async def _serving(self) -> AsyncIterator[None]:
        if self.path.suffix.lower() == ".gz":
            raise InputError(f"a live recording is plain text; record to {self.path.stem}, and gzip it afterwards")
        check_output(self.path, inputs=self._faults.files, force=self._force or not self._has_own_name)
        engine = self._faults.engine()
        async with AsyncExitStack() as stack:
            # The file is made last, so a port in use or a page that does not start costs no recording.
            listener = stack.enter_context(listen(self._listen))
            self.address = bound_address(listener)
            agent = await stack.enter_async_context(open_target(self._to))
            self.control_address = await stack.enter_async_context(open_control_port(self._control, self.control))
            header = {
                "listen": str(self.address),
                "agent": self.target if self._to.bridge else str(agent.address),
                **self._faults.header(),
            }
            if self._ui:
                from scproxy.page.live import open_page

                page = await stack.enter_async_context(open_page(self._control_from_page, tiles=self._tiles))
                self.ui_url = page.url
            file = self._create_file()
            writer = stack.enter_context(closing(RecordingWriter(self.path, file, header)))
            writer.observer = self._observer
            self._relay = Relay(listener, agent, writer, engine)
            if self._ui:
                await page.follow(self.path)
            async with self._relay.serving():
                yield
        self._faults.warn_never_due(engine.never_due())

    def _control_from_page(self, action: str, argument: str) -> dict[str, Any]:
        """The page also hears of a run that failed before it had a relay."""
        return self._relay.control(action, argument) if self._relay else {}

    def _create_file(self) -> FileIO:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if self._has_own_name:
                return FileIO(self.path, "w" if self._force else "x")
            self.path, file = claim_fresh(self.path, lambda path: FileIO(path, "x"))
        except OSError as error:
            raise DiskError(f"cannot write the recording {self.path}: {error.strerror}; choose another -o") from None
        return file
