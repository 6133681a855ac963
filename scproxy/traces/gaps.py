"""What happens between the fixes of a trace: where the signal is lost, and where the device stands still."""

import numpy as np

from scproxy.protocol.fields import LOCATION
from scproxy.text import count, moment
from scproxy.timeline.samples import SPEED, Bools, Floats, Series, leg_distances, median_gap
from scproxy.timeline.silences import SILENCE_GAPS
from scproxy.timeline.standstill import standing_still
from scproxy.traces.dates import DAY_S
from scproxy.traces.trace import Rows, Trace

# By default a gap is long if it is a pause of over this many seconds.
LOSS_AFTER_S = 30
# Loggers often leave out a stop. A gap that ends this near its start is one.
_STOP_WITHIN_M = 50
# A shorter pause is a stop only if crossing it is slower than any walk.
_SLOWEST_WALK_MPS = 0.5
# A gap is travel if the device got at least this share as far as its own speeds say.
_TRAVELLED_SHARE = 0.5


def track_with_losses(trace: Trace, kept: Bools) -> Series:
    """The `kept` rows of the trace's track, with a loss wherever the file states one or a gap implies one."""
    rows = trace.channels[LOCATION]
    fixes = rows[kept]
    usual_gap = median_gap(fixes.t) or 1
    long_gap = _long_gap(trace, usual_gap)

    # Each of these has an entry for each fix, which is about the gap after it.
    gaps = np.append(np.diff(fixes.t), np.inf)
    is_stated, stated_at = _stated_losses(rows, kept, gaps)
    left_open = ~(fixes.holds | fixes.glides | is_stated)
    ends_far_off = np.append(leg_distances(fixes.values) > _STOP_WITHIN_M, False)
    ends_segment = np.append(np.diff(fixes.segments) != 0, False)
    by_break = left_open & ends_far_off & ends_segment
    by_silence = left_open & ends_far_off & ~ends_segment & (gaps > long_gap)
    _explain_losses(trace, silences=int(by_silence.sum()), breaks=int(by_break.sum()), long_gap=long_gap)

    lost_at = np.where(np.isnan(stated_at), _one_tick_later(fixes.t, gaps, usual_gap), stated_at)
    within_gap = (lost_at > fixes.t) & (lost_at < np.append(fixes.t[1:], np.inf))
    losses = lost_at[(is_stated | by_break | by_silence) & within_gap]
    opens_with_loss = trace.exact_start is not None and rows.lost[0] and 0 <= rows.t[0] < fixes.t[0]
    if opens_with_loss:
        losses = np.append(rows.t[0], losses)
    return _with_losses_at(fixes, losses)


def track_with_stops(trace: Trace, track: Series, kept: Bools) -> Series:
    """The track with a speed of 0 wherever the logger left out a stop."""
    fixes = trace.channels[LOCATION][kept]
    usual_gap = median_gap(fixes.t) or 1
    seconds = np.diff(fixes.t)
    metres = np.where(fixes.holds[:-1], 0, leg_distances(fixes.values))
    # A logger that writes seldom leaves out a stop with only a few fixes.
    is_pause = (seconds > min(SILENCE_GAPS * usual_gap, LOSS_AFTER_S)) | (np.diff(fixes.segments) != 0)
    is_long = seconds > _long_gap(trace, usual_gap)
    is_slow = metres < _SLOWEST_WALK_MPS * seconds
    speeds = track.values[~track.lost, SPEED]  # By now these are in the right unit.
    travels = metres >= _TRAVELLED_SHARE * np.fmax(speeds[:-1], speeds[1:]) * seconds
    is_stop = (metres <= _STOP_WITHIN_M) & (is_long | (is_pause & is_slow)) & ~travels & ~fixes.glides[:-1]
    stands = np.isin(track.t[:-1], fixes.t[:-1][is_stop]) & ~track.lost[1:]
    return standing_still(track, stands)


def _long_gap(trace: Trace, usual_gap: float) -> float:
    if trace.options.loss_after is not None:
        return trace.options.loss_after
    return max(LOSS_AFTER_S, SILENCE_GAPS * usual_gap)


def _stated_losses(rows: Rows, kept: Bools, gaps: Floats) -> tuple[Bools, Floats]:
    """For each kept fix, whether a row without a fix follows it, and the first believable time of one, or NaN."""
    fix_times = rows.t[kept]
    previous_fix = np.cumsum(kept) - 1
    void = rows.lost & (previous_fix >= 0)
    follows = previous_fix[void]
    is_stated = np.zeros(len(fix_times), bool)
    is_stated[follows] = True

    times = rows.t[void]
    earliest = fix_times[follows]
    believable = (times > earliest) & (times < earliest + np.minimum(gaps[follows], DAY_S))
    stated_at = np.full(len(fix_times), np.nan)
    np.fmin.at(stated_at, follows[believable], times[believable])
    return is_stated, stated_at


def _one_tick_later(t: Floats, gaps: Floats, usual_gap: float) -> Floats:
    """When the fix after each was due, or else half way through its gap."""
    tick_ms = max(round(min(usual_gap, 1) * 1000), 1)
    tick = tick_ms / 1000
    return np.round(t + np.where(gaps > tick, tick, gaps / 2), 6)


def _explain_losses(trace: Trace, *, silences: int, breaks: int, long_gap: float) -> None:
    causes = []
    if silences:
        causes.append(f"{count(silences, 'gap')} of over {moment(long_gap)}")
    if breaks:
        causes.append(f"{count(breaks, 'break')} between segments")
    if causes:
        advice = "; to glide across the gaps, raise --loss-after" if silences else ""
        trace.notices.append(f"{' and '.join(causes)} became a loss of signal{advice}")


def _with_losses_at(fixes: Rows, losses: Floats) -> Series:
    before = np.searchsorted(fixes.t, losses)
    return Series(
        LOCATION,
        t=np.insert(fixes.t, before, losses),
        values=np.insert(fixes.values, before, np.nan, axis=0),
        held=np.insert(fixes.holds, before, False),
    )
