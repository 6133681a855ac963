"""Keeps Ctrl-C, Ctrl-Z and background jobs as a shell's user knows them, while the prompt takes each key by itself.

Windows has no jobs, so there most of this does nothing.
"""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

if sys.platform != "win32":
    import termios

STDIN = 0
BACKGROUND_RETRY_S = 0.25
# Places in the list that termios gives.
_LOCAL_FLAGS = 3
_SPECIAL_KEYS = 6


def is_in_background() -> bool:
    if sys.platform != "win32":
        with suppress(OSError):  # A terminal that does not control us has no jobs.
            return os.tcgetpgrp(STDIN) != os.getpgrp()
    return False


def let_background_reads_fail() -> None:
    """Otherwise reading the terminal suspends a background job."""
    if sys.platform != "win32":
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)


def keep_interrupt_keys() -> None:
    """Ctrl-C stays a signal, which arrives even when the terminal takes no output.

    Ctrl-Z stays a key, since the prompt must leave the screen first.
    """
    if sys.platform != "win32":
        with suppress(termios.error):
            mode = termios.tcgetattr(STDIN)
            mode[_LOCAL_FLAGS] |= termios.ISIG
            mode[_SPECIAL_KEYS][termios.VSUSP] = os.fpathconf(STDIN, "PC_VDISABLE")
            termios.tcsetattr(STDIN, termios.TCSANOW, mode)


def interrupt() -> None:
    """For a Ctrl-C that came as a key."""
    signal.raise_signal(signal.SIGINT)


def suspend() -> None:
    """Returns when the shell lets the job go on."""
    if sys.platform != "win32":
        # Another thread may take the job's signal, and stop this one only later. So this one gets its own, which
        # stops it on the last line, unless the job has been stopped and continued by then.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
        signal.raise_signal(signal.SIGTSTP)
        os.killpg(os.getpgrp(), signal.SIGTSTP)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTSTP])


@contextmanager
def restoring_terminal() -> Iterator[None]:
    """The prompt restores the terminal's mode too, but not if it is stuck in a write when the command ends."""
    if sys.platform == "win32":
        yield
    else:
        mode = None if is_in_background() else termios.tcgetattr(STDIN)
        try:
            yield
        finally:
            if mode and not is_in_background():
                with suppress(termios.error):
                    termios.tcsetattr(STDIN, termios.TCSANOW, mode)
