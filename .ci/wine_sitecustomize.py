"""Two things that Windows does and Wine 8 does not. `.ci/windows` installs this as `sitecustomize`.

Wine cannot send Ctrl-Break, with which the tests stop a command. Here a named event carries it to the command, which
raises the signal in a thread of its own, as Windows would. The real Ctrl-C of a console is tested in tests/wine.

And Wine tells of a connection's reset only at the next send. Here a read, and the question for errors, tell of it too.
"""

import ctypes
import os
import signal
import socket
import sys
import threading

_FOREVER = -1
_kernel = ctypes.WinDLL("kernel32")
_real_kill = os.kill
_real_recv = socket.socket.recv
_real_getsockopt = socket.socket.getsockopt


def _event_of(pid):
    return _kernel.CreateEventW(None, False, False, f"ctrl-break-{pid}")


def _kill(pid, number):
    if number == signal.CTRL_BREAK_EVENT:
        event = _event_of(pid)
        _kernel.SetEvent(event)
        _kernel.CloseHandle(event)
    else:
        _real_kill(pid, number)


def _listen():
    # The process that a test knows is the environment's python.exe, which has started this one.
    event = _event_of(os.getppid())
    while True:
        _kernel.WaitForSingleObject(event, _FOREVER)
        signal.raise_signal(signal.SIGBREAK)


def _reset_of(sock):
    try:
        sock.send(b"")
    except ConnectionResetError as reset:
        return reset
    except OSError:
        pass
    return None


def _recv(sock, *arguments):
    data = _real_recv(sock, *arguments)
    reset = None if data else _reset_of(sock)
    if reset:
        raise reset
    return data


def _getsockopt(sock, *option):
    value = _real_getsockopt(sock, *option)
    if option != (socket.SOL_SOCKET, socket.SO_ERROR) or value:
        return value
    reset = _reset_of(sock)
    return reset.errno if reset else 0


os.kill = _kill
socket.socket.recv = _recv
socket.socket.getsockopt = _getsockopt
if sys.orig_argv[1:3] == ["-m", "scproxy"]:
    threading.Thread(target=_listen, daemon=True).start()
