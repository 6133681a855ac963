"""Takes one connection, and prints the kernel's arrival time of each fix, so that its own waking does not count."""

import socket
import struct
import sys

SO_TIMESTAMPNS = 35

listener = socket.create_server(("127.0.0.1", 0))
listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
print(listener.getsockname()[1], flush=True)
client, arrivals = listener.accept()[0], []
client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
while True:
    data, stamps, _, _ = client.recvmsg(65536, 64)
    if not data:
        break
    if stamps:
        seconds, nanoseconds = struct.unpack("qq", stamps[0][2])
        arrivals += [seconds * 10**9 + nanoseconds] * data.count(b'"location"')
    client.sendall(b'{"ok":true,"version":"0.1.0"}\n' * data.count(b"\n"))
sys.stdout.write(" ".join(map(str, arrivals)))
