"""The choices that shape how a source is read, and how closely it is matched."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from scproxy.errors import InputError
from scproxy.protocol.fields import LARGEST, LOCATION, LOCATION_FIELDS, QUANTITIES
from scproxy.text import unknown_choice


@dataclass(frozen=True)
class ReadOptions:
    """Times are seconds and `ground_speed` is metres per second. None means the default rule."""

    start: float = 0.0
    end: float | None = None
    hold_after: float | None = None
    loss_after: float | None = None
    ground_speed: float | None = None
    original: bool = False
    format: str | None = None
    # For tables: the header or column number that holds each field, and the value that a row needs under a header.
    columns: Mapping[str, str] = field(default_factory=dict)
    where: Mapping[str, str] = field(default_factory=dict)
    move_to: tuple[float, float] | None = None
    derive_motion: bool = False
    derive_sensors: bool = False
    smooth: bool = False

    @property
    def changes_values(self) -> bool:
        return self.move_to is not None or self.derive_motion or self.derive_sensors


# The key on the wire of each quantity that is a single location field. Either name may be used.
WIRE_KEYS = {
    name: list(LOCATION_FIELDS)[quantity.columns[0]]
    for name, quantity in QUANTITIES.items()
    if quantity.channel == LOCATION and len(quantity.columns) == 1
}
_ALIASES = {key: name for name, key in WIRE_KEYS.items()}
# The quantities that each name stands for.
_GROUPS = {
    **{name: [name] for name in QUANTITIES},
    LOCATION: [name for name, quantity in QUANTITIES.items() if quantity.channel == LOCATION],
    "sensors": [name for name, quantity in QUANTITIES.items() if quantity.channel != LOCATION],
    "all": list(QUANTITIES),
}


def quantities_named(name: str) -> list[str]:
    """The quantities that a field name, or `location`, `sensors` or `all`, stands for."""
    folded = name.strip().lower()
    group = _ALIASES.get(folded, folded)
    if group not in _GROUPS:
        raise InputError(unknown_choice("field", name, _GROUPS))
    return list(_GROUPS[group])


def chosen_quantities(only: Iterable[str] | str) -> list[str]:
    """The quantities in a list of names, or in one string of them with commas between."""
    names = only.split(",") if isinstance(only, str) else only
    quantities = [quantity for name in names for quantity in quantities_named(name)]
    return list(dict.fromkeys(quantities))


def resolve_tolerances(chosen: float | Mapping[str, float] | None = None) -> dict[str, float]:
    """A tolerance for every quantity. A bare number is for position, and a field beats its group."""
    tolerances = {name: float(quantity.tolerance) for name, quantity in QUANTITIES.items()}
    if chosen is None:
        return tolerances
    given = chosen if isinstance(chosen, Mapping) else {"position": chosen}
    widest_first = sorted(given, key=lambda name: -len(quantities_named(name)))
    for name in widest_first:
        tolerance = given[name]
        if not 0 <= tolerance <= LARGEST:
            raise InputError(f"the tolerance for {name} must be a number of 0 or more, not {tolerance}")
        tolerances |= dict.fromkeys(quantities_named(name), float(tolerance))
    return tolerances
