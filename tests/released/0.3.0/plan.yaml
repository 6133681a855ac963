description: A fault with a period, and noise that rests with the phone.
scenarios:
  wander:
    actions:
      - noise: {target: position, std: 4, tau: 10, while_moving: true}
  blackout:
    start: 4
    duration: 2
    schedule: {period: 10, jitter: 1}
    actions: [loss]
