"""Finds values that pass the protocol and cannot be right. No I/O."""
