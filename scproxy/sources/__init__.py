"""Recordings, scenarios, traces and routes behind one interface."""
