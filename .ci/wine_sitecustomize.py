"""Ctrl-Break for Wine 8, which cannot send it. `.ci/windows` installs this as `sitecustomize`.

The tests stop a command with it. Here a named event carries it to the command, which then raises the signal in a thread
of its own, as Windows would. The real Ctrl-C of a console is tested in tests/wine.
"""

import ctypes
import os
import signal
import sys
import threading

_FOREVER = -1
_kernel = ctypes.WinDLL("kernel32")
_real_kill = os.kill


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


os.kill = _kill
if sys.orig_argv[1:3] == ["-m", "scproxy"]:
    threading.Thread(target=_listen, daemon=True).start()
