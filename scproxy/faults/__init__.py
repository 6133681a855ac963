"""The fault engine. It does no I/O: callers supply the clock and the seed."""
