"""What the tests of lockstep share: a date, a walk, and a page that keeps a log in the run's time."""

import threading
from contextlib import contextmanager

from websockets.sync.server import serve

from tests.bridges.bridged import recording
from tests.support import fix

DATE = "2031-05-06T07:00Z"
DATE_MS = 1_935_817_200_000
# `note` adds a line to `log`, which begins with the seconds since DATE.
LOGGING = f"""
const log = [];
const seconds = (ms = Date.now()) => (ms - {DATE_MS}) / 1000;
const note = (...what) => log.push([seconds(), ...what].join(" "));
const watch = (onFix = () => {{}}, onError) => navigator.geolocation.watchPosition(onFix, onError);
"""
ADD_FRAME = """(attributes) => new Promise((onload) => {
    document.body.append(Object.assign(document.createElement("iframe"), attributes, { onload }));
})"""


def app_page(script):
    return f"<link rel=icon href=data:,><body><script>{LOGGING}{script}</script>"


def walk(folder, seconds):
    """A fix each second, whose latitude is a hundredth of its time."""
    return recording(folder, [fix(second / 100) for second in range(seconds + 1)], gap=1)


@contextmanager
def socket_server(handle):
    """Yields the URL of a WebSocket server, which calls `handle` with each connection."""
    with serve(handle, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
