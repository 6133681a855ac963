"""How to start a child process that the terminal's Ctrl-C does not reach, so that we can end it in good order."""

import subprocess
import sys
from typing import Any

OWN_GROUP: dict[str, Any]
if sys.platform == "win32":
    OWN_GROUP = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    OWN_GROUP = {"start_new_session": True}
