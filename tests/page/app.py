"""An agent that keeps its own log, and that a test can hang, kill and bring back."""

import json
import threading
from contextlib import contextmanager

from tests.agents import GREETING, scripted
from tests.support import OK, encode


class App:
    def __init__(self):
        self.port = None
        # The fixes that it has accepted.
        self.fixes = []
        self._is_alive = True
        self._is_answering = threading.Event()
        self._is_answering.set()

    def hang(self):
        self._is_answering.clear()

    def die(self):
        """It closes each connection at its next line."""
        self._is_alive = False
        self._is_answering.set()

    def come_back(self):
        self._is_alive = True
        self._is_answering.set()

    def serve(self, sock):
        with sock.makefile("rb") as lines:
            for line in lines:
                self._is_answering.wait()
                if not self._is_alive:
                    return
                command = json.loads(line)
                if command["cmd"] == "location":
                    self.fixes.append(command)
                sock.sendall(encode(GREETING if command["cmd"] == "ping" else OK))


@contextmanager
def running_app():
    app = App()
    with scripted(app.serve) as app.port:
        try:
            yield app
        finally:
            app.die()
