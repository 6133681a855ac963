"""Streams the parts of an XML file that a reader wants. Entities are refused, never expanded."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from xml.parsers import expat

from scproxy.errors import InputError
from scproxy.protocol.lines import MAX_DEPTH

_CHUNK_CHARACTERS = 256 * 1024

# In document order: `(name, text)` as each element ends, and `("name.attribute", value)` as it begins.
Pairs = list[tuple[str, str]]


@lru_cache(maxsize=1024)
def _local(tag: str) -> str:
    return tag.rpartition(":")[2].lower()


def read_records(text: str, wanted: Collection[str], notices: list[str]) -> Iterator[tuple[str, Pairs]]:
    """Each `wanted` element with all that is inside it, by lower-case name without a prefix.

    Elements outside those come one at a time, named `parent/name`.
    """
    ready: list[tuple[str, Pairs]] = []
    path, characters = [""], list[str]()
    pairs: Pairs = []
    record_depth = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal record_depth
        path.append(name := _local(tag))
        characters.clear()
        if len(path) > MAX_DEPTH:
            raise InputError(f"line {parser.CurrentLineNumber} is nested deeper than the limit of {MAX_DEPTH}")
        if not record_depth and name in wanted:
            record_depth = len(path)
        if attributes:
            found = [(f"{name}.{_local(key)}", value) for key, value in attributes.items()]
            if record_depth:
                pairs.extend(found)
            else:
                ready.append((f"{path[-2]}/{name}", found))

    def end(_tag: str) -> None:
        nonlocal record_depth, pairs
        name = path.pop()
        pair = name, "".join(characters)
        characters.clear()
        if not record_depth:
            ready.append((f"{path[-1]}/{name}", [pair]))
        elif len(path) >= record_depth:
            pairs.append(pair)
        else:
            ready.append((name, pairs))
            record_depth, pairs = 0, []

    def refuse_entity(*_: object) -> None:
        raise InputError(
            f"line {parser.CurrentLineNumber} declares an XML entity, which is refused; remove the DOCTYPE"
        )

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = characters.append, refuse_entity
    first_tag = max(text.find("<"), 0)
    try:
        for offset in range(first_tag, len(text), _CHUNK_CHARACTERS):
            parser.Parse(text[offset : offset + _CHUNK_CHARACTERS], False)
            yield from ready
            ready.clear()
    except expat.ExpatError as error:
        line = error.lineno + text.count("\n", 0, first_tag)
        raise InputError(f"line {line} is not valid XML: {expat.ErrorString(error.code)}") from None
    try:
        parser.Parse("", True)
    except expat.ExpatError:  # As a logger leaves it when it is killed.
        notices.append("the XML is cut short; what was complete before the cut was read")
    yield from ready
