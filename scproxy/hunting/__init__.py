"""Finding the few faults, or the short stretch, that break a test. Start with `hunt.py`."""
