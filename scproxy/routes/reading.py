"""Tells a route from the other sources, and reads it: a file of actions, or the reply of a routing engine."""

import json
import re
from pathlib import Path

import numpy as np

from scproxy.errors import InputError, InvalidDocumentError
from scproxy.files.access import read_bytes
from scproxy.files.archives import unpack
from scproxy.routes.replies import is_reply, load_reply
from scproxy.routes.route_file import RouteFile
from scproxy.timeline.options import ReadOptions
from scproxy.timeline.samples import Timeline

MAX_ROUTE_BYTES = 64 * 1024**2
# JSON this short is parsed whatever its keys, since an engine's refusal has none of those below.
_SHORT_REPLY_CHARS = 4000
_FIRST_GOTO = re.compile(r"(?:\s*+(?:#|note |accuracy |lose\b).*+)*+\s*+goto\s", re.IGNORECASE)
_KEYS_OF_REPLIES = re.compile(
    r'"(routes|matchings|trips?|paths|legs|(geocoded_)?waypoints|tracepoints'
    r'|way_points|edges|matched_points|shape|stepPaths)"\s*:'
)


def is_route(path: Path, head: str) -> bool:
    """`head` is the start of its text."""
    if not _is_json(head):
        return path.name.lower().endswith((".route", ".route.gz")) or bool(_FIRST_GOTO.match(head))
    if len(head) >= _SHORT_REPLY_CHARS and not _KEYS_OF_REPLIES.search(head):
        return False
    try:
        return is_reply(json.loads(route_text(path)))
    except (InputError, ValueError, TypeError, RecursionError):
        return False  # The reader of traces says what is wrong with it.


def load_route(text: str, name: str, options: ReadOptions) -> tuple[Timeline, str, list[str]]:
    """The timeline, the name of its format, and notices of what was left out or changed."""
    try:
        if not _is_json(text):
            return RouteFile(text, name, options).timeline(), "route", []
        reply = json.loads(text, parse_constant=lambda _: None)
        with np.errstate(all="ignore"):  # A stretch may have no length or no time.
            return load_reply(reply, options)
    except InputError as error:
        raise InvalidDocumentError(name, getattr(error, "problems", [str(error)])) from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise InvalidDocumentError(name, [f"this is not a reply as a routing engine writes it: {error}"]) from None


def _is_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))


def route_text(path: Path) -> str:
    packed = read_bytes(path, MAX_ROUTE_BYTES)
    try:
        data = b"".join(read() for read in unpack(path.name, packed, MAX_ROUTE_BYTES).values())
    except InputError as error:
        raise error.about(path) from None
    return data.decode(json.detect_encoding(data), "replace")
