description: Fixes that come late, while readings are on time.
scenarios:
  late:
    start: 0.5
    duration: 2
    actions:
      - delay: {target: location, latency: 150ms, jitter: 50ms}
