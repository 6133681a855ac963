"""Proxy, recorder and player for the SensorChaos agent protocol.

The names in `__all__` are the public API. Each is imported at first use, so that importing scproxy is free.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from scproxy.api.agent import Agent
    from scproxy.api.converting import convert, mutate
    from scproxy.api.hunting import HuntResult, hunt
    from scproxy.api.inspecting import diff, info, lint, report, validate
    from scproxy.api.loading import load, route
    from scproxy.api.proxying import Proxy
    from scproxy.api.replaying import Replay, replay, replay_async
    from scproxy.errors import DiskError, InputError, NetworkError, ScproxyError
    from scproxy.faults.setup import Faults
    from scproxy.player.results import ReplayResult
    from scproxy.sources.source import Source

_HOMES = {
    "api.converting": ["convert", "mutate"],
    "faults.setup": ["Faults"],
    "api.inspecting": ["diff", "info", "lint", "report", "validate"],
    "api.hunting": ["HuntResult", "hunt"],
    "api.loading": ["load", "route"],
    "player.results": ["ReplayResult"],
    "api.replaying": ["Replay", "replay", "replay_async"],
    "api.proxying": ["Proxy"],
    "api.agent": ["Agent"],
    "errors": ["DiskError", "InputError", "NetworkError", "ScproxyError"],
    "sources.source": ["Source"],
}

__all__ = [
    "Agent", "DiskError", "Faults", "HuntResult", "InputError", "NetworkError", "Proxy", "Replay", "ReplayResult",
    "ScproxyError", "Source", "convert", "diff", "hunt", "info", "lint", "load", "mutate", "replay", "replay_async",
    "report", "route", "validate",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"scproxy.{module}"), name)
        raise AttributeError(f"module 'scproxy' has no attribute '{name}'")
