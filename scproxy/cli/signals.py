"""The signals that end a command: Ctrl-C, SIGQUIT, SIGTERM and a closed terminal."""

import signal
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager


def end_like_ctrl_c() -> None:
    """Makes each of them raise KeyboardInterrupt, so that no half-written file is left."""
    for number in _ending_signals():
        signal.signal(number, signal.default_int_handler)


@contextmanager
def stop_signals() -> Iterator[AsyncIterator[int]]:
    """For a command that runs in trio, and waits for one of them."""
    import trio  # Not at the top, since every command loads this module.

    numbers = _ending_signals()
    for number in numbers:
        signal.signal(number, signal.SIG_IGN)  # trio restores this, so a repeated signal cannot spoil the ending.
    with trio.open_signal_receiver(*numbers) as received:
        yield received


def _ending_signals() -> list[signal.Signals]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform == "win32":
        numbers.append(signal.SIGBREAK)
    else:
        for number in (signal.SIGHUP, signal.SIGQUIT):
            if signal.getsignal(number) != signal.SIG_IGN:  # Under nohup, a hang-up stays ignored.
                numbers.append(number)
    return numbers
