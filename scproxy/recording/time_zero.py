"""Keeps a silence at the start of a recording that is made from another source."""

import orjson

from scproxy.protocol.fields import SIGNAL_LOSS
from scproxy.recording.encoding import BY_PROXY, COMMAND, DROPPED, OWN_CONNECTION, encode_line, wire_prefix
from scproxy.recording.events import Exchange


def encode_time_zero(t: float) -> bytes:
    """A line that makes `t` time 0, though the first value comes later.

    Time 0 is that of the first value, even a dropped one. This one is the proxy's own and is dropped, so neither side
    plays it, and it tells of no place.
    """
    return encode_line(wire_prefix(t, OWN_CONNECTION, COMMAND), orjson.dumps(SIGNAL_LOSS), BY_PROXY + DROPPED)


def is_time_zero(exchange: Exchange) -> bool:
    """Such a line is no command of the run."""
    return exchange.conn == OWN_CONNECTION and exchange.dropped and bool(exchange.by) and exchange.is_loss
