"""Runs a command, and prints its seconds and its peak megabytes."""

import os
import sys
import time

command = sys.argv[1:]
without_output = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]

began = time.perf_counter()
pid = os.posix_spawnp(command[0], command, os.environ, file_actions=without_output)
_, status, usage = os.wait4(pid, 0)
print(time.perf_counter() - began, usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
