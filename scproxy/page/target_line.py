"""The line under the page's title, which says how a recording's target is doing."""

from scproxy.page.content import TargetLine
from scproxy.page.outages import OutageSpan
from scproxy.page.part import Part
from scproxy.page.wording import as_text
from scproxy.recording.blocks import Block
from scproxy.recording.events import Exchange
from scproxy.recording.tally import RecordingTally
from scproxy.text import shorten

_LONGEST_CAUSE = 200


class TargetAnswers:
    """Takes a recording's blocks, and keeps the target's latest refusal."""

    def __init__(self, part: Part) -> None:
        self._part = part
        self._latest_refusal: Exchange | None = None
        self._latest_accepted_line = 0

    def add(self, block: Block) -> None:
        for exchange in (*block.late, *block.unusual):
            if exchange.has_refusal and exchange.asked.channel:
                self._latest_refusal = exchange
        for exchange in reversed(block.exchanges):
            if exchange.asked.channel and exchange.reply and not exchange.failed:
                self._latest_accepted_line = exchange.line
                break

    def line(self, name: str, tally: RecordingTally, outages: list[OutageSpan], *, origin: float) -> TargetLine:
        def with_cause(words: str, cause: str, t: float) -> str:
            may_quote = cause and self._part.may_quote(t - origin)
            return f"{words}: {shorten(as_text(cause), _LONGEST_CAUSE)}" if may_quote else words

        refusal = None
        refused = self._latest_refusal
        if refused and refused.reply and tally.refused > tally.refused_by_faults:
            refusal = with_cause("refused", str(refused.reply.message.get("error", "")), refused.t)

        failure = None
        trouble = None
        for outage in outages:
            if outage.is_given_up:
                failure = failure or with_cause("failed", outage.cause, outage.t)
            elif not outage.back:
                trouble = with_cause("no reply" if outage.is_hang else "no connection", outage.cause, outage.t)

        return TargetLine(
            name=as_text(name),
            tally=str(tally),
            refusal=refusal,
            is_refusing=bool(refused and refused.line > self._latest_accepted_line),
            trouble=trouble,
            failure=failure,
        )
