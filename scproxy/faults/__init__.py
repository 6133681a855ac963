"""The fault engine. No I/O: time and randomness are passed in."""
