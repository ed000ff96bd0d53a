"""How long a case's next processes loop, by what its earlier ones have shown."""

from dataclasses import replace
from statistics import median

from ..measure.plain_check import MARGIN
from ..measure.sides import Side
from ..metrics.definition import Source
from ..metrics.tails import MEAN
from ..worker.protocol import Tail
from ..worker.sampling import QUEUE_CALLS, SLOW_SAMPLES, STALL_CALLS, THOROUGH_CALLS, Effort
from .evidence import SHORT_START, Evidence

# Seconds. Short samples follow the machine's changing speed closely.
SAMPLE_SECONDS = 0.004
# Seconds: a case's first loop, and its first turns, are long enough to see past a slow start.
# Where time is short, they take only this share of what calls in a row may.
_WATCH, _OF_THE_ALLOWANCE = 0.4, 0.15
_FIRST = Effort(_WATCH, 5, SAMPLE_SECONDS, max_warm_up=1.0, queue_calls=QUEUE_CALLS)
_IF_GROSS = replace(_FIRST, samples=3, max_warm_up=0.1)
# Where its samples would take more than this share of the allowance, a loop makes fewer, after one
# call to warm up: more pairs then say more than longer ones.
_FOR_SAMPLES = 0.4
# A look loops for this share of a case's time, and at most for these seconds.
_LOOK_SHARE, _LONGEST_LOOK = 0.03, 0.06
# Seconds of a later plain loop, once it has reached its level.
_LATER = 0.25
# Both sides are equally cold, and the median ignores the first turns, so warming up is brief.
_BEFORE_TURNS = Effort(0, 0, SAMPLE_SECONDS, max_warm_up=0.008)
# After the first, a process looks for stalls for this many seconds, but in at least so many calls.
_SCAN_SECONDS, _LEAST_SCANNED = 0.5, 30
# A mean of this many medians is half of the way to its threshold.
_UNEVEN = 1.05
# From this many pairs with a stall, base is scanned like head even where head shows none.
_SUSPECT = 2


def _watch(allowance: float) -> float:
    return min(_WATCH, _OF_THE_ALLOWANCE * allowance)


def look(seconds: float) -> Effort:
    """For a case whose share of the budget is that many seconds."""
    each = min(_LONGEST_LOOK, _LOOK_SHARE * seconds)
    return Effort(each, 1, SAMPLE_SECONDS, max_warm_up=each / 2, stall_calls=1, allowance=3 * each)


def plain(evidence: Evidence, side: Side, allowance: float) -> Effort:
    """It looks for no stalls yet."""
    usual = _IF_GROSS if evidence.looks_gross else _FIRST
    cost = max((pair.sides[side].looped.cost for pair in evidence.looks), default=0)
    if usual.samples * cost > _FOR_SAMPLES * allowance:
        usual = replace(usual, samples=SLOW_SAMPLES, max_warm_up=min(usual.max_warm_up, cost / 2))
    if not evidence.plain:
        return replace(usual, seconds=_watch(allowance), allowance=allowance)
    return replace(
        usual, seconds=_warm_up(evidence, side) + _LATER, queue_calls=0, allowance=allowance
    )


def before_turns(allowance: float) -> Effort:
    return replace(_BEFORE_TURNS, allowance=allowance)


def least_turns(evidence: Evidence, allowance: float) -> float:
    """Seconds per side. The first pair's are long enough to see past any slow start that a plain
    loop has met. If there is none, they count all the same."""
    warm_ups = [_warm_up(evidence, side) for side in Side]
    if evidence.aided:
        first = evidence.aided[0]
        # If both sides moved alike, it may have been the machine.
        is_sure = first.has_moved_the_ratio or evidence.waits
        return MARGIN * first.slow_start if is_sure else max(warm_ups)
    return max(*warm_ups, 0 if evidence.looks_gross else _watch(allowance))


def _warm_up(evidence: Evidence, side: Side) -> float:
    """A change of the machine's speed looks like a slow start, but does not come again."""
    seen = [pair.sides[side].looped.settled for pair in evidence.plain]
    seen += [pair.slow_start for pair in evidence.aided[:1] if not evidence.waits]
    if not seen:
        return 0
    # A queue that drains may be missed, or only in some processes. A short wait for it is cheap.
    return MARGIN * max(min(seen), evidence.waits * min(max(seen[:2]), SHORT_START))


def stalls_often(evidence: Evidence) -> bool:
    return evidence.hits(Source.SCAN) >= _SUSPECT


def heads_calls(evidence: Evidence) -> int:
    """In a row, to look for stalls."""
    if not evidence.needs(Source.SCAN):
        return 1
    heads = [pair.sides.head for pair in evidence.seen]
    cost = median(head.looped.cost for head in heads)
    calls = max(_LEAST_SCANNED, min(STALL_CALLS, int(_SCAN_SECONDS / cost)))
    periods = [head.tail.calls / head.tail.stalls for head in heads if head.tail.stalls]
    if periods and evidence.hits(Source.SCAN) > 0:
        least = _LEAST_SCANNED if stalls_often(evidence) else calls
        return max(least, min(THOROUGH_CALLS, round(median(periods) * STALL_CALLS / 100)))
    return calls


def calls_left(evidence: Evidence, cost: float, allowance: float) -> int:
    """While nothing points to a stall, a case's aided pairs share one allowance."""
    return max(1, int(allowance / cost) - sum(p.sides.head.tail.calls for p in evidence.aided))


def bases_calls(evidence: Evidence, head: Tail | None) -> int:
    """Only head's stalls can be a regression, so base is scanned if head has any. `head` is None
    where base goes first."""
    is_suspect = stalls_often(evidence)
    if head is None:
        return heads_calls(evidence) if is_suspect else 1
    is_uneven = head.stalls or head.metrics.get(MEAN.name, 0) > _UNEVEN * head.median
    return head.calls if is_suspect or is_uneven else 1


def before_a_profile(evidence: Evidence) -> Effort:
    seconds = max(_warm_up(evidence, side) for side in Side)
    return replace(_BEFORE_TURNS, seconds=max(seconds, SHORT_START * evidence.waits))
