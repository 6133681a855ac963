description: Fixes that come unevenly. Each is up to 0.8 s late, and none is lost. Not measured.
scenarios:
  late-fixes:
    actions:
      - delay: {target: location, latency: 400ms, jitter: 400ms}
