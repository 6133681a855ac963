"""What lint has found so far, with repeats of one mistake counted together."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from scproxy.analysis.lint.rules import RULES, Severity
from scproxy.errors import InputError
from scproxy.recording.events import Event
from scproxy.text import unknown_choice

# Past this many different findings of one rule, the rest are counted with the last.
_MAX_TOPICS = 20


@dataclass
class Finding:
    rule: str
    severity: Severity
    # Where it was first seen in the recording, and how often in all.
    line: int
    count: int
    message: str
    remedy: str


class Diagnosis(NamedTuple):
    """What is wrong with one line. Those with the same rule and topic make one finding."""

    rule: str
    message: str
    topic: str = ""

    def found_at(self, line: int, *, times: int = 1) -> Finding:
        rule = RULES[self.rule]
        return Finding(
            rule=self.rule,
            severity=rule.severity,
            line=line,
            count=times,
            message=self.message,
            remedy=rule.remedy,
        )


class Findings:
    def __init__(self, ignore: Iterable[str] = ()) -> None:
        self._ignored = _rule_names(ignore)
        self._by_rule_and_topic: dict[str, dict[str, Finding]] = {rule: {} for rule in RULES}
        # The event on each finding's line, where it was at hand.
        self.events: dict[int, Event] = {}

    def add(self, event: Event, diagnosis: Diagnosis, *, times: int = 1) -> None:
        by_topic = self._by_rule_and_topic[diagnosis.rule]
        topic = diagnosis.topic
        if topic not in by_topic and len(by_topic) >= _MAX_TOPICS:
            topic = next(reversed(by_topic))

        if topic in by_topic:
            by_topic[topic].count += times
        elif diagnosis.rule not in self._ignored:
            by_topic[topic] = diagnosis.found_at(event.line, times=times)
            self.events[event.line] = event

    def listed(self, verdicts: Iterable[Finding] = ()) -> list[Finding]:
        """In the order of the recording. `verdicts` are about the run as a whole."""
        found: list[Finding] = []
        for by_topic in self._by_rule_and_topic.values():
            found += by_topic.values()
        found += [verdict for verdict in verdicts if verdict.rule not in self._ignored]
        return sorted(found, key=lambda finding: finding.line)


def _rule_names(given: Iterable[str]) -> set[str]:
    """Each item may hold several names, with commas between them."""
    text = given if isinstance(given, str) else ",".join(given)
    names = {name.strip().lower() for name in text.split(",") if name}
    if unknown := names - RULES.keys():
        raise InputError("--ignore: " + unknown_choice("rule", min(unknown), RULES))
    return names
