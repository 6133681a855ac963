"""Which column holds which field, whatever a header's case, spacing or unit."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from unicodedata import normalize

from scproxy.errors import InputError
from scproxy.text import unknown_choice
from scproxy.traces.vocabulary import AXES, RANKS, factor_of, fold, units_of

_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_SOURCE_PREFIX = re.compile(r"^(gps|gnss|location|position)(?=.)")
# The unit of a bare X, Y or Z column can settle its sensor, except for acceleration.
_SENSOR_OF_UNIT = {"rads": "gyroscope", "ut": "magnetometer", "hpa": "barometer"}


class AmbiguousHeaderError(InputError):
    """Several columns could hold one field."""


class Column(NamedTuple):
    position: int
    # As the header spells it; empty if it names none.
    unit: str
    # Whether --column named it.
    chosen: bool = False


class _Header(NamedTuple):
    text: str
    name: str
    unit: str
    words: list[str]


def map_columns(texts: list[str], chosen: Mapping[str, str], bare_sensor: str | None) -> dict[str, Column]:
    """The column for each field. `bare_sensor` is what plain X, Y and Z mean in this file."""
    headers = dict(enumerate(_parse(text, bare_sensor) for text in texts))
    columns = {}
    for field, wanted in chosen_fields(chosen).items():
        matching = [index for index, header in headers.items() if header.text == wanted.strip()]
        matching += [index for index, header in headers.items() if fold(wanted) in (fold(header.text), header.name)]
        if matching and fold(wanted):
            header = headers.pop(matching[0])
            suffix = next((word for word in header.words[1:][-1:] if word in units_of(field)), "")
            columns[field] = Column(matching[0], header.unit or suffix, chosen=True)
    for field in RANKS:
        if field not in columns and (column := _best_column(field, headers)):
            columns[field] = column
    return columns


def chosen_fields(chosen: Mapping[str, str]) -> dict[str, str]:
    """--column, keyed by our own field names."""
    fields = {}
    for name, header in chosen.items():
        meant = [field for field in RANKS if fold(name) == fold(field)]
        meant += [field for field, names in RANKS.items() if fold(name) in names]
        if not meant:
            raise InputError("--column: " + unknown_choice("field", name, RANKS))
        fields[meant[0]] = header
    return fields


def _parse(text: str, bare_sensor: str | None) -> _Header:
    plain = normalize("NFKC", text)
    unit, rest = "".join(_BRACKETED.findall(plain)[-1:]).strip(), _BRACKETED.sub("", plain)
    name = _SOURCE_PREFIX.sub("", fold(rest))
    if name in tuple(AXES) and (sensor := _SENSOR_OF_UNIT.get(fold(unit), bare_sensor)):
        name = sensor if sensor == "barometer" else fold(sensor) + name
    words = re.findall("[a-z0-9]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", rest).lower())
    return _Header(text.strip(), name, unit, words)


def _best_column(field: str, headers: dict[int, _Header]) -> Column | None:
    found = [(match[0], Column(index, match[1])) for index, each in headers.items() if (match := _match(field, each))]
    if not found and field in ("lat", "lng"):
        found = [(0, Column(index, each.unit)) for index, each in headers.items() if RANKS[field].keys() & each.words]
    best = [column for rank, column in found if rank == min(found)[0]]
    # The same speed or time is often given in several units, and then any one will do.
    repeated = len({factor_of(field, column.unit) for column in best}) < len(best) and field != "time"
    if repeated or (len(best) > 1 and field in ("lat", "lng")):
        options = " or ".join(f"'{headers[column.position].text}'" for column in best[:5])
        raise AmbiguousHeaderError(f"{field} could be {options}; choose with --column {field}=HEADER")
    return best[0] if best else None


def _match(field: str, header: _Header) -> tuple[int, str] | None:
    """The rank of a header as a name for the field, and its unit."""
    ranks, units, name = RANKS[field], units_of(field), header.name
    if name in ranks:
        return ranks[name], header.unit or next((word for word in header.words[:1] if word in units), "")
    for suffix in sorted(units, key=len):
        if name.endswith(suffix) and (stem := name[: -len(suffix)].removesuffix("in")) in ranks and len(stem) > 1:
            return ranks[stem], header.unit or suffix
    return None
