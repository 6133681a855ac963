"""Lint: what is wrong with the traffic in a recording. Start with `linter.py`."""
