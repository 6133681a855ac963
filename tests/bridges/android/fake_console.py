"""A stand-in for the Android Emulator's console, which cannot run here. It follows the emulator's console.cpp."""

import re
import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress

from tests.bridges.fake_programs import serving

SENSORS_AT_REST = {
    "acceleration": [0, 9.81, 0],
    "gyroscope": [0, 0, 0],
    "magnetic-field": [0, 5.9, -48],
    "pressure": [1013.25],
}


class Console(socketserver.ThreadingTCPServer):
    allow_reuse_address = True

    def __init__(self, port=0, token=None, delay=0, disabled=(), banner=None, is_rewritten=False):
        super().__init__(("127.0.0.1", port), _Client)
        self.port = self.server_address[1]
        self.token = token
        self.delay = delay
        self.disabled = disabled
        # The rewritten emulator takes a heading. The classic one stops reading before it.
        self.is_rewritten = is_rewritten
        greeting = "Authentication required" if token else "type 'help'"
        self.banner = banner or f"Android Console: {greeting}"
        self.heard = []
        self.fixes = []
        self.sensors = dict(SENSORS_AT_REST)
        self.clients = []
        # A fix waits until this is set.
        self.may_answer = threading.Event()
        self.may_answer.set()

    def obey(self, words):
        if words == ["help", "geo", "fix"]:
            last = "<velocity> [<heading>]" if self.is_rewritten else "<velocity>"
            return f"'geo fix <longitude> <latitude> [<altitude> [<satellites> [{last}]]]'\r\nOK"
        if words[:2] == ["geo", "fix"]:
            lng, lat, altitude, satellites, knots = map(float, words[2:7])
            heading = float(words[7]) if self.is_rewritten and words[7:] else 0
            if not (abs(lng) <= 180 and abs(lat) <= 90 and satellites in range(1, 13) and 0 <= heading <= 360):
                return "KO: invalid value"
            time.sleep(self.delay)
            self.may_answer.wait()
            self.fixes.append({"lat": lat, "lng": lng, "altitude": altitude, "knots": knots, "heading": heading})
            return "OK"
        if words[0] != "sensor" or words[2] not in self.sensors:
            return "KO: unknown command, try 'help'"
        if words[2] in self.disabled:
            return f"KO: '{words[2]}' sensor is disabled."
        if words[1] == "get":
            three_values = [*self.sensors[words[2]], 0, 0][:3]
            return f"{words[2]} = {':'.join(map(str, three_values))}\r\nOK"
        time.sleep(self.delay)
        self.sensors[words[2]] = [float(value) for value in words[3].split(":")]
        return "OK"


class _Client(socketserver.StreamRequestHandler):
    def handle(self):
        server = self.server
        trusted = not self.server.token
        server.clients.append(self.connection)
        with suppress(OSError):
            self.wfile.write(f"{server.banner}\r\nOK\r\n".encode())
            for line in map(bytes.decode, self.rfile):
                server.heard.append(line)
                if re.fullmatch("auth .*\n", line):
                    trusted = line == f"auth {server.token}\n"
                    reply = "Android Console: type 'help'\r\nOK" if trusted else f"KO: {line.strip()} does not match"
                else:
                    reply = server.obey(line.split()) if trusted else "KO: unknown command, try 'help'"
                self.wfile.write(f"{reply}\r\n".encode())


@contextmanager
def console(**settings):
    with serving(Console(**settings)) as server:
        try:
            yield server
        finally:
            server.shutdown()
            for client in server.clients:
                with suppress(OSError):
                    client.shutdown(socket.SHUT_RDWR)
