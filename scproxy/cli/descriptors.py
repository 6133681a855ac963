"""Raises the limit on open files, since each connection takes some."""

import sys
from contextlib import suppress

# macOS refuses more than 10,240, whatever it reports as the hard limit.
_WANTED_DESCRIPTORS = 10_240 if sys.platform == "darwin" else 24_000


def allow_many_connections() -> None:
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED_DESCRIPTORS
    if hard != resource.RLIM_INFINITY:
        wanted = min(wanted, hard)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
