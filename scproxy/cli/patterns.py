"""Expands `*`, `?` and `~` in the names of files, which the shells of Windows leave to each program.

Every other argument, such as a note, a password or a test's command, stays exactly as it was typed.
"""

import glob
from pathlib import Path

import click

from scproxy.errors import InputError


def expand_file_names(command: click.Command, args: list[str]) -> list[str]:
    context = click.Context(command, resilient_parsing=True, **command.context_settings)
    given, _, _ = command.make_parser(context).parse_args(list(args))

    expanded = list(args)
    for parameter in command.params:
        if not (isinstance(parameter.type, click.Path) or "--faults" in parameter.opts):
            continue
        value = given.get(parameter.name or "")
        for name in value if isinstance(value, list | tuple) else [value]:
            if name not in expanded:
                continue  # It was not given, or was joined to its option by `=`.
            place = expanded.index(name)
            if isinstance(parameter, click.Argument):
                expanded[place : place + 1] = _matches(_at_home(name))
            else:
                expanded[place] = _at_home(name)
    return expanded


def _at_home(name: str) -> str:
    if name.startswith(("~/", "~\\")):
        return str(Path.home() / name[2:])
    return name


def _matches(name: str) -> list[str]:
    # Windows allows neither wildcard in a name, but a long path may begin with \\?\.
    if set("*?").isdisjoint(name.removeprefix("\\\\?\\")):
        return [name]
    pattern = name.replace("[", "[[]")  # Brackets are ordinary characters there.
    matches = sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207 (a pattern may be absolute)
    if not matches:
        raise InputError(f"no file matches {name}")
    return matches
