"""What a case's numbers cannot say."""

from collections.abc import Iterable

from paceline_collectors.results.format import Case

from ..quantities import counted, quantity

# A first call this many times as long as the others, and this many seconds longer, did other work.
_FAR_SLOWER, _NOTICEABLE = 20, 0.02
# Calls in a row that show a stall in one of a hundred.
_ENOUGH_CALLS = 100


def cached_step(case: Case) -> str:
    """Empty unless the later calls may have had little left to do."""
    seconds, timings = case.seconds(), case.timings
    # A GPU's first call always loads its kernels; that they go on running is known.
    if not seconds or not timings or not timings.first_call or timings.launches:
        return ""
    if timings.first_call < max(_FAR_SLOWER * seconds, seconds + _NOTICEABLE):
        return ""
    return (
        f"the first call took {quantity(timings.first_call, 's')} and later ones "
        f"{quantity(seconds, 's')}; if they only hit a cache, clear it with Step(reset=...)"
    )


def missed_stalls(cases: Iterable[Case]) -> str:
    """Empty unless some cases were too slow to call often enough."""
    few = [c.timings.calls for c in cases if c.timings and 0 < c.timings.calls < _ENOUGH_CALLS]
    if not few:
        return ""
    cases_named = counted(len(few), "slow case")
    return f"In {cases_named}, a stall rarer than 1 call in {min(few)} could have been missed."
