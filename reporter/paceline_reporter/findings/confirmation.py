"""Lets paired runs confirm, clear and narrow the changes in the history."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from paceline_collectors.results.format import Pair, Run
from paceline_collectors.thresholds import Threshold

from ..history.commits import Commit, Place
from ..history.ordering import History
from ..history.readings import Series
from ..history.track import Track
from .changes import WORKLOAD_CODE, Change
from .pair_values import pair_interval, pair_values

# A step of this size stands clear of the noise of a single point.
_LARGE = 0.08
# A pair bears a step out if it shows this much of it: 2% says nothing for a step of 20%.
_BEARS_OUT = 0.4
# A step is undone once no more than this share of it is left.
_LEFT = 1 / 3


@dataclass
class DecidedPair:
    """A decided pair of two commits on the branch."""

    run: Run
    pair: Pair
    base: Commit
    head: Commit
    span: tuple[int, int]


def _evidence(history: History) -> dict[str, list[DecidedPair]]:
    """By series name, oldest first."""
    found = defaultdict(list)
    for run in sorted(history.paired, key=lambda run: run.moment):
        assert run.paired
        base, head = history.log.known.get(run.paired.base), history.log.known.get(run.commit)
        if run.dirty or not base or not head or base.position is None or head.position is None:
            continue
        for pair in run.paired.with_metrics():
            if pair.ratio is not None and pair.verdict != "inconclusive":
                name = run.series_of(pair.head)
                found[name].append(
                    DecidedPair(run, pair, base, head, (base.position, head.position))
                )
    return found


def confirm(
    changes: list[Change], history: History, thresholds: Mapping[Series, Threshold]
) -> list[Change]:
    evidence = _evidence(history)
    timed = [change for change in changes if not change.is_broken]
    for change in timed:
        if change.previous and change.span and change.series.name in evidence:
            same_machine = [
                e for e in evidence[change.series.name] if e.run.machine == change.series.machine
            ]
            _weigh(change, change.span, same_machine)
    return changes + list(_seen_only_in_pairs(timed, history, evidence, thresholds))


def _weigh(change: Change, span: tuple[int, int], evidence: list[DecidedPair]) -> None:
    first, last = span
    for item in evidence:
        base, head = item.span
        is_whole = (base, head) == span or (not change.confirmed and base == first and head >= last)
        is_inside = first <= base < head <= last
        explains = (
            item.pair.verdict == change.kind and _size(item.pair) >= change.severity * _BEARS_OUT
        )
        if explains and (is_whole or is_inside):
            change.confirmed, change.pair = True, _richer(item.pair, change.pair)
            change.state = "open" if change.state == "cleared" else change.state
            narrowest = change.narrowed or span
            if head - base <= narrowest[1] - narrowest[0]:
                change.narrowed = item.span
        elif is_whole and _repeats_circumstances(item, change):
            change.confirmed, change.pair, change.state = False, item.pair, "cleared"


def _repeats_circumstances(item: DecidedPair, change: Change) -> bool:
    """A pair with the new version of a package on both sides says nothing about the upgrade."""
    old, new = (item.run.setup_of(side) for side in (item.pair.base, item.pair.head))
    moved = old.differences(new)
    return all(moved.get(n) == v for n, v in change.environment.items() if n != WORKLOAD_CODE)


def _richer(new: Pair, old: Pair | None) -> Pair:
    return old if old and old.profile and not new.profile else new


def _size(pair: Pair) -> float:
    return abs(math.log(pair.ratio)) if pair.ratio and pair.ratio > 0 else 0


def _seen_only_in_pairs(
    changes: list[Change],
    history: History,
    evidence: dict[str, list[DecidedPair]],
    thresholds: Mapping[Series, Threshold],
) -> Iterator[Change]:
    """Regressions between two measured commits, in a series too short or noisy to show them."""
    known = defaultdict(list)
    for change in changes:
        if change.kind == "regression" and change.span:
            known[change.series].append(change.span)
    for track in history.tracks:
        for column, series in enumerate(track.series):
            items = [e for e in evidence.get(series.name, []) if e.run.machine == series.machine]
            for item in sorted(items, key=lambda item: item.span[1] - item.span[0]):
                base, head = item.span
                rows = track.row_of(item.base.id), track.row_of(item.head.id)
                is_news = not any(first < head and base < last for first, last in known[series])
                worth_it = (
                    _size(item.pair) >= math.log1p(thresholds[series].share)
                    and not item.pair.is_echo
                )
                if item.pair.verdict != "regression" or not is_news or not worth_it:
                    continue
                if rows[0] is None or rows[1] is None or item.head.place != Place.LINE:
                    continue
                known[series].append(item.span)
                later = [e.pair for e in evidence[series.name] if e.span[0] >= head]
                undone = any(
                    p.verdict == "improvement" and _size(p) > _size(item.pair) * (1 - _LEFT)
                    for p in later
                )
                undone = undone or _is_back(track, column, rows[0], rows[1], _size(item.pair))
                yield Change(
                    track,
                    column,
                    rows[0],
                    rows[1],
                    "regression",
                    "step",
                    *pair_values(item.pair),
                    confirmed=True,
                    interval=pair_interval(item.pair),
                    state="recovered" if undone else "open",
                    pair=item.pair,
                )


def _is_back(track: Track, column: int, base: int, head: int, size: float) -> bool:
    """Whether later points have returned to the base's value, as after a quick revert, which the
    history alone takes for a spike. One point is enough for a large step, two for a small one."""
    rows, values = (
        track.rows(column),
        track.value[: track.on_line, column] * track.factors[:, column],
    )
    start, later = values[base], values[rows[rows > head]]
    limit = math.exp(size * _LEFT)
    back = (
        later < start * limit if track.series[column].better == "lower" else later > start / limit
    )
    return bool(back.any() if size > _LARGE else (back[1:] & back[:-1]).any())
