"""The page of a live run, as the proxy or the player sees it.

Reading, drawing and serving happen in another process (website.py), so that they can never hold up traffic. It follows
recordings as they grow. This side carries out the actions that come from there, and writes a replay's account for it.

    this side sends, as pickles                the other side sends, as lines of JSON
    the TileServer
                                               its address, and a folder for files
    the RunFiles
                                               an action and its argument
    an ActionAnswer                            ... and so on, until:
    a last ActionAnswer, with the exit code
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson
import trio

from scproxy.errors import InputError, NetworkError, ScproxyError
from scproxy.net.control import Control
from scproxy.net.process_group import OWN_GROUP
from scproxy.net.tasks import task_group
from scproxy.page.tiles import TileServer

if TYPE_CHECKING:
    from scproxy.page.account_files import AccountFiles
    from scproxy.player.account import AccountEvent
    from scproxy.sources.source import Source

log = logging.getLogger(__name__)

_LONGEST_SEND_S = 20


class RunFiles(NamedTuple):
    """Where the page finds the run."""

    # By name: the one recording of `record`, or one for each target of a replay.
    recordings: dict[str, Path]
    # For a replay: a recording of what concerns no one target, and the sources by name.
    story: Path | None
    sources: dict[str, "Source"]


class ActionAnswer(NamedTuple):
    status: dict[str, Any]
    error: str | None = None
    # Only in the last one, which comes unasked.
    exit_code: int | None = None


class LivePage:
    url: str

    def __init__(self, process: trio.Process, control: Control) -> None:
        assert process.stdio
        self._pipes = process.stdio
        self._control = control
        self._sending = trio.Lock()
        self._received = bytearray()
        self._account: AccountFiles | None = None

    async def start(self, tiles: TileServer, nursery: trio.Nursery) -> None:
        await self._send(tiles)
        greeting = await self._receive()
        if greeting is None:
            raise NetworkError("the page's server did not start; run again without --ui")
        self.url = greeting["url"]
        self._folder = Path(greeting["folder"])
        self._nursery = nursery
        nursery.start_soon(self._answer_forever)

    async def follow(self, recording: Path) -> None:
        """Shows a growing recording, once its header is written."""
        await self._send(RunFiles({recording.name: recording.absolute()}, story=None, sources={}))

    def read(self, event: "AccountEvent") -> None:
        """Takes a replay's account, from its first event on."""
        with suppress(OSError):  # A full disk stops the page, and not the run.
            if self._account:
                self._account.read(event)
            else:
                self._begin_account(event)

    async def leave(self, failure: ScproxyError | None) -> None:
        """Says how the run ended. The route of a test by hand goes along, so that it can still be downloaded."""
        with trio.CancelScope(shield=True):
            status = self._carry_out("route", "").status
            exit_code = failure.exit_code if failure else 0
            await self._send(ActionAnswer(status, error=str(failure or ""), exit_code=exit_code))
            await self._pipes.aclose()
        if self._account:
            self._account.close()

    def _begin_account(self, started: "AccountEvent") -> None:
        from scproxy.page.account_files import AccountFiles  # `record` starts without the player.

        self._account = AccountFiles(self._folder, started)
        self._nursery.start_soon(self._send, self._account.files)

    async def _send(self, message: object) -> None:
        """The files are brought up to date first, so the page never hears of more than it can read."""
        if self._account:
            self._account.flush()
        # Half a message would garble all that follow.
        with suppress(trio.BrokenResourceError), trio.move_on_after(_LONGEST_SEND_S, shield=True):
            async with self._sending:
                await self._pipes.send_all(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    async def _receive(self) -> Any:
        """None once the process has gone."""
        while b"\n" not in self._received:
            chunk = await self._pipes.receive_some()
            if not chunk:
                return None
            self._received += chunk
        line, _, self._received = self._received.partition(b"\n")
        return orjson.loads(line)

    async def _answer_forever(self) -> None:
        while request := await self._receive():
            action, argument = request
            await self._send(self._carry_out(action, argument))
        log.warning("the page's server has stopped; the run goes on without it")

    def _carry_out(self, action: str, argument: str) -> ActionAnswer:
        try:
            return ActionAnswer(self._control(action, argument))
        except InputError as error:
            return ActionAnswer(self._control("status", ""), error=str(error))


@asynccontextmanager
async def open_page(control: Control, *, tiles: str | None = None) -> AsyncIterator[LivePage]:
    """Serves a page while the body runs. It shows the recording that it follows, or the account that it reads."""
    tile_server = TileServer.at(tiles)
    process = await trio.lowlevel.open_process(
        [sys.executable, "-P", "-m", "scproxy.page.website"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # It imports what this process does, and the terminal's Ctrl-C does not reach it.
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        **OWN_GROUP,
    )
    page = LivePage(process, control)
    failure = None
    try:
        async with task_group() as nursery:
            await page.start(tile_server, nursery)
            yield page
    except ScproxyError as error:
        failure = error
        raise
    finally:
        await page.leave(failure)
        # It stays for as long as its page is open. Whoever is still here then must not keep its remains.
        threading.Thread(target=trio.run, args=[process.wait], daemon=True).start()
