"""How a phone moves: driving a route, and the speeds, bearings and sensor readings that a track implies. No I/O."""
