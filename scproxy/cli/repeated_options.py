"""click takes the last value of an option that is repeated, and drops the others without a word. We refuse it."""

from collections import Counter

import click

from scproxy.errors import InputError

_FOR_SEVERAL_PARTS = "to keep several parts, leave out what lies between them with --cut A..B"
_REMEDIES = {
    "--start": _FOR_SEVERAL_PARTS,
    "--end": _FOR_SEVERAL_PARTS,
    "--only": "list the fields with commas between them",
}


def refuse_repeated_options(command: click.Command, args: list[str], *, parent: click.Context) -> None:
    lenient = click.Context(command, parent=parent, resilient_parsing=True, **command.context_settings)
    _, _, occurrences = command.make_parser(lenient).parse_args(list(args))
    for option, times in Counter(occurrences).items():
        takes_one_value = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
        if takes_one_value and times > 1:
            # As for any bad option, --help still works and an earlier replay's reports are removed.
            command.make_context(command.name, list(args), parent=parent).close()
            name = option.opts[-1]
            remedy = _REMEDIES.get(name, "keep one")
            raise InputError(f"{name} is given more than once, but takes one value; {remedy}")
