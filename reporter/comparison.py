"""A comparison of two commits: the one object behind its terminal, JSON and Markdown forms."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

import msgspec
from paceline.collectors.record import Operator, Pair, Run, series_name

from .acceptance import Acceptance
from .commits import short
from .paired import pair_interval, pair_values
from .quantities import counted, movement, percent, quantity, relative

_ORDER = ("regression", "failed", "inconclusive", "accepted", "improvement", "unchanged", "skipped")


@dataclass
class Result:
    series: str
    pair: Pair

    @property
    def accepted_because(self) -> str:
        return self.pair.accepted if self.pair.verdict == "regression" else ""

    @property
    def status(self) -> str:
        """The verdict; or "accepted", or "skipped" for a case that did not run on both sides."""
        sides = {self.pair.base.status, self.pair.head.status}
        if "skipped" in sides and "failed" not in sides:
            return "skipped"
        return "accepted" if self.accepted_because else self.pair.verdict

    @property
    def unit(self) -> str:
        return self.pair.head.unit

    @property
    def share(self) -> float | None:
        return relative(*pair_values(self.pair)) if self.pair.ratio else None

    @property
    def is_wrong(self) -> bool:
        return bool(self.pair.head.check and not self.pair.head.check.passed)

    @property
    def headline(self) -> str:
        before, after = pair_values(self.pair)
        if (
            self.pair.verdict not in ("regression", "improvement")
            or before is None
            or after is None
        ):
            return percent(self.share)
        return movement(before, after, self.unit, worse=(self.pair.ratio or 1) > 1)

    @property
    def values(self) -> list[str]:
        return [quantity(value, self.unit) for value in pair_values(self.pair)]

    @property
    def bounds(self) -> str:
        return " to ".join(map(percent, pair_interval(self.pair) or ()))

    @property
    def notes(self) -> list[str]:
        pair, notes = self.pair, [self.pair.note.strip()]
        if pair.output_difference:
            notes.append(
                f"the output differs from the base's, by {pair.output_difference:g} of its size"
            )
        if pair.verdict == "inconclusive" and pair.low and pair.high:
            reach = percent(math.sqrt(pair.high / pair.low) - 1, signed=False)
            notes.append(f"time ran out; changes under {reach} could not be resolved")
        if self.accepted_because:
            notes.append(f"accepted: {self.accepted_because}")
        if pair.profile and pair.profile.note:
            notes.append(pair.profile.note)
        return list(filter(None, notes))


def operator_share(operator: Operator, pair: Pair) -> float:
    """How much of the change, among the operators that moved the same way, is this one's."""
    sign = 1 if (pair.ratio or 1) > 1 else -1
    operators = pair.profile.operators if pair.profile else []
    total = sum(max(0, sign * (each.after - each.before)) for each in operators)
    return max(0, sign * (operator.after - operator.before)) / total if total else 0


def operator_lines(pair: Pair) -> list[tuple[str, str]]:
    """For example `Expand` and `2.1 ms to 7.6 ms, 96% of the slowdown`."""
    lines = []
    for op in pair.profile.operators if pair.profile else []:
        parts = [f"{quantity(op.before, 's')} to {quantity(op.after, 's')}"]
        if share := operator_share(op, pair):
            parts.append(
                f"{share:.0%} of the {'slowdown' if (pair.ratio or 1) > 1 else 'speed-up'}"
            )
        if op.calls_before != op.calls_after:
            parts.append(f"{op.calls_before:g} to {op.calls_after:g} calls")
        lines.append((op.name, ", ".join(parts)))
    return lines


class Comparison:
    def __init__(self, run: Run, acceptances: Iterable[Acceptance] = ()) -> None:
        """`acceptances` are those that head brings with it; they are noted in `run`."""
        assert run.paired
        self.run, self.base = run, run.paired.base
        results = [Result(series_name(p.head, run.setup_of(p.head)), p) for p in run.paired.pairs]
        for acceptance in acceptances:
            for result in [result for result in results if result.pair.verdict == "regression"]:
                # By the interval's near end: noise must not reopen what was accepted.
                near = min(pair_interval(result.pair) or [result.share or 0], key=abs)
                if acceptance.covers(result.series, None if result.is_wrong else near):
                    result.pair.accepted = acceptance.reason
        self.results = sorted(
            results,
            key=lambda r: (
                _ORDER.index(r.status),
                not r.is_wrong,
                -abs(math.log(r.pair.ratio or 1)),
            ),
        )

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(result.status for result in self.results)

    @property
    def exit_code(self) -> int:
        if self.counts["failed"] or self.counts["skipped"] == len(self.results):
            return 3
        return 1 if self.counts["regression"] else 4 if self.counts["inconclusive"] else 0

    @property
    def is_news(self) -> bool:
        """Whether there is more to say than that nothing changed."""
        return (
            any(
                r.status != "unchanged" or r.pair.output_difference
                for r in self.results
                if r.status != "skipped"
            )
            or self.exit_code != 0
        )

    @property
    def mean_ratio(self) -> float | None:
        """The geometric mean of head's cost over base's, for the cases that both ran."""
        logs = [math.log(result.pair.ratio) for result in self.results if result.pair.ratio]
        return math.exp(fmean(logs)) if logs else None

    @property
    def status(self) -> str:
        parts = [
            counted(count, status)
            if status in ("regression", "improvement")
            else f"{count:,} {status}"
            for status in _ORDER
            if (count := self.counts[status])
        ]
        opening = {0: "No regression: ", 4: "No verdict: "}.get(self.exit_code, "")
        return opening + (", ".join(parts) or "Nothing was compared")

    @property
    def subject(self) -> str:
        head = short(self.run.commit) + " with uncommitted edits" * self.run.dirty
        machine = self.run.machine.label or self.run.machine.hardware()
        line = f"{head} against {short(self.base)}, on {machine}"
        shared = sum(bool(result.pair.ratio) for result in self.results)
        if shared > 1 and self.mean_ratio:
            line += f"; mean cost {percent(self.mean_ratio - 1)} over {shared} shared cases"
        return line

    def as_json(self) -> dict[str, Any]:
        skipped = [result for result in self.results if result.status == "skipped"]
        return {
            "status": self.status,
            "base": self.base,
            "head": self.run.commit,
            "dirty": self.run.dirty,
            "mean_ratio": self.mean_ratio,
            "results": [
                _result_json(result) for result in self.results if result.status != "skipped"
            ],
            "skipped": [
                {"series": result.series, "reason": result.pair.note} for result in skipped
            ],
        }


def _result_json(result: Result) -> dict[str, Any]:
    pair = result.pair
    before, after = pair_values(pair)
    operators = [
        msgspec.structs.asdict(op) | {"share": operator_share(op, pair)}
        for op in (pair.profile.operators if pair.profile else [])
    ]
    return {
        "series": result.series,
        "verdict": pair.verdict,
        "before": before,
        "after": after,
        "unit": result.unit,
        "change": result.share,
        "interval": pair_interval(pair),
        "process_pairs": len(pair.head.samples),
        "accepted": bool(result.accepted_because),
        "output_difference": pair.output_difference,
        "notes": result.notes,
        "profiler": pair.profile and pair.profile.profiler,
        "operators": operators,
    }
