"""Proxy, recorder and player for the SensorChaos agent protocol.

The names in `__all__` are the public API. Each is imported at first use, so that importing scproxy is free.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.4.0"

if TYPE_CHECKING:
    from scproxy.api.agent import Agent
    from scproxy.api.converting import convert, mutate
    from scproxy.api.hunting import hunt
    from scproxy.api.inspecting import diff, info, lint, report
    from scproxy.api.loading import load, route
    from scproxy.api.proxying import Proxy
    from scproxy.api.replaying import Replay, replay, replay_async, together
    from scproxy.api.validating import validate
    from scproxy.errors import DiskError, InputError, NetworkError, ScproxyError
    from scproxy.faults.setup import Faults
    from scproxy.hunting.hunt import HuntResult
    from scproxy.player.result import ReplayResult
    from scproxy.sources.source import Source

_NAMES_BY_MODULE = {
    "api.agent": ["Agent"],
    "api.converting": ["convert", "mutate"],
    "api.hunting": ["hunt"],
    "api.inspecting": ["diff", "info", "lint", "report"],
    "api.loading": ["load", "route"],
    "api.proxying": ["Proxy"],
    "api.replaying": ["Replay", "replay", "replay_async", "together"],
    "api.validating": ["validate"],
    "errors": ["DiskError", "InputError", "NetworkError", "ScproxyError"],
    "faults.setup": ["Faults"],
    "hunting.hunt": ["HuntResult"],
    "player.result": ["ReplayResult"],
    "sources.source": ["Source"],
}

__all__ = [
    "Agent",
    "DiskError",
    "Faults",
    "HuntResult",
    "InputError",
    "NetworkError",
    "Proxy",
    "Replay",
    "ReplayResult",
    "ScproxyError",
    "Source",
    "convert",
    "diff",
    "hunt",
    "info",
    "lint",
    "load",
    "mutate",
    "replay",
    "replay_async",
    "report",
    "route",
    "together",
    "validate",
]

# A type checker would take any name for valid if it saw this.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(importlib.import_module(f"scproxy.{module}"), name)
        raise AttributeError(f"module 'scproxy' has no attribute '{name}'")
