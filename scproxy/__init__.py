"""Proxy, recorder and player for the SensorChaos agent protocol."""

__version__ = "0.1.0"
