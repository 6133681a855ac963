"""From bytes to lines, and from a line to its value."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scproxy.protocol.lines import MAX_DEPTH, UNREADABLE, Framer, parse


@given(st.lists(st.binary(max_size=12).map(lambda data: data.replace(b"\0", b"\n"))))
def test_framing_does_not_depend_on_chunks(chunks):
    framer = Framer()
    lines = [line for chunk in chunks for line in framer.feed(chunk)]
    assert [*lines, bytes(framer.partial)] == b"".join(chunks).split(b"\n")


@pytest.mark.parametrize("size", [1, 3, 100])
def test_framing_stops_at_the_first_line_past_the_limit(size):
    framer = Framer(limit=5)
    data = b"12345\nab\n123456\nafter\n"
    lines = []
    for start in range(0, len(data), size):
        if not framer.overflowed:
            lines += framer.feed(data[start : start + size])
    assert lines == [b"12345", b"ab"]
    assert framer.overflowed


def test_nesting_is_limited():
    assert parse(b"[" * MAX_DEPTH + b" 1" + b"]" * MAX_DEPTH) is not UNREADABLE
    assert parse(b"[" * (MAX_DEPTH + 1) + b"]" * (MAX_DEPTH + 1)) is UNREADABLE
    assert parse(json.dumps([[1]] * 500).encode()) == [[1]] * 500
