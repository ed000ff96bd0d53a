"""One series of a comparison: its verdict, in words and as JSON."""

import math
from dataclasses import dataclass
from typing import Any

import msgspec

from paceline_collectors.results.format import Pair
from paceline_collectors.results.public import SHARED_GPU, SWAPPED

from ..quantities import movement, movements, percent, quantity, relative
from . import causes, caveats
from .pair_values import pair_interval, pair_values


@dataclass
class Result:
    series: str
    pair: Pair
    # The same, unless this is one of a case's metrics.
    case_pair: Pair
    is_of_an_edit: bool = False

    @property
    def is_shown(self) -> bool:
        """A metric gets a row only if it has something of its own to say."""
        is_news = self.pair.verdict != "unchanged" and not self.pair.is_echo
        return self.pair is self.case_pair or is_news or self.pair.head.is_aside

    @property
    def title(self) -> str:
        return f"{self.series} with {self.pair.side}" if self.pair.side else self.series

    @property
    def label(self) -> str:
        if self.is_wrong:
            return "wrong output"
        return f"{self.status}, other output" if self.pair.output_difference else self.status

    @property
    def accepted_because(self) -> str:
        return self.pair.accepted if self.pair.verdict == "regression" else ""

    @property
    def status(self) -> str:
        """The verdict, or "accepted"; if it did not run on both sides, "new" or "skipped"."""
        sides = {self.pair.base.status, self.pair.head.status}
        if "skipped" in sides and "failed" not in sides:
            return (
                "new"
                if self.pair.base.inapplicable and self.pair.head.status == "ok"
                else "skipped"
            )
        if self.pair.head.is_aside and "failed" not in sides:
            return "not judged"
        return "accepted" if self.accepted_because else self.pair.verdict

    @property
    def unit(self) -> str:
        return self.pair.head.unit

    @property
    def share(self) -> float | None:
        return relative(*pair_values(self.pair)) if self.pair.ratio else None

    @property
    def is_wrong(self) -> bool:
        return self.pair.head.is_wrong

    @property
    def _is_worded(self) -> bool:
        return self.pair.verdict in ("regression", "improvement") and not self.pair.is_echo

    @property
    def headline(self) -> str:
        before, after = pair_values(self.pair)
        if not self._is_worded or before is None or after is None:
            return percent(self.share)
        return movement(before, after, self.unit, worse=(self.pair.ratio or 1) > 1)

    @property
    def values(self) -> list[str]:
        return [quantity(value, self.unit) for value in pair_values(self.pair)]

    @property
    def bounds(self) -> str:
        pair, shares = self.pair, pair_interval(self.pair)
        if pair.low is not None and pair.low == pair.high and not pair.head.own_metric:
            return "exact"
        if shares and self._is_worded and shares[0] * shares[1] > 0:
            return movements(shares, self.unit, worse=(pair.ratio or 1) > 1)
        return " to ".join(map(percent, shares or ()))

    @property
    def notes(self) -> list[str]:
        pair, notes = self.pair, [self.pair.note.strip()]
        notes += [*caveats.outputs(pair), *caveats.inputs(pair.head)]
        notes += [*map(caveats.unmet_pin, pair.pins), caveats.other_case(pair) * self.is_of_an_edit]
        is_unresolved = pair.verdict == "inconclusive" and not pair.is_echo and not pair.pins
        is_unresolved = (
            is_unresolved and SHARED_GPU not in self.case_pair.note and pair.note != SWAPPED
        )
        is_unresolved = is_unresolved and not (
            pair.head.is_aside or (pair.head.better and self.case_pair.outputs)
        )
        if is_unresolved and pair.note and pair.head.own_metric:
            notes.append("time ran out before that could be told from chance")
        elif is_unresolved and not pair.note and not pair.low:
            notes.append("time ran out; a change of any size could not be resolved")
        elif is_unresolved and pair.low and pair.high and pair.low < pair.high:
            reach = percent(math.sqrt(pair.high / pair.low) - 1, signed=False)
            notes.append(f"time ran out; changes under {reach} could not be resolved")
        notes.append(caveats.cached_step(pair.head))
        if self.accepted_because:
            notes.append(f"accepted: {self.accepted_because}")
        if pair.profile and pair.profile.note:
            notes.append(pair.profile.note)
        return list(filter(None, notes))

    def as_json(self) -> dict[str, Any]:
        pair = self.pair
        before, after = pair_values(pair)
        operators = [
            msgspec.structs.asdict(op) | {"share": causes.share_of(op, pair)}
            for op in (pair.profile.operators if pair.profile else [])
        ]
        return {
            "series": self.series,
            "metric": pair.head.metric or None,
            "side": pair.side or None,
            "verdict": self.status if self.status == "not judged" else pair.verdict,
            "before": before,
            "after": after,
            "unit": self.unit,
            "change": self.share,
            "interval": pair_interval(pair),
            "process_pairs": len(pair.head.samples),
            "calls_in_a_row": pair.head.calls_in_a_row or None,
            "accepted": bool(self.accepted_because),
            "output_difference": pair.output_difference,
            "outputs": list(map(msgspec.structs.asdict, pair.outputs)),
            "unmet_pins": list(map(msgspec.structs.asdict, pair.pins)),
            "notes": self.notes,
            "profiler": pair.profile and pair.profile.profiler,
            "operators": operators,
            "unexplained": causes.unexplained(pair),
        }
