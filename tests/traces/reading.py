"""Loads a trace that a test has made, and looks at what was read."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np

import scproxy
from scproxy.timeline.samples import LAT

EVERY_COLUMN = slice(None)
# What advice puts around a word.
QUOTE = '"' if sys.platform == "win32" else "'"
_FIRST_TWO_COLUMNS = slice(0, 2)
_ADVICE = re.compile(r"""--(?:column|where) (?:'(?:[^']|'\\'')*'|"[^"]*"|line=[\d,-]*\d)""")


def load(content, name="trace.txt", **read):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return scproxy.load(name, **read)


def read_options(args):
    """Command-line options as the keywords of `load`."""
    options = {"columns": {}, "where": {}}
    for flag, value in zip(args[::2], args[1::2], strict=True):
        key, _, chosen = value.partition("=")
        if flag == "--column":
            options["columns"][key] = chosen
        elif flag == "--where":
            options["where"][key] = chosen
        else:
            options[flag.removeprefix("--").replace("-", "_")] = value
    return options


def following_the_advice(text, unit="UNIT", *, after="", **read):
    """The source as it is read with the options that its own messages suggest.

    Where they offer a choice, the one is taken that comes `after` these words.
    """
    try:
        messages = said(load(text, **read))
    except scproxy.InputError as error:
        messages = str(error)
    if after:
        messages = messages.partition(after)[2].partition(";")[0]
    advice = " ".join(_ADVICE.findall(messages))
    assert advice, messages
    return load(text, **read, **read_options(shlex.split(advice.replace("UNIT", unit))))


def table(source, channel="location", columns=_FIRST_TWO_COLUMNS):
    """The time and some values of each sample, with None for what is absent."""
    series = source.timeline.channels[channel]
    rows = np.column_stack([series.t, series.values[:, columns]]).round(5)
    return np.where(np.isnan(rows), None, rows).tolist()


def first(source, channel="location"):
    """The values of the first sample."""
    _, *values = table(source, channel, EVERY_COLUMN)[0]
    return values


def times(source, channel="location"):
    return [row[0] for row in table(source, channel)]


def column(source, index):
    """One field of every fix."""
    return [value for _, value in table(source, columns=[index])]


def latitudes(source):
    return column(source, LAT)


def times_of_losses(source):
    return [t for t, lat, _ in table(source) if lat is None]


def said(source):
    return "\n".join(source.notices)
