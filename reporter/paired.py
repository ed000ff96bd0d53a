"""A pair's numbers in its series' own unit."""

from statistics import median

from paceline.collectors.record import Case, Pair


def case_value(case: Case) -> float | None:
    """The median of the processes' medians."""
    medians = [median(group) for group in case.samples if group]
    values = [case.work / value for value in medians if value > 0] if case.work else medians
    return median(values) if values else None


def _factor(pair: Pair, ratio: float) -> float:
    return 1 / ratio if pair.head.direction() == "higher" else ratio


def pair_values(pair: Pair) -> tuple[float | None, float | None]:
    """`after` follows from the paired ratio: the two sides' own medians each hold their noise."""
    before = case_value(pair.base)
    if before is None or not pair.ratio:
        return before, case_value(pair.head)
    return before, before * _factor(pair, pair.ratio)


def pair_interval(pair: Pair) -> tuple[float, float] | None:
    if not pair.low or not pair.high:
        return None
    low, high = sorted(_factor(pair, ratio) - 1 for ratio in (pair.low, pair.high))
    return low, high
