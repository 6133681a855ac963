"""Ends the processes that a test has started, also when the test itself has exited."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_TIME_TO_CLEAN_UP_S = 3

if sys.platform == "win32":
    import ctypes
    from ctypes import wintypes

    _PROCESS_SET_QUOTA = 0x0100
    _PROCESS_TERMINATE = 0x0001

    @contextmanager
    def ending_with_children(process: "subprocess.Popen[bytes]") -> Iterator[None]:
        """Windows forgets whose child a process is, but not which job it belongs to."""
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = wintypes.HANDLE
        kernel.OpenProcess.restype = wintypes.HANDLE
        job = wintypes.HANDLE(kernel.CreateJobObjectW(None, None))
        member = wintypes.HANDLE(kernel.OpenProcess(_PROCESS_SET_QUOTA | _PROCESS_TERMINATE, False, process.pid))
        kernel.AssignProcessToJobObject(job, member)
        kernel.CloseHandle(member)
        try:
            yield
        finally:
            kernel.TerminateJobObject(job, 1)
            kernel.CloseHandle(job)
            process.kill()
            process.wait()

else:

    @contextmanager
    def ending_with_children(process: "subprocess.Popen[bytes]") -> Iterator[None]:
        """For a process that leads a group of its own."""
        try:
            yield
        finally:
            with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(_TIME_TO_CLEAN_UP_S)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
