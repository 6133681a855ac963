"""A command on its way from a source to an agent or a file."""

from typing import Any

# Its time in the source, its channel (None unless it is a valid injection), its parsed message, and
# its exact bytes with their line ending where a recording has them. A plain tuple, for speed.
Command = tuple[float, str | None, Any, bytes | None]
