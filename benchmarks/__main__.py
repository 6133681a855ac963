import argparse
import compileall
import importlib
import logging
import os
import platform
import tempfile
from pathlib import Path

import scproxy
from benchmarks.table import Table

# Each section is a module with a function `run(table, folder)`.
USUAL = (
    "relay",
    "replay",
    "browser",
    "lockstep",
    "together",
    "page",
    "compaction",
    "files",
    "edits",
    "formats",
    "routes",
    "wide",
)
SECTIONS = (*USUAL, "tenfold")


def chosen_sections():
    description = "Measure scproxy beside its peers (Linux)."
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=description)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}")
    chosen = parser.parse_args().sections or USUAL
    for name in chosen:
        if name not in SECTIONS:
            parser.error(f"unknown section {name}")
    return chosen


def main():
    sections = chosen_sections()
    logging.getLogger("scproxy").setLevel(logging.ERROR)
    # An installed package is compiled too, and otherwise the first command would pay for it.
    compileall.compile_dir(Path(scproxy.__file__).parent, quiet=1)
    print(f"scproxy {scproxy.__version__}, Python {platform.python_version()}, {os.cpu_count()} cores")

    missed = 0
    for name in sections:
        with tempfile.TemporaryDirectory() as folder:
            table = Table(name)
            importlib.import_module(f"benchmarks.{name}").run(table, Path(folder))
            missed += table.missed
    return 1 if missed else 0


raise SystemExit(main())
