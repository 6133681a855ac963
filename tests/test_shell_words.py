"""What a message asks its user to type arrives unchanged through a real shell."""

import json
import subprocess
import sys

import pytest

from scproxy.shell_words import quoted
from tests.support import posix_only


def through_the_shell(word):
    """That is cmd.exe on Windows."""
    command = f'"{sys.executable}" -S -c "import json, sys; print(json.dumps(sys.argv[1:]))" {quoted(word)}'
    return json.loads(subprocess.run(command, shell=True, capture_output=True, check=True).stdout)


@pytest.mark.parametrize("word", ["lat=GPS lat (deg)", "driver's car=a & b", "load (%)=<5"])
def test_a_header_as_people_write_it(word):
    assert through_the_shell(word) == [word]


@posix_only
@pytest.mark.parametrize("word", ["$HOME", "`echo a`", "it's 5\"", "a\\"])
def test_signs_that_a_shell_would_expand(word):
    assert through_the_shell(word) == [word]
