"""Streams the elements of an XML file, so that memory does not grow with it. Entities are refused, never expanded."""

import codecs
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from scproxy.errors import InputError
from scproxy.protocol.lines import MAX_DEPTH
from scproxy.traces.trace_file import TraceFile

# For one tag, and for one point with all that is inside it.
MAX_ITEM_BYTES = 4 * 1024**2
MAX_NAMES = 10_000
_DECLARED_CODE_PAGE = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']((?:iso-8859-|windows-125)\d+)""", re.IGNORECASE)

# An element that has ended: its name, itself, its parent's name and its parent. Names are lower case, without a prefix.
EndedElement = tuple[str, Element, str, Element]


class _LocalNames(dict[str, str]):
    """For each tag, its name."""

    def __missing__(self, tag: str) -> str:
        self[tag] = tag.rpartition(":")[2].lower()
        return self[tag]


class XmlStream:
    """Gives each element as it ends. One that is named in `points` comes whole, and what is in it does not come."""

    def __init__(self, file: TraceFile, notices: list[str], points: Collection[str] = ()) -> None:
        self.cut_short = False
        self._file = _as_declared(file)
        self._notices = notices
        self._points = points
        self._names = _LocalNames()
        self._builder = TreeBuilder()
        self._root = self._builder.start("", {})
        # Files often use prefixes that they never declare, so the parser is not told of namespaces.
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self._builder.start
        self._parser.EndElementHandler = self._builder.end
        self._parser.CharacterDataHandler = self._builder.data
        self._parser.EntityDeclHandler = self._refuse_entity
        self._fed_bytes = 0
        self._parsed_bytes = 0
        # The point that the latest block ended in, and how far the parser was when we first saw it.
        self._open_point: Element | None = None
        self._open_point_since = 0

    def fields(self, point: Element, keys: Mapping[str, str]) -> dict[str, str]:
        """The text of each element in a point whose name is among `keys`, under the key for it."""
        found = {}
        for inner in point.iter():
            key = keys.get(self._names[inner.tag])
            if key and inner.text:
                found[key] = inner.text
        return found

    def attribute(self, element: Element, name: str) -> str:
        """Whatever its case or prefix."""
        return element.get(name) or next((value for key, value in element.items() if self._names[key] == name), "")

    def __iter__(self) -> Iterator[EndedElement]:
        # What stands before the first tag, such as an empty line, is not XML.
        preamble = self._file.head[: max(self._file.head.find("<"), 0)]
        to_skip = len(preamble)
        try:
            for block in self._file.blocks():
                self._feed(block[to_skip:])
                to_skip = max(to_skip - len(block), 0)
                yield from self._take_ended(still_open=True)
        except expat.ExpatError as error:
            line = error.lineno + preamble.count("\n")
            raise InputError(f"line {line} is not valid XML: {expat.ErrorString(error.code)}") from None
        self._finish()
        yield from self._take_ended(still_open=False)

    def _feed(self, text: str) -> None:
        self._parser.Parse(text, False)
        self._fed_bytes += len(text.encode())
        self._parsed_bytes = max(self._parsed_bytes, self._parser.CurrentByteIndex)  # It is -1 at times.
        if self._fed_bytes - self._parsed_bytes > MAX_ITEM_BYTES:
            raise self._past_limit(f"has a tag of over {MAX_ITEM_BYTES:,} bytes")
        if len(self._parser.intern) > MAX_NAMES:
            raise self._past_limit(f"has over {MAX_NAMES:,} different names")

    def _finish(self) -> None:
        try:
            self._parser.Parse("", True)
        except expat.ExpatError:
            self._notices.append("the XML is cut short; what was complete before the cut was read")
            self.cut_short = True
            self._drop_unfinished()

    def _take_ended(self, *, still_open: bool) -> list[EndedElement]:
        ended: list[EndedElement] = []
        self._take_children(self._root, ended, depth=1, still_open=still_open)
        return ended

    def _take_children(self, parent: Element, ended: list[EndedElement], *, depth: int, still_open: bool) -> None:
        """Move what has ended out of the tree. Of an open element, only the last child may be open too."""
        if depth > MAX_DEPTH:
            raise self._past_limit(f"is nested deeper than {MAX_DEPTH} levels")
        parent_name = self._names[parent.tag]
        children = parent[:]
        open_child = children[-1] if still_open and children else None
        del parent[:-1]
        for child in children:
            name = self._names[child.tag]
            if len(child) and name not in self._points:
                self._take_children(child, ended, depth=depth + 1, still_open=child is open_child)
            if child is not open_child:
                ended.append((name, child, parent_name, parent))
            elif name in self._points:
                self._check_open_point(child)

    def _check_open_point(self, point: Element) -> None:
        if point is not self._open_point:
            self._open_point = point
            self._open_point_since = self._parsed_bytes
        elif self._parsed_bytes - self._open_point_since > MAX_ITEM_BYTES:
            raise self._past_limit(f"has a point of over {MAX_ITEM_BYTES:,} bytes")

    def _drop_unfinished(self) -> None:
        """Remove the point or the value that the cut fell in. A new element shows which ones are still open."""
        cut = self._builder.start("", {})
        parent = self._root
        while True:
            child = parent[-1]
            is_unfinished = child is cut or child[0] is cut or self._names[child.tag] in self._points
            if is_unfinished:
                del parent[-1]
                return
            parent = child

    def _past_limit(self, what: str) -> InputError:
        return InputError(f"by line {self._parser.CurrentLineNumber} the XML {what}, which is the limit")

    def _refuse_entity(self, *_: object) -> None:
        line = self._parser.CurrentLineNumber
        raise InputError(f"line {line} declares an XML entity, which is refused; remove the DOCTYPE")


def _as_declared(file: TraceFile) -> TraceFile:
    """XML may name a code page in its declaration."""
    declared = _DECLARED_CODE_PAGE.match(file.data)
    if not declared:
        return file
    try:
        return replace(file, encoding=codecs.lookup(declared[1].decode()).name)
    except LookupError as error:
        raise InputError(f"{error}; save the file as UTF-8") from None
