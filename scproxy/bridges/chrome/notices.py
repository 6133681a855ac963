"""What the pages have told us about themselves, and the warnings that follow from it."""

import logging
from collections import Counter

from scproxy.text import printable, shorten

log = logging.getLogger(__name__)

_MAGNETOMETER_REMEDY = "for the magnetometer, start the browser with --enable-features=GenericSensorExtraClasses"
# By the name under which the script reports them.
_WARNINGS = {
    "insecure": "the browser gives {} no location or sensors; serve it by HTTPS or from localhost",
    "denied": "{} may not have the location: the permission was denied or cleared, or a test granted others without it",
    "refused": "{} has been denied the location, and scproxy overrules no denial; if it asked before scproxy attached, "
    "the page needs a reload, and a new context or profile if the browser has kept its refusal",
    "earlierWatch": "{} called watchPosition before scproxy attached, so the browser gives that watch a false "
    "error before each fix; reload the page, or open it after scproxy starts",
    "earlierSensors": "{} was open before scproxy attached, so the sensors that it had started stay silent; reload it",
    "earlierTimers": "{} was open before the run, so the timers and workers that it had keep real time; reload it",
    "blocked": "a page is busy or shows a dialog ({}); it will get its values later",
    "dialog": "{} shows a dialog, and the run waits for it to be answered",
}
# By the kind of what is out of step.
_OUT_OF_STEP_WARNINGS = {
    "request": "{} was too slow, so time has gone on without the reply",
    "socket": "{} keeps closing and opening; its server's heartbeat may be going by real time",
    "page": "{} was busy or showed a dialog, so time has gone on without it",
}
# A page can make up any number of addresses. Those beyond are counted together.
_MOST_ADDRESSES = 50
_LONGEST_URL = 200


class Notices:
    def __init__(self) -> None:
        # What any page has reported since we last connected, such as "asked".
        self.found: set[str] = set()
        self.gaps = {"satellites": ""}
        # How often something has not followed the run, by its kind and its URL.
        self.out_of_step: Counter[tuple[str, str]] = Counter()
        self._said: set[str] = set()

    def note(self, finding: str, origin: str) -> None:
        self.found.add(finding)
        if finding == "noMagnetometer":
            self.gaps["magnetometer"] = _MAGNETOMETER_REMEDY
        if finding in _WARNINGS:
            self._warn_once(_WARNINGS[finding].format(origin))

    def note_out_of_step(self, kind: str, url: str, count: int = 1) -> None:
        url = printable(shorten(url, _LONGEST_URL))
        if (kind, url) not in self.out_of_step and len(self.out_of_step) >= _MOST_ADDRESSES:
            url = "another address"
        self.out_of_step[kind, url] += count
        self._warn_once(_OUT_OF_STEP_WARNINGS[kind].format(url))

    def _warn_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning("%s", message)
