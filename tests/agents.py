"""Stand-in agents that misbehave on purpose, or that keep what they receive."""

import json
import socket
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress

GREETING = {"ok": True, "agent": "SensorChaos", "version": "0.1.0"}


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    block_on_close = False
    request_queue_size = 128


@contextmanager
def scripted(serve):
    """Run `serve(socket)` for each connection, and yield the port."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with suppress(OSError):
                serve(self.request)

    with _Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def answering(answer):
    """`answer(line)` gives a reply as a dict or bytes, or None for silence."""

    def serve(sock):
        with sock.makefile("rb") as lines:
            for line in lines:
                reply = answer(line) if line.strip() else None
                if isinstance(reply, bytes):
                    sock.sendall(reply)
                elif reply is not None:
                    sock.sendall(json.dumps(reply).encode() + b"\n")

    return scripted(serve)


@contextmanager
def spy():
    """An agent that accepts everything. Yields its port and the injections it receives, as raw lines."""
    received = []

    def answer(line):
        if b'"location"' in line or b'"sensor"' in line:
            received.append(line)
        return GREETING if b"ping" in line else {"ok": True}

    with answering(answer) as port:
        yield port, received


def echo(sock):
    while data := sock.recv(65536):
        sock.sendall(data)


def reset(sock):
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    sock.close()


@contextmanager
def nobody():
    """A port that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
