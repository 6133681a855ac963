"""Answers ok to each line without reading it, which keeps its own cost out of the figures."""

import socket
import sys
import threading
from contextlib import suppress


def serve(client):
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with client, suppress(OSError):
        while data := client.recv(65536):
            client.sendall(b'{"ok":true}\n' * data.count(b"\n"))


listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    client, _ = listener.accept()
    threading.Thread(target=serve, args=(client,)).start()
