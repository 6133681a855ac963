"""The wire protocol: fields, validation, framing and pairing. No I/O."""
