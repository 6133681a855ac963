"""A mitmproxy addon that does the recording job: each line parsed and logged as JSON, with its time."""

import json
import os
import time
from collections import defaultdict
from pathlib import Path

# For each connection and direction, what has come of its latest line.
unfinished = defaultdict(bytes)
log = Path(os.environ["LINE_LOG"]).open("w")  # noqa: SIM115 (open for the life of the process)


def tcp_message(flow):
    message = flow.messages[-1]
    key = flow.id, message.from_client
    *lines, unfinished[key] = (unfinished[key] + message.content).split(b"\n")
    for line in lines:
        event = {"t": time.time(), "client": message.from_client, "msg": json.loads(line)}
        log.write(json.dumps(event) + "\n")
    log.flush()
    del flow.messages[:-1]
