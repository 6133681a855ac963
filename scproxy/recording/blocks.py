"""A block: some consecutive lines of a recording, with each reply beside its command. Every reader works in blocks.

A method with `original` gives the client's side if that is true, as if there had been no faults. Otherwise it gives
the agent's side: the values, the times and the order in which the agent got them.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Any

from msgspec import UNSET

from scproxy.recording.events import Event, Exchange, Released

# None stands for every line that is not a valid injection.
ByChannel = dict[str | None, list[Exchange]]

line_number = attrgetter("line")


@dataclass(eq=False)
class Block:
    """Nearly every exchange is a valid command, untouched and accepted. Only `unusual` ones need a closer look."""

    # Where its first line begins in the unpacked file.
    offset: int
    # One for each line, in file order.
    events: list[Event]
    latest_t: float
    # One for each command, in the client's order.
    exchanges: list[Exchange] = field(default_factory=list)
    # The held commands, of this block or an earlier one, that went to the agent here.
    released: list[Released] = field(default_factory=list)
    # What is neither an exchange nor a part of one. A reply here is one that no command was waiting for.
    others: list[Event] = field(default_factory=list)
    # Exchanges of earlier blocks, handed on without a reply, that have one now.
    late: list[Exchange] = field(default_factory=list)
    # Exchanges of earlier blocks, handed on while their reply was withheld, whose client has got it now.
    late_for_client: list[Exchange] = field(default_factory=list)

    @cached_property
    def unusual(self) -> list[Exchange]:
        """The exchanges that a fault touched, that are not one whole line sent once, or that were not just accepted."""
        return [
            each
            for each in self.exchanges
            if (
                each.reply is not None and (not each.reply.answer.ok or each.reply.answer.superseded or each.reply.held)
            )
            or each.sent is not UNSET
            or each.by
            or each.held
            or each.earlier_t is not None
            or not each.eol
            or each.resent
            or each.truncated
        ]

    @cached_property
    def asked(self) -> ByChannel:
        """The exchanges by the channel that the client wrote to."""
        return _by_channel(self.exchanges)

    def by_channel(self, *, original: bool) -> ByChannel:
        """Each command once, on the line that has it for this side. Those without effect are among them."""
        return self.asked if original else self._at_agent

    def without_effect(self, *, original: bool) -> list[Exchange]:
        """Those of `by_channel` that never reached the agent, that it refused, or that are no part of the run."""
        candidates = [*self.unusual, *self.released]
        on_side = [each for each in candidates if each.is_on_side(original=original) and not each.is_clock]
        if original:
            void = [each for each in on_side if each.is_void or each.by]
        else:
            void = [each for each in on_side if each.is_void or each.lost_to_fault]
        return void + [each for each in self.by_channel(original=original).get(None, ()) if each.is_clock]

    def injections(self, *, original: bool) -> Iterator[tuple[str, list[Exchange], list[Any]]]:
        """For each channel, the exchanges that took effect, and their typed values. `times` has their times."""
        void = {each.line for each in self.without_effect(original=original)}
        for channel, group in self.by_channel(original=original).items():
            kept = [each for each in group if each.line not in void] if void else group
            if not (channel and kept):
                continue
            if original:
                yield channel, kept, [each.asked for each in kept]
            else:
                yield channel, kept, [each.sent or each.asked for each in kept]

    def times(self, exchanges: list[Exchange], *, original: bool) -> list[float]:
        """`Exchange.time` of many."""
        if original and self.unusual:
            return [each.asked_t for each in exchanges]
        return [each.t for each in exchanges]

    def first_injection(self) -> Exchange | None:
        """Its `asked_t` is time 0, even if a fault dropped or delayed it: a faulted copy keeps its clock."""
        return next((each for each in self.exchanges if each.asked.channel and not each.is_void), None)

    def listed(self) -> list[Event]:
        """What a transcript shows, in order: replies stand with their commands."""
        earlier = {each.line: each for each in (*self.late, *self.late_for_client)}
        return sorted([*earlier.values(), *self.exchanges, *self.others], key=line_number)

    @cached_property
    def _at_agent(self) -> ByChannel:
        if not self.released and not any(each.held for each in self.unusual):
            return self.asked
        prompt = [each for each in self.exchanges if not each.held]
        return _by_channel(sorted([*prompt, *self.released], key=line_number))


def _by_channel(exchanges: Iterable[Exchange]) -> ByChannel:
    groups: ByChannel = defaultdict(list)
    for each in exchanges:
        groups[each.asked.channel].append(each)
    return groups
