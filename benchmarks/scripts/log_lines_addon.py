"""A mitmproxy addon that does the recording job: each line parsed and logged as JSON, with its time."""

import json
import os
import time
from collections import defaultdict
from pathlib import Path

partial = defaultdict(bytes)
log = Path(os.environ["LINE_LOG"]).open("w")  # noqa: SIM115 (open for the life of the process)


def tcp_message(flow):
    message = flow.messages[-1]
    key = flow.id, message.from_client
    *lines, partial[key] = (partial[key] + message.content).split(b"\n")
    for line in lines:
        log.write(json.dumps({"t": time.time(), "client": message.from_client, "msg": json.loads(line)}) + "\n")
    log.flush()
    del flow.messages[:-1]
