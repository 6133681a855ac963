"""A program that runs a browser with a throwaway profile, and removes both when its own input ends.

The input is a pipe from scproxy, so this happens however scproxy ends. It imports nothing of ours, to start quickly.
"""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path


def keep(command: list[str]) -> None:
    with tempfile.TemporaryDirectory(prefix="scproxy-chrome-", ignore_cleanup_errors=True) as profile:
        command = [*command, f"--user-data-dir={profile}"]
        browser = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)

        def kill(*_: object) -> None:
            with suppress(OSError):
                if sys.platform == "win32":
                    browser.kill()
                else:
                    os.killpg(browser.pid, signal.SIGKILL)

        def kill_when_input_ends() -> None:
            os.read(0, 1)
            kill()

        signal.signal(signal.SIGTERM, kill)
        threading.Thread(target=kill_when_input_ends, daemon=True).start()
        browser.wait()
        kill()  # Its children would go on writing to the profile.
        _remove_socket_folder(profile)


def _remove_socket_folder(profile: str) -> None:
    """A browser that was killed leaves this folder outside its profile."""
    with suppress(OSError):
        folder = Path(profile, "SingletonSocket").readlink().parent
        for name in ("SingletonSocket", "SingletonCookie"):
            (folder / name).unlink(missing_ok=True)
        folder.rmdir()


if __name__ == "__main__":
    keep(sys.argv[1:])
