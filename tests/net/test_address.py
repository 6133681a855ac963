"""Addresses as people type them."""

import pytest

from scproxy.errors import InputError
from scproxy.net.address import parse_address


@pytest.mark.parametrize(
    ("given", "address"), [(80, "127.0.0.1:80"), ("phone:80", "phone:80"), ("[::1]:80", "[::1]:80")]
)
def test_an_address_is_a_port_with_or_without_a_host(given, address):
    assert str(parse_address(given)) == address


@pytest.mark.parametrize("text", ["70000", "host"])
def test_a_bad_address_is_named(text):
    with pytest.raises(InputError, match=f"'{text}' is not"):
        parse_address(text)
