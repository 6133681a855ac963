"""What a Windows console needs."""

import sys

if sys.platform == "win32":
    import ctypes
    import io
    import msvcrt
    import os
    import signal
    import time
    from ctypes import wintypes
    from typing import TextIO

    import colorama

    # The console is closed, the user logs off, or the system shuts down.
    _CLOSE_EVENTS = (2, 5, 6)
    # Windows ends the process after this long in any case.
    _GRACE_S = 5

    # A BOOL has four bytes. With a smaller type, Windows reads False as "handled", and Ctrl-C does nothing.
    @ctypes.WINFUNCTYPE(wintypes.BOOL, wintypes.DWORD)  # type: ignore[untyped-decorator,unused-ignore]
    def _on_console_event(event: int) -> bool:
        if event not in _CLOSE_EVENTS:
            return False  # Python makes a signal of it.
        # The process ends as soon as this returns, so it waits while the run ends as on Ctrl-C.
        signal.raise_signal(signal.SIGINT)
        time.sleep(_GRACE_S)
        return True

    def set_up_console() -> None:
        _write_utf_8()
        colorama.just_fix_windows_console()  # Switches escape sequences on.
        ctypes.windll.kernel32.SetConsoleCtrlHandler(_on_console_event, True)

    def is_console(stream: TextIO) -> bool:
        """`isatty` also says yes to NUL, the place for no input and for unwanted output."""
        handle = wintypes.HANDLE(msvcrt.get_osfhandle(stream.fileno()))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(wintypes.DWORD())))

    def _write_utf_8() -> None:
        """To a pipe or a file, Python would write in a code page that lacks most of the world's letters."""
        if os.environ.get("PYTHONIOENCODING"):
            return
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors=stream.errors)
