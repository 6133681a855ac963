"""Shows the user the page of `--ui`."""

import os
import sys
import threading

from scproxy.cli.console import is_terminal


def announce_page(url: str) -> str:
    """The line to print. On a terminal, the page is opened too."""
    if is_terminal(sys.stderr) and _has_screen():
        import webbrowser

        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    return f"ui on {url}"


def _has_screen() -> bool:
    """Without one, a text browser would take the terminal."""
    if sys.platform in ("win32", "darwin"):
        return True
    return any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
