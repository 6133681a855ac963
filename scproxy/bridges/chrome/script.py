"""Puts the files of `in_page/` together into the script for a frame, and the script for a worker."""

from importlib.resources import files

import orjson

# The global that holds a frame's receiver, and the function through which it reports to us.
RECEIVER = "__scproxy"
BINDING = "scproxyReport"

_TIME_PARTS = (
    "originals",
    "patching",
    "tasks",
    "waiting",
    "addresses",
    "requests",
    "sockets",
    "clock",
    "animation_frames",
    "time",
    "workers",
    "timekeeping",
)
_FRAME_PARTS = (
    *_TIME_PARTS,
    "input",
    "end_events",
    "animations",
    "scripts",
    "meetings",
    "lockstep",
    "permissions",
    "positions",
    "browser_watches",
    "geolocation",
    "sensors",
    "attitude",
    "motion",
    "app_log",
    "link",
    "receiver",
)


def _program(parts: tuple[str, ...], result: str) -> str:
    """An expression in which the files share one scope. It starts from `this`, which no page can replace."""
    folder = files("scproxy.bridges.chrome") / "in_page"
    source = "".join((folder / f"{name}.js").read_text("utf-8") for name in parts)
    names = f'const RECEIVER_NAME = "{RECEIVER}", BINDING_NAME = "{BINDING}";'
    return f'((globalThis) => {{"use strict"; {names}\n{source}\nreturn {result};\n}})(this)'


_INSTALLING = "Object.defineProperty(globalThis, RECEIVER_NAME, { value: createReceiver() })[RECEIVER_NAME]"
# Gives the frame's receiver, which it makes unless it is there.
IN_FRAME = f"(this.{RECEIVER} ?? {_program(_FRAME_PARTS, _INSTALLING)})"
# Has the frame say how far it has played before each console message and uncaught error.
MARKING_THE_LOG = f"{RECEIVER}.markLog()"
_IN_WORKER = _program(_TIME_PARTS, "followParent")


def for_worker(unix_ms: float) -> str:
    return f"{_IN_WORKER}({unix_ms})"


def preparing(*, is_marked: bool, unix_ms: float | None, url_part: str | None = None) -> str:
    """Tells a new document the settings. With a `url_part`, only a top frame whose URL has it gets a receiver."""
    settings = orjson.dumps({"isMarked": is_marked, "unixMs": unix_ms}).decode()
    if url_part is None:
        return f"{RECEIVER}.prepare({settings})"
    # As numbers, so that no text of the user's stands in a script.
    text = f"String.fromCodePoint(...{list(map(ord, url_part))})"
    return f"if (window === top && location.href.includes({text})) {IN_FRAME}.prepare({settings})"
