"""What each header of a table could mean, whatever its case, spacing, prefix or unit."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple
from unicodedata import normalize

from scproxy.errors import InputError
from scproxy.text import unknown_choice
from scproxy.traces.tables.apps import app_of
from scproxy.traces.tables.units import factor_of, is_unit
from scproxy.traces.tables.vocabulary import COMMON, FIELDS, SENSOR_FIELDS, SOURCES, Meanings, fold, meanings_of
from scproxy.traces.trace import ELLIPSOID

# In place of a unit, it turns the sign, or the order of a position in one cell.
INVERTED = "inverted"
POSITION_FIELDS = ("lat", "lng", "lat_lng")

# The ranks before and after those of the vocabulary, which count from 0.
_CHOSEN = -200
_OF_THE_APP = -100
_FAINT = 100
BY_CELLS = 200
# A header with a bracket that we cannot place comes after its equals, and before the next rank.
_QUALIFIED = 0.5

_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_WITH_UNIT = re.compile(r"(?P<header>.+?)\s*[(\[](?P<unit>[^()\[\]]+)[)\]]\s*")
_COLUMN_NUMBER = re.compile(r"\s*[0-9]{1,9}\s*")
_COLUMN_NUMBER_WITH_UNIT = re.compile(r"\s*[0-9]{1,9}\s*([(\[].*)?")
_CAMEL_HUMP = re.compile("(?<=[a-z])(?=[A-Z])")
# As in `x-axis` and `speed.value`.
_PADDING = re.compile("(?<=.)(axis|value)$")
# The unit of a bare X, Y or Z column can settle its sensor, except for acceleration.
_SENSOR_OF_UNIT = {"rads": "gyroscope", "degs": "gyroscope", "ut": "magnetometer", "hpa": "barometer"}
_LONGEST_UNIT = 30
_MOST_PREFIXES = 10
# Apart from positions, a table with all the fields of any of these has something to replay.
_PLAYABLE = [["time", "note"], ["time", "barometer"], *(axes for axes in SENSOR_FIELDS.values() if len(axes) > 1)]


class Column(NamedTuple):
    """A column as a candidate for one field. The lowest rank fits best."""

    rank: float
    position: int
    # As the header spells it; empty if it names none.
    unit: str
    inverted: bool = False

    @property
    def chosen(self) -> bool:
        """Whether --column named it."""
        return self.rank == _CHOSEN


class _Meaning(NamedTuple):
    """One way to read a header."""

    field: str
    rank: int
    unit: str


class ColumnHeader(NamedTuple):
    text: str
    # Folded, without its unit.
    name: str
    unit: str
    words: list[str]
    # Whether it has a bracket that we cannot place, as in `Speed (OBD) (km/h)`.
    qualified: bool

    def unit_for(self, field: str) -> str:
        """The one in brackets, or else the words that it ends in. Only a time may be named by its unit alone."""
        if self.unit:
            return self.unit
        first_word = 0 if field == "time" else 1
        for start in range(first_word, len(self.words)):
            ending = "".join(self.words[start:])
            if factor_of(field, ending):
                return ending
        return ""

    def leading_unit(self, field: str) -> str:
        """A time may be named after its unit, as `seconds_elapsed` is."""
        if field == "time" and self.words and factor_of(field, self.words[0]):
            return self.words[0]
        return ""


class Headers:
    """The header row of one table. `bare_sensor` is what plain X, Y and Z mean in it."""

    def __init__(self, texts: list[str], bare_sensor: str | None, by_cells: Mapping[str, list[int]] = {}) -> None:
        """`by_cells` has the columns whose cells show a position. They count where no header names one."""
        self._by_cells = by_cells
        self.each = [_parse(text, bare_sensor) for text in texts]
        self.app = app_of({header.name for header in self.each} | {fold(header.text) for header in self.each})
        self._of_the_app = meanings_of(self.app.names, first_rank=_OF_THE_APP)
        self._prefixes = [*SOURCES, *_latitude_prefixes(self.each)]

    def named(self, wanted: str) -> list[int]:
        """The columns that a user means by a header or by a number from 1."""
        exact = [position for position, header in enumerate(self.each) if header.text == wanted.strip()]
        if exact:
            return exact
        if _COLUMN_NUMBER.fullmatch(wanted):
            return [int(wanted) - 1] if 1 <= int(wanted) <= len(self.each) else []
        folded = fold(wanted)
        if not folded:
            return []
        return [
            position
            for position, header in enumerate(self.each)
            if folded == fold(header.text) or folded in self._names(header)
        ]

    def candidates(self, chosen: Mapping[str, str]) -> dict[str, list[Column]]:
        """For each field, the columns that could hold it, best first. `chosen` is --column."""
        named = {}
        for field, wanted in chosen_fields(chosen).items():
            if columns := self._chosen(field, wanted):
                named[field] = columns
        taken = {column.position for columns in named.values() for column in columns}

        guessed = defaultdict(list)
        for position, header in enumerate(self.each):
            if position in taken:
                continue
            for field, rank, unit in self._meanings(header):
                guessed[field].append(Column(rank + _QUALIFIED if header.qualified else rank, position, unit))
        if "lat_lng" in named:  # A pair of columns would come before it.
            guessed.pop("lat", None)
            guessed.pop("lng", None)
        found = {field: sorted(columns) for field, columns in guessed.items()} | named
        names_a_position = holds_positions(found) or any(field in chosen_fields(chosen) for field in POSITION_FIELDS)
        if not names_a_position:
            for field, positions in self._by_cells.items():
                found[field] = [Column(BY_CELLS, position, unit="") for position in positions]
        return found

    def _chosen(self, field: str, wanted: str) -> list[Column]:
        """The user may add a unit that the header lacks, or gets wrong, as in `4 (ft)`; or turn the sign."""
        positions = self.named(wanted)
        unit = ""
        with_unit = _WITH_UNIT.fullmatch(wanted)
        if with_unit and not positions:
            positions = self.named(with_unit["header"])
            unit = with_unit["unit"]
        inverted = unit == INVERTED
        if inverted:
            unit = ""
        return [
            Column(_CHOSEN, position, unit or self.each[position].unit_for(field), inverted) for position in positions
        ]

    def _names(self, header: ColumnHeader) -> list[str]:
        """Its name, with and without a prefix."""
        shorter = (header.name.removeprefix(prefix) for prefix in self._prefixes)
        return [name for name in dict.fromkeys([header.name, *shorter]) if name]

    def _meanings(self, header: ColumnHeader) -> list[_Meaning]:
        # An app's own name may take in the brackets, which are then no unit: `G(x)`.
        with_brackets = self._of_the_app.get(fold(header.text), {})
        return (
            [_Meaning(field, rank, unit="") for field, rank in with_brackets.items()]
            or list(self._look_up(header, self._of_the_app))
            or list(self._look_up(header, COMMON))
            or [_Meaning(field, _FAINT, header.unit_for(field)) for field in _named_within(header)]
        )

    def _look_up(self, header: ColumnHeader, meanings: Meanings) -> Iterator[_Meaning]:
        """A name may end in its unit: `speed_in_kmh`."""
        # A name of one letter needs its unit set apart: `t_h` is in hours, and `th` is anything.
        shortest_name = 1 if len(header.words) > 1 else 2
        for name in self._names(header):
            for field, rank in meanings.get(name, {}).items():
                yield _Meaning(field, rank, header.unit or header.leading_unit(field))
            for cut in range(max(shortest_name, len(name) - _LONGEST_UNIT), len(name)):
                stem = name[:cut].removesuffix("in")
                ending = name[cut:]
                for field, rank in meanings.get(stem, {}).items():
                    if factor_of(field, ending):
                        yield _Meaning(field, rank, header.unit or ending)


def holds_positions(fields: Collection[str]) -> bool:
    return "lat_lng" in fields or ("lat" in fields and "lng" in fields)


def holds_data(fields: Collection[str]) -> bool:
    """Whether a table with these fields has anything to replay."""
    return holds_positions(fields) or any(set(group).issubset(fields) for group in _PLAYABLE)


def chosen_fields(chosen: Mapping[str, str]) -> dict[str, str]:
    """--column, keyed by our own field names."""
    fields = {}
    for name, header in chosen.items():
        meant = [field for field in FIELDS if fold(name) == fold(field)] or list(COMMON.get(fold(name), ()))
        if not meant:
            raise InputError("--column: " + unknown_choice("field", name, FIELDS))
        fields[meant[0]] = str(header)
    return fields


def is_column_number(wanted: str) -> bool:
    """With or without a unit after it."""
    return bool(_COLUMN_NUMBER_WITH_UNIT.fullmatch(str(wanted)))


def _parse(text: str, bare_sensor: str | None) -> ColumnHeader:
    title, brackets = _title_and_brackets(normalize("NFKC", text))
    name = _PADDING.sub("", fold(title))
    unit = brackets[-1] if brackets else ""
    if name in ("x", "y", "z"):
        sensor = _SENSOR_OF_UNIT.get(fold(unit), bare_sensor)
        if sensor == "barometer":
            name = sensor
        elif sensor:
            name = fold(sensor) + name
    words = re.findall("[a-z0-9]+", _CAMEL_HUMP.sub(" ", title).lower())
    return ColumnHeader(text.strip(), name, unit, words, qualified=len(brackets) > 1)


def _title_and_brackets(text: str) -> tuple[str, list[str]]:
    """Brackets may hold the title itself, as in `GPS (Lat.) [deg]`, or complete it, as in `Gyroscope (x)`."""
    title = _BRACKETED.sub("", text)
    others = []
    for bracket in _BRACKETED.findall(text):
        holds_title = fold(title) in SOURCES
        completes_title = len(fold(title)) > 1 and bool(fold(bracket)) and fold(title + bracket) in COMMON
        if (holds_title or completes_title) and not is_unit(bracket):
            title += f" {bracket}"
        elif fold(bracket) not in SOURCES:
            others.append(bracket.strip())
    return title, others


def _named_within(header: ColumnHeader) -> list[str]:
    """The fields that a header of no known name still speaks of, as `raw_lat` does."""
    if "ellipsoid" in header.name and re.search("height|alt", header.name):
        return [ELLIPSOID]
    mentioned = {field for word in header.words for field in COMMON.get(word, ())}
    coordinates = sorted(mentioned & {"lat", "lng"})
    return ["lat_lng"] if len(coordinates) == 2 else coordinates


def _latitude_prefixes(headers: list[ColumnHeader]) -> list[str]:
    """What stands before the latitude, as in `coords.latitude`, stands before the fix's other fields too."""
    prefixes = []
    for header in headers:
        if "lat_lng" in COMMON.get(header.name, ()):  # As in `lon_lat`, which has no prefix.
            continue
        for index, word in enumerate(header.words):
            if "lat" in COMMON.get(word, ()):
                prefixes.append("".join(header.words[:index]))
    has_plain_latitude = any(prefix in ("", *SOURCES) for prefix in prefixes)
    return [] if has_plain_latitude else prefixes[:_MOST_PREFIXES]
