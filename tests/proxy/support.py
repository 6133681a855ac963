"""Helpers for tests that run a proxy short of something."""

import sys
from pathlib import Path

import pytest

RECORDING = Path("run.jsonl")
RECORD = ("record", "--listen", 0, "-o", RECORDING, "--quiet")

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def limited(name, value):
    """Options that start a process under this resource limit."""
    import resource

    return {"preexec_fn": lambda: resource.setrlimit(getattr(resource, name), (value, value))}


def descriptors(process="self"):
    return len(list(Path(f"/proc/{process}/fd").iterdir()))
