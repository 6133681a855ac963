"""How fast, and in what pieces, bytes may leave."""

import math
from typing import NamedTuple


class Pace(NamedTuple):
    bytes_per_second: float = math.inf
    piece_bytes: int = 0  # 0 leaves lines whole.
    piece_gap: float = 0.0
    stalled: bool = False
