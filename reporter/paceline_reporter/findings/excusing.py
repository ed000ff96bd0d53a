"""Applies the accepted changes to a comparison."""

from collections.abc import Iterable

from msgspec.structs import replace

from paceline_collectors.results.format import Held, Pair, Run

from ..quantities import relative
from .acceptance import LIMIT_OF, Acceptance
from .pair_values import pair_interval
from .result import Result


def with_acceptances(
    run: Run, acceptances: Iterable[Acceptance], older: Iterable[Acceptance] = ()
) -> Run:
    """A copy, in which each regression that one of `acceptances` covers has its reason. The base's
    own, `older` ones only excuse a limit that the base breaks as well."""
    assert run.paired
    newest_first, older = list(acceptances)[::-1], list(older)

    def excused(held: Held) -> Held:
        name, share = LIMIT_OF + held.series, relative(held.limit, held.value)
        usable = newest_first + older * held.is_old if held.verdict != "kept" else []
        reason = next((a.reason for a in usable if a.covers(name, held.better, share)), "")
        return replace(held, verdict="broken", accepted=reason) if reason else held

    def noted(pair: Pair) -> Pair:
        result = Result(run.series_of(pair.head), pair, pair)
        # By the interval's near end: noise must not reopen what was accepted.
        near = min(pair_interval(pair) or [result.share or 0], key=abs)
        size, better = None if result.is_wrong else near, pair.head.direction()
        reason = next((a.reason for a in newest_first if a.covers(result.series, better, size)), "")
        accepted = reason if reason and pair.verdict == "regression" else pair.accepted
        return replace(pair, accepted=accepted, metrics=list(map(noted, pair.metrics)))

    pairs, limits = list(map(noted, run.paired.pairs)), list(map(excused, run.paired.limits))
    return replace(run, paired=replace(run.paired, pairs=pairs, limits=limits))
