"""Prints results as Markdown rows, with a verdict wherever there is a target."""


class Table:
    def __init__(self, title):
        self.missed = 0
        print(f"\n## {title}\n")
        print("| What | scproxy | Beside | Ratio | Target | |")
        print("|---|---|---|---|---|---|", flush=True)

    def compare(self, what, ours, peer, theirs, unit, *, at_most=None, at_least=None):
        """A target is for the ratio of our figure to the peer's."""
        ratio = ours / theirs
        target, verdict = self._judge(ratio, "×", at_most=at_most, at_least=at_least)
        _print_row(what, _figure(ours, unit), f"{peer}: {_figure(theirs, unit)}", f"{ratio:.2f}×", target, verdict)

    def state(self, what, value, unit, *, at_most=None):
        target, verdict = self._judge(value, f" {unit}", at_most=at_most)
        _print_row(what, _figure(value, unit), "", "", target, verdict)

    def skip(self, what, why):
        _print_row(what, f"not measured: {why}", "", "", "", "")

    def _judge(self, value, unit, *, at_most=None, at_least=None):
        """The target and the verdict, in words."""
        if at_most is not None:
            target = f"≤ {at_most:g}{unit}"
            is_met = value <= at_most
        elif at_least is not None:
            target = f"≥ {at_least:g}{unit}"
            is_met = value >= at_least
        else:
            return "", ""
        if not is_met:
            self.missed += 1
        return target, "met" if is_met else "MISSED"


def _print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def _figure(value, unit):
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{number} {unit}".strip()
