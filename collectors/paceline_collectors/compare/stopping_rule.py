"""Decides a time or a metric, by a rule that stays valid however often it is asked. It is pure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from statistics import fmean, median, variance

from ..metrics.definition import ROUNDING
from ..results.format import Verdict
from .estimates import Estimate, Prior, interval

# The least change that counts, unless the config says otherwise.
DEFAULT_THRESHOLD = 0.01
# The chance of a false alarm in a whole command is 1%: this much for all the cases' own values,
# and this much for all their metrics.
_FOR_CASES, _FOR_METRICS = 0.007, 0.003
# The numbers of pairs at which the interval is looked at, besides one last look when time runs out.
LOOKS = (3, 4, 5, 6, 8, 10, 12, 15, 19, 24, 32, 44, 60, 90, 140, 240)
# Close looks mostly err together, so they count as this many: see the tests.
_SEPARATE_LOOKS = 12
# The share of a claim's chance that goes to the interval. The rest goes to counting processes.
_FOR_THE_INTERVAL = 0.6
# The chance that one look calls a change unchanged.
_MISS = 0.005
# "Unchanged" rules out this many times the threshold, but at most this much more than it.
_RULED_OUT, _MOST_SLACK = 3, 0.02
# What shows in 70% of head's processes is absent from this many less than once in a hundred.
LEAST_PAIRS = 4
# Each process may draw lots, as with an autotuner. If both sides do, a pair shows a change with a
# chance of at most one in this many, and all pairs may agree closely on it.
_LOTS = 4
# The chances of a slow process that counting bets on: head's, and base's.
_SLOW_HEAD, _SLOW_BASE = 0.8, 0.03
# Processes form two camps if no other gap between them reaches this share of the widest, less the
# threshold.
_CLEAR_GAP = 0.5
# The numbers of pairs at which ranks can prove a change, and an interval may not yet.
_RANKED = range(8, 33)
# A coarse metric: the quiet pairs that outweigh one that shows a change; how many times its
# threshold an interval must rule out; and the pairs that it gets, to prove a speed-up and at most.
_QUIET_PER_HIT, _COARSELY_RULED_OUT, _PAIRS_FOR_BETTER, _MOST_COARSE = 2, 1.5, 8, 32
# A pair is measured to this share of the threshold.
_FINEST = 0.3


@dataclass(frozen=True)
class Claim:
    """That something has changed."""

    # The share that counts: usually, and if all pairs give the same two values.
    threshold: float
    exact: float
    # Of a false alarm.
    chance: float
    # Whether one hiccup can move it a long way. Only its getting worse must be ruled out.
    is_coarse: bool = False
    # The pairs that "unchanged" takes, and further pairs that have borne the estimates out.
    least: int = LEAST_PAIRS
    witnesses: int = 0
    prior: Prior = field(default_factory=Prior)
    # Whether its clock keeps its speed, so that processes of different pairs can be compared.
    is_steady: bool = False


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    value: float
    low: float
    high: float
    # If only some of head's processes show the change: their places, and the number of all. The
    # value and its bounds are then theirs.
    among: tuple[int, ...] = ()
    pairs: int = 0


def chance_of(claims: float, *, are_metrics: bool) -> float:
    """For each of that many in one command."""
    return (_FOR_METRICS if are_metrics else _FOR_CASES) / max(1, claims)


def decide(estimates: Sequence[Estimate], claim: Claim, *, final: bool) -> Decision | None:
    """None means: measure on."""
    count, pairs = len(estimates), len(estimates) + claim.witnesses
    final = final or count >= (_MOST_COARSE if claim.is_coarse else LOOKS[-1])
    if not estimates:
        return Decision("inconclusive", math.inf, -math.inf, math.inf) if final else None
    beyond = math.log1p(claim.exact if _repeat(estimates) else claim.threshold)
    is_a_look = final or count in LOOKS
    value, low, high = wide = interval(
        estimates, claim.chance * _FOR_THE_INTERVAL / _SEPARATE_LOOKS, claim.prior
    )
    against_lots = LOOKS[0] if final else max(LEAST_PAIRS, -math.log(claim.chance, _LOTS))
    if is_a_look and (low > beyond or high < -beyond) and pairs >= against_lots:
        return Decision("regression" if value > 0 else "improvement", *wide)
    ways = (_by_counting, _by_ranks) if claim.is_steady else (_by_counting,)
    for way in ways:
        if counted := way(estimates, beyond, claim.chance * (1 - _FOR_THE_INTERVAL) / len(ways)):
            return counted
    _, low, high = narrow = interval(estimates, _MISS, claim.prior)
    if claim.is_coarse:
        may_be_better = value < -beyond and count < _PAIRS_FOR_BETTER and not final
        is_unchanged = not may_be_better and _is_quiet(estimates, claim.least, beyond, value, high)
    else:
        share = math.expm1(beyond)
        slack = math.log1p(min(_RULED_OUT * share, share + _MOST_SLACK)) - beyond
        # What looks like a small change gets the time to prove itself one.
        is_small = final or abs(value) <= beyond + slack / 4
        is_unchanged = is_a_look and max(-low, high) <= beyond + slack and is_small
    if is_unchanged and pairs >= claim.least:
        return Decision("unchanged", *narrow)
    hits = tuple(n for n, each in enumerate(estimates) if claim.is_coarse and each.value > beyond)
    return Decision("inconclusive", *wide, among=hits, pairs=count) if final else None


def _repeat(estimates: Sequence[Estimate]) -> bool:
    return all(
        max(abs(each.value - estimates[0].value), abs(each.level - estimates[0].level)) <= ROUNDING
        for each in estimates
    )


def net_hits(estimates: Sequence[Estimate], beyond: float) -> int:
    """The pairs that show it worse, less those that show it better."""
    return sum((each.value > beyond) - (each.value < -beyond) for each in estimates)


def _is_quiet(
    estimates: Sequence[Estimate], least: int, beyond: float, value: float, high: float
) -> bool:
    misses = sum(each.value <= beyond for each in estimates)
    are_outweighed = misses >= least + _QUIET_PER_HIT * max(0, net_hits(estimates, beyond))
    return value <= beyond and (are_outweighed or high < _COARSELY_RULED_OUT * beyond)


def _by_counting(estimates: Sequence[Estimate], beyond: float, chance: float) -> Decision | None:
    """Whether the slow processes are mostly one side's, where they form two camps. That needs far
    fewer pairs than an interval around such scattered values. It is the two-sample e-value of
    Turner, Ly and Grünwald (2021), which may be looked at any number of times."""
    pairs = [(each.level, each.level + each.value) for each in estimates]
    levels = sorted(level for pair in pairs for level in pair)
    gaps = sorted((above - below, (above + below) / 2) for below, above in pairwise(levels))
    if len(pairs) < LEAST_PAIRS or (gaps[-1][0] - beyond) * _CLEAR_GAP <= gaps[-2][0]:
        return None
    either, cut = (_SLOW_HEAD + _SLOW_BASE) / 2, gaps[-1][1]

    def odds(level: float, slow: float) -> float:
        return slow / either if level > cut else (1 - slow) / (1 - either)

    for sign in (1, -1):
        ordered = [pair[::sign] for pair in pairs]
        bet = math.prod(odds(quick, _SLOW_BASE) * odds(slow, _SLOW_HEAD) for quick, slow in ordered)
        if bet * chance >= 1:
            among = tuple(n for n, (quick, slow) in enumerate(ordered) if quick < cut < slow)
            values = [estimates[n].value for n in among]
            return Decision(
                "regression" if sign > 0 else "improvement",
                median(values),
                min(values),
                max(values),
                among=among if len(among) < len(pairs) else (),
                pairs=len(pairs),
            )
    return None


def _by_ranks(estimates: Sequence[Estimate], beyond: float, chance: float) -> Decision | None:
    """Whether nearly all of one side's processes are slower than all of the other's: Mann and
    Whitney's test, with the interval of Hodges and Lehmann. Where an autotuner picks among a few
    kernels, that shows long before the pairs' mean does. Each pair halves the chance."""
    count = len(estimates)
    if count not in _RANKED:
        return None
    # Of the orders of all processes, at most as many have n crossings as n has partitions.
    orders = [1] + [0] * 2 * count
    for part in range(1, len(orders)):
        for total in range(part, len(orders)):
            orders[total] += orders[total - part]
    allowed = chance / 2 ** (1 + _RANKED.index(count)) * math.comb(2 * count, count)
    crossings = sum(so_far <= allowed for so_far in accumulate(orders)) - 1
    shifts = sorted(one.level + one.value - other.level for one in estimates for other in estimates)
    low, high = shifts[crossings], shifts[-1 - crossings]
    if crossings < 0 or (low <= beyond and high >= -beyond):
        return None
    return Decision("regression" if low > beyond else "improvement", median(shifts), low, high)


def pairs_to_next_look(pairs: int) -> int:
    return next((look for look in LOOKS if look > pairs), LOOKS[-1] + 1) - pairs


def wanted_error(estimates: Sequence[Estimate], threshold: float) -> float:
    """How finely to measure the next pair: finer than pairs differ anyway gains little."""
    finest = _FINEST * min(threshold, DEFAULT_THRESHOLD)
    if len(estimates) < LOOKS[0]:
        return finest
    between = variance(e.value for e in estimates) - fmean(e.error**2 for e in estimates)
    return max(finest, 0.5 * math.sqrt(max(0, between)))
