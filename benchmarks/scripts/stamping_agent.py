"""Takes one connection, and prints the kernel's arrival time of each fix, so that its own waking does not count."""

import socket
import struct
import sys

SO_TIMESTAMPNS = 35

listener = socket.create_server(("127.0.0.1", 0))
listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
print(listener.getsockname()[1], flush=True)
client, _ = listener.accept()
client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
arrivals = []
while True:
    data, stamps, _, _ = client.recvmsg(65536, 64)
    if not data:
        break
    if stamps:
        _, _, timespec = stamps[0]
        seconds, nanoseconds = struct.unpack("qq", timespec)
        arrivals += [seconds * 10**9 + nanoseconds] * data.count(b'"location"')
    client.sendall(b'{"ok":true,"version":"0.1.0"}\n' * data.count(b"\n"))
sys.stdout.write(" ".join(map(str, arrivals)))
