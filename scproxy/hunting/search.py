"""Takes away what a failure does not need, in few runs of the test. No I/O.

Nothing is ever taken away on trust: what these functions return has been seen to fail.
"""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise

# The numbers of the changes that stay, in order.
Kept = tuple[int, ...]

# To prove that each change of a long stretch is needed would take a run for each. This many samples stand for it.
_SAMPLES = 10
# How fast the guesses at a small number grow. Each guess costs a run of the test.
_GROWTH = 4


def fewest_changes(channels: Sequence[Hashable], fails: Callable[[Kept], bool]) -> Kept:
    """`channels` has the channel of each change. The test fails with all of the changes, and passes with none."""
    search = _ChangeSearch(len(channels), fails)
    for channel in dict.fromkeys(reversed(channels)):
        without_channel = tuple(change for change in search.kept if channels[change] != channel)
        search.attempt(without_channel)
    search.trim_ends()
    search.thin_out()
    return search.kept


def shortest_stretch(length: int, fails: Callable[[int, int], bool]) -> tuple[int, int]:
    """The first and the last of `length` moments. The test fails on all of them, and passes on the first alone."""
    last = _least_by_halving(lambda last: fails(0, last), low=1, high=length - 1)
    moments_before = _least_if_small(lambda before: fails(last - before, last), most=last)
    return last - moments_before, last


def _least_by_halving(is_enough: Callable[[int], bool], *, low: int, high: int) -> int:
    """The least number from `low` to `high` that is enough, given that `high` is."""
    return bisect_left(range(high), True, lo=low, key=is_enough)


def _least_if_small(is_enough: Callable[[int], bool], *, most: int) -> int:
    """The least number that is enough, given that `most` is. Small numbers are likely, so they are tried first."""
    low = 0
    guess = 0
    while guess < most and not is_enough(guess):
        low = guess + 1
        guess = _GROWTH * guess + 1
    return _least_by_halving(is_enough, low=low, high=min(guess, most))


class _ChangeSearch:
    """Holds the fewest changes that have failed so far. A place is an index into those."""

    def __init__(self, length: int, fails: Callable[[Kept], bool]) -> None:
        self.kept: Kept = tuple(range(length))
        self._fails = fails
        self._needed: set[int] = set()
        self._has_failed = {(): False, self.kept: True}

    def attempt(self, kept: Kept) -> bool:
        """Go on with only these, if the test still fails."""
        if kept not in self._has_failed:
            self._has_failed[kept] = self._fails(kept)
        if self._has_failed[kept]:
            self.kept = kept
        return self._has_failed[kept]

    def trim_ends(self) -> None:
        """Take away the changes after the last that is needed, and then those before the first."""
        kept = self.kept
        _least_by_halving(lambda length: self.attempt(kept[:length]), low=0, high=len(kept))
        self._trim(start=0, stop=len(self.kept), keep_end=True)

    def thin_out(self) -> None:
        """Try without one change. Where that is not needed, its neighbours are probably not needed either."""
        needed_in_a_row = 0
        while needed_in_a_row < _SAMPLES:
            unknown = self._widest_unknown()
            if not unknown:
                return
            kept = self.kept
            middle = unknown[len(unknown) // 2]
            if self.attempt(kept[:middle] + kept[middle + 1 :]):
                self._trim(start=middle, stop=unknown.stop - 1, keep_end=True)
                self._trim(start=unknown.start, stop=middle, keep_end=False)
                needed_in_a_row = 0
            else:
                self._needed.add(kept[middle])
                needed_in_a_row += 1

    def _widest_unknown(self) -> range:
        """The longest run of places that are not known to be needed."""
        needed = [place for place, change in enumerate(self.kept) if change in self._needed]
        bounds = [-1, *needed, len(self.kept)]
        gaps = [range(before + 1, after) for before, after in pairwise(bounds)]
        return max(gaps, key=len)

    def _trim(self, *, start: int, stop: int, keep_end: bool) -> None:
        """Keep as few of these places as will do, at their end or at their start."""
        kept = self.kept

        def is_enough(length: int) -> bool:
            part = kept[stop - length : stop] if keep_end else kept[start : start + length]
            return self.attempt(kept[:start] + part + kept[stop:])

        _least_if_small(is_enough, most=stop - start)
