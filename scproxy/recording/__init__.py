"""The recording format: its events, its writer and its reader."""
