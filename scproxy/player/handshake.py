"""What a target says of itself when a connection opens, in its replies to `ping` and `capabilities`."""

import re
from typing import NamedTuple

from scproxy.errors import NetworkError
from scproxy.protocol.device import clock_of
from scproxy.protocol.fields import AGENT_VERSION, CHANNELS, CLOCK, missing_channels
from scproxy.protocol.lines import is_success, parse

CAPABILITIES = b'{"cmd":"capabilities"}'
_VERSION = re.compile(r"v?(?P<major>\d{1,9})\.(?P<minor>\d{1,9})(?:\.(?P<patch>\d{1,9}))?(?P<pre>-)?", re.ASCII)


class UnfitTargetError(NetworkError):
    """It answers, but not as an agent must, so --reconnect does not wait for it."""


class Capabilities(NamedTuple):
    lacks: frozenset[str] = frozenset()
    has_clock: bool = False
    # The present time on that clock, if the target tells it.
    unix_ms: float | None = None
    # It wants to be told a frame rate with the time.
    draws_frames: bool = False

    @property
    def has_only_a_clock(self) -> bool:
        return self.has_clock and self.lacks.issuperset(CHANNELS)


def read_capabilities(line: bytes) -> Capabilities:
    reply = parse(line)
    lacks = frozenset(missing_channels(reply))
    match reply:
        case {"capabilities": {"clock": True} as offered}:
            present = clock_of({"cmd": CLOCK, "unix_ms": offered.get("unix_ms")})
            unix_ms = present.unix_ms if present else None
            return Capabilities(lacks, has_clock=True, unix_ms=unix_ms, draws_frames=offered.get("frame_rate") is True)
    return Capabilities(lacks)


def check_version(greeting: bytes, agent: str) -> None:
    reply = parse(greeting)
    version = str(reply.get("version")) if is_success(reply) else ""
    if not _rank(version):
        raise UnfitTargetError(f"{agent} did not answer ping with a version; is it a SensorChaos agent?")
    if _rank(version) < _rank(AGENT_VERSION):
        raise UnfitTargetError(f"the agent at {agent} is version {version}; upgrade it to {AGENT_VERSION} or later")


def _rank(version: str) -> tuple[int, ...]:
    """Semantic-version order, in which a pre-release comes before its release. Empty for junk."""
    match = _VERSION.match(version)
    if not match:
        return ()
    is_release = match["pre"] is None
    return int(match["major"]), int(match["minor"]), int(match["patch"] or 0), is_release
