"""What Tab offers at the prompt of `record` and `replay`."""

from collections.abc import Iterable, Sequence

from scproxy.faults.plan_files import presets


def completions(
    actions: Iterable[str], *, faults: Sequence[str] = (), notes: Sequence[str] = ()
) -> dict[str, Sequence[str]]:
    """Each action, and what may follow it."""
    arguments = {
        "start": faults,
        "stop": faults,
        "faults": [*presets(), "none"],
        "seek": notes,
        "play_until": notes,
    }
    return {action: arguments.get(action, ()) for action in sorted(actions)}
