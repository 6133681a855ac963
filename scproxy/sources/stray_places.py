"""A recorded command can tell of a place in more than its `lat` and `lng`. Moving and trimming take that out too."""

import math
import re
from typing import Any

import orjson

from scproxy.protocol.fields import KNOWN_KEYS, Message, is_loss
from scproxy.protocol.injections import Other
from scproxy.recording.events import Exchange

# Degrees have a fraction, or are scaled to a long whole number.
_MAY_BE_A_COORDINATE = re.compile(rb"\d[.,]\d|\d{5}")


def cannot_be_moved(exchange: Exchange) -> bool:
    """Networks and cell towers tell of their place, and a line that we cannot read may hold a coordinate anywhere."""
    return isinstance(exchange.asked, Other) and not exchange.is_blank


def without_stray_places(line: bytes) -> bytes:
    """`line` is a valid command. Nearly all keep their bytes."""
    message = orjson.loads(line)
    cleaned = _cleaned(message)
    return line if cleaned == message else orjson.dumps(cleaned)


def moved_fix(line: bytes, lat: float, lng: float) -> bytes:
    """The coordinates are NaN for a loss."""
    if math.isnan(lat):
        return without_stray_places(line)
    return orjson.dumps(_cleaned(orjson.loads(line)) | {"lat": lat, "lng": lng})


def _cleaned(message: Message) -> Message:
    known = KNOWN_KEYS[message["cmd"]]
    cleaned = {key: value for key, value in message.items() if key in known or not _may_hold_a_place(value)}
    if is_loss(message):  # One null coordinate makes a loss, so the other may be a true one.
        cleaned |= {"lat": None, "lng": None}
    return cleaned


def _may_hold_a_place(value: Any) -> bool:
    return bool(_MAY_BE_A_COORDINATE.search(orjson.dumps(value)))
