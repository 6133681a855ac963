"""The process that serves a live page. live.py starts it and answers its actions. It stays while a page is open."""

import contextlib
import hmac
import logging
import math
import os
import pickle
import queue
import secrets
import sys
import threading
import time
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import msgspec
import orjson
from websockets import ConnectionClosed, Headers, Request, Response
from websockets.sync.server import ServerConnection, serve

from scproxy.errors import ScproxyError
from scproxy.outputs.writing import SCENARIO, write_plain
from scproxy.page.content import Content, RunOutcome
from scproxy.page.live import ActionAnswer, RunFiles
from scproxy.page.live_run import LiveRun
from scproxy.page.markup import document
from scproxy.page.packing import pack
from scproxy.page.tiles import TileServer
from scproxy.units import parse_time

_STATUS_EVERY_S = 0.25
_LOOK_EVERY_S = 0.05
# After sending a change it rests, and so does the browser. That leaves the machine to the run, however long it grows.
_LEAST_REST_S = 0.3
_LONGEST_REST_S = 3
_REST_PER_SECOND_OF_WORK = 5
# After the run, for a page that is opened late or reloaded.
_WAIT_FOR_PAGE_S = 30
_LARGEST_REQUEST = 64 * 1024
_HEADERS = {
    "Connection": "close",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "strict-origin",
}
_RUN_IS_OVER = ActionAnswer({}, error="The run has ended.")
_KILLED = RunOutcome(exit_code=None)


class Website:
    """The main thread listens to the run. Each open page has one thread for its actions, and one that feeds it."""

    _run: LiveRun

    def __init__(self, tiles: TileServer, folder: Path) -> None:
        self._tiles = tiles
        self._folder = folder
        # By the start of the token, a browser in lockstep knows to leave this page in real time.
        self._token = f"scproxy-{secrets.token_urlsafe(24)}"
        self._reading = threading.Lock()
        self._asking = threading.Lock()
        self._answers: queue.SimpleQueue[ActionAnswer] = queue.SimpleQueue()
        self._is_over = False
        # How far a replay had played at its latest answer. Its files hold all that was answered by then.
        self._played_s: float | None = None
        self._page_seen_at = -math.inf
        self._server = serve(
            self._attend,
            host="127.0.0.1",
            port=0,
            process_request=self._route,
            compression=None,
            server_header=None,
            max_size=_LARGEST_REQUEST,
            ping_timeout=None,
            close_timeout=0.5,
        )
        self._port = self._server.socket.getsockname()[1]

    def run(self) -> None:
        _tell_run({"url": f"http://127.0.0.1:{self._port}/?token={self._token}", "folder": str(self._folder)})
        files = _hear_from_run()
        if not isinstance(files, RunFiles):
            return
        try:
            self._run = LiveRun(files)
        except ScproxyError:  # A short run may have removed its file.
            return
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        outcome = self._pass_answers_on()

        # Whoever reads the run's output to its end must not have to wait for this process.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
        self._is_over = True
        self._answers.put(_RUN_IS_OVER)
        with self._reading:
            self._run.end(outcome)
        while time.monotonic() < self._page_seen_at + _WAIT_FOR_PAGE_S:
            time.sleep(1)

    def _pass_answers_on(self) -> RunOutcome:
        """Until the run ends."""
        while answer := _hear_from_run():
            if answer.exit_code is not None:
                self._page_seen_at = time.monotonic()
                return RunOutcome(answer.exit_code, cause=answer.error, route=answer.status.get("route"))
            self._played_s = answer.status.get("played_s")
            self._answers.put(answer)
        return _KILLED

    def _route(self, connection: ServerConnection, request: Request) -> Response | None:
        """Answers a request, or returns None to let it become a page's socket."""
        url = urlsplit(request.path)
        query = dict(parse_qsl(url.query))
        if not self._admits(request.headers, query.get("token", "")):
            return _response(HTTPStatus.FORBIDDEN, b"Open the address from the `ui on` line, with its token.\n")
        if url.path == "/socket":
            return None
        if url.path == "/":
            return _response(HTTPStatus.OK, document(self._tiles, live_at=request.headers["Host"]), "text/html")
        if url.path != "/scenario":
            return _response(HTTPStatus.NOT_FOUND, b"There is no such page.\n")
        try:
            return _response(HTTPStatus.OK, self._scenario(query), "application/json")
        except ScproxyError as error:
            return _response(HTTPStatus.CONFLICT, str(error).encode(errors="replace"))

    def _admits(self, headers: Headers, token: str) -> bool:
        """A foreign Host is another site's name that was pointed at this machine."""
        hosts = headers.get_all("Host")
        if hosts not in ([f"127.0.0.1:{self._port}"], [f"localhost:{self._port}"]):
            return False
        if headers.get_all("Origin") not in ([], [f"http://{hosts[0]}"]):
            return False
        return hmac.compare_digest(token.encode(), self._token.encode())

    def _scenario(self, query: dict[str, str]) -> bytes:
        """What the first target has got so far, as `convert` would write it."""
        start = parse_time(query.get("start", 0))
        end = parse_time(query["end"]) if "end" in query else None
        path = self._folder / "scenario.json"
        with self._reading:
            write_plain(self._run.sent(start=start, end=end), path, SCENARIO, tolerances=None)
            return path.read_bytes()

    def _attend(self, page: ServerConnection) -> None:
        """Carries out a page's actions, and tells it the status whenever there is none."""
        with contextlib.suppress(ConnectionClosed, msgspec.DecodeError):
            self._tell_status(page)
            threading.Thread(target=self._feed, args=[page], daemon=True).start()
            while True:
                try:
                    request = page.recv(timeout=_STATUS_EVERY_S)
                except TimeoutError:
                    self._tell_status(page)
                    continue
                action, argument = msgspec.json.decode(request, type=tuple[str, str])
                answer = self._ask_run(action, argument)
                _tell_page(page, status=answer.status or None, error=answer.error, answer=True)

    def _tell_status(self, page: ServerConnection) -> None:
        if status := self._ask_run("status", "").status:
            _tell_page(page, status=status)

    def _ask_run(self, action: str, argument: str) -> ActionAnswer:
        self._page_seen_at = time.monotonic()
        with self._asking:
            if self._is_over:
                return _RUN_IS_OVER
            _tell_run([action, argument])
            return self._answers.get()

    def _feed(self, page: ServerConnection) -> None:
        with contextlib.suppress(ConnectionClosed):
            try:
                self._send_changes(page)
            except (ScproxyError, OSError) as error:
                _tell_page(page, error=f"The page cannot follow the run: {error}")

    def _send_changes(self, page: ServerConnection) -> None:
        """Sends a page the whole run, and then what changes. A slow page only gets fewer, larger changes."""
        shown: Content | None = None
        shown_until = None
        while page.close_code is None:
            began = time.thread_time()
            played_s = self._played_s
            with self._reading:
                content = self._run.content()
            rest = _LOOK_EVERY_S
            if content is not shown:
                if packet := pack(content, shown):
                    page.send(packet)
                shown = content
                rest = max(_LEAST_REST_S, _REST_PER_SECOND_OF_WORK * (time.thread_time() - began))
            if played_s != shown_until and played_s is not None:
                _tell_page(page, known_until=played_s)
                shown_until = played_s
            time.sleep(min(rest, _LONGEST_REST_S))


def _response(status: HTTPStatus, body: bytes, kind: str = "text/plain") -> Response:
    headers = Headers(_HEADERS | {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))})
    return Response(status, status.phrase, headers, body)


def _tell_page(page: ServerConnection, **message: Any) -> None:
    page.send(orjson.dumps(message), text=True)


def _tell_run(message: Any) -> None:
    # Once the run has gone, nobody listens.
    with contextlib.suppress(OSError):
        sys.stdout.buffer.write(orjson.dumps(message) + b"\n")
        sys.stdout.buffer.flush()


def _hear_from_run() -> Any:
    """None if the run was killed, which may be in the middle of a message."""
    try:
        return pickle.load(sys.stdin.buffer)
    except (EOFError, pickle.UnpicklingError):
        return None


def main() -> None:
    # The run has said all that there is to say about its files.
    logging.disable()
    # A click must not wait long for the thread that reads the recording.
    sys.setswitchinterval(0.001)
    with TemporaryDirectory(prefix="scproxy-page-", ignore_cleanup_errors=True) as folder:
        if sys.platform != "win32":
            os.nice(5)
        if tiles := _hear_from_run():
            Website(tiles, Path(folder)).run()
    os._exit(0)  # Threads may still be waiting for answers, or for browsers that never finished a request.


if __name__ == "__main__":
    main()
