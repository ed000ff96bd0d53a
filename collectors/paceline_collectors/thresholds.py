"""The least change that counts, per series."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from .patterns import matches
from .results.format import Case, OwnMetric, Setup, series_name

# What reordering a float32 sum does. Values this close count as equal.
ROUNDING = 1e-6


@dataclass(frozen=True)
class Threshold:
    share: float
    # The least difference, in the series' unit.
    floor: float = 0
    # The share for a series that repeats exactly.
    exact: float = ROUNDING

    def reach(self, old: float, new: float) -> float:
        """How far a rise from `old` to `new` goes: 1 at the threshold, and negative for a fall."""
        return (new - old) / (max(self.share * min(abs(old), abs(new)), self.floor) or ROUNDING)


# Single events scatter far more than a median of warm calls, and memory moves in lumps.
_OWN: dict[str, Threshold] = {
    OwnMetric.SET_UP: Threshold(0.25, 0.1),
    OwnMetric.FIRST_CALL: Threshold(0.25, 0.1),
    OwnMetric.MEAN: Threshold(0.1),
    OwnMetric.P99: Threshold(0.5, 1e-4),
    OwnMetric.FIRST_ITEM: Threshold(0.1, 5e-5),
    OwnMetric.ITEM_P99: Threshold(0.5, 1e-4),
    OwnMetric.MEMORY: Threshold(0.1, 8e6),
    OwnMetric.LAUNCHES: Threshold(0.01, exact=0.01),
}
# These move with the case's median, which is no news of their own.
_ECHOING = (OwnMetric.MEAN, OwnMetric.P99, OwnMetric.FIRST_ITEM, OwnMetric.ITEM_P99)


@dataclass(frozen=True)
class Thresholds:
    """The config's shares by pattern. The last that matches wins."""

    shares: Mapping[str, float] = field(default_factory=dict)

    def of(self, case: Case, setup: Setup, default: float) -> Threshold:
        """A pattern for a case holds for its metrics too. It lowers the threshold of one of
        Paceline's own only if it names that metric."""
        own = _OWN.get(case.metric, Threshold(default))
        names = (
            {series_name(case, setup), series_name(replace(case, metric=""), setup)}
            if self.shares
            else ()
        )
        for pattern, share in reversed([*self.shares.items()]):
            if any(matches(pattern, name) for name in names):
                is_general = case.metric in _OWN and case.metric not in pattern
                share = max(share, own.share) if is_general else share
                return Threshold(share, own.floor, max(share, ROUNDING))
        return own


def expected(metric: str, before: float, old_step: float, new_step: float) -> float:
    """A metric's seconds, had it only followed the step's own from `old_step` to `new_step`."""
    if metric == OwnMetric.FIRST_CALL:
        return max(before + new_step - old_step, min(before, new_step))
    return before * new_step / old_step if metric in _ECHOING and old_step > 0 else before
