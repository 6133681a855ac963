"""Prints results as Markdown rows, with a verdict wherever there is a target."""


class Table:
    def __init__(self, title):
        self.missed = 0
        print(f"\n## {title}\n\n| What | scproxy | Beside | Ratio | Target | |\n|---|---|---|---|---|---|", flush=True)

    def compare(self, what, ours, peer, theirs, unit, *, at_most=None, at_least=None):
        ratio = ours / theirs
        self._row(
            what,
            _figure(ours, unit),
            f"{peer}: {_figure(theirs, unit)}",
            f"{ratio:.2f}×",
            ratio,
            "×",
            at_most,
            at_least,
        )

    def state(self, what, value, unit, *, at_most=None):
        self._row(what, _figure(value, unit), "", "", value, f" {unit}", at_most, None)

    def skip(self, what, why):
        print(f"| {what} | not measured: {why} | | | | |", flush=True)

    def _row(self, what, ours, theirs, ratio, value, unit, at_most, at_least):
        target = verdict = ""
        if at_most is not None or at_least is not None:
            met = value >= at_least if at_most is None else value <= at_most
            target = f"≥ {at_least:g}{unit}" if at_most is None else f"≤ {at_most:g}{unit}"
            verdict = "met" if met else "MISSED"
            self.missed += not met
        print(f"| {what} | {ours} | {theirs} | {ratio} | {target} | {verdict} |", flush=True)


def _figure(value, unit):
    return f"{value:,.0f} {unit}".strip() if abs(value) >= 100 else f"{value:.3g} {unit}".strip()
