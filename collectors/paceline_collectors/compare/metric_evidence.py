"""One metric of a comparison, of which each pair of processes gives a value per side."""

import math
from dataclasses import dataclass, field

from ..measure.sides import Both
from ..metrics.definition import OwnMetric, Source, Threshold
from . import estimates, stopping_rule
from .estimates import Estimate
from .stopping_rule import Claim, Decision

# Where fresh processes show this share of the threshold, forked ones have no say on a start.
_SUSPECT_START = 0.75


@dataclass(frozen=True)
class Values:
    # As they are stored, and as they are judged.
    raw: Both[float]
    sharpened: Both[float]
    # What head's would be, had it only followed the step's own time.
    expected: float
    is_plain: bool
    # Whether its processes made no effort to look for stalls.
    is_brief: bool = False


@dataclass
class MetricEvidence:
    # None for a score, or the value of a command.
    own: OwnMetric | None
    threshold: Threshold
    # -1 where higher is better.
    sign: int = 1
    all_values: list[Values] = field(default_factory=list)
    decision: Decision | None = None
    # Whether its case is a regression in any event, so that brief and forked pairs will do.
    is_beside_the_point: bool = False

    def comes_from(self, source: Source) -> bool:
        return self.own is not None and self.own.source is source

    @property
    def is_coarse(self) -> bool:
        return self.own is not None and not self.comes_from(Source.DEVICE_PROFILE)

    @property
    def values(self) -> list[Values]:
        """Those that count."""
        if self.comes_from(Source.SCAN) and not self.is_beside_the_point:
            return [each for each in self.all_values if not each.is_brief]
        plain = [each for each in self.all_values if each.is_plain]
        if not plain or not self.comes_from(Source.COLD_START) or self.is_beside_the_point:
            return self.all_values
        # The latest, since the first may have met a cold disk.
        is_suspect = abs(self.estimate(plain[-1]).value) >= _SUSPECT_START * self._beyond
        return plain if is_suspect else self.all_values

    @property
    def _beyond(self) -> float:
        return math.log1p(self.threshold.share)

    @property
    def hits(self) -> int:
        """How many more pairs show it worse than better, while it is open."""
        return 0 if self.decision else self._net_hits(self.values)

    def _net_hits(self, values: list[Values]) -> int:
        return stopping_rule.net_hits(list(map(self.estimate, values)), self._beyond)

    def estimate(self, values: Values) -> Estimate:
        """For a coarse one, of the part of its change that the step's own time does not explain."""
        if not self.is_coarse:
            return estimates.of_values(values.sharpened.base, values.sharpened.head, self.sign)
        base, head, expected = map(self.threshold.scaled, (*values.sharpened, values.expected))
        whole, own = head - base, head - expected
        return Estimate(min(whole, own, key=abs) if whole * own > 0 else 0, level=base)

    def decide(self, chance: float, *, final: bool) -> None:
        """A coarse one stays open to doubt for as long as its values keep coming."""
        if self.decision and not (self.is_coarse and self.decision.verdict == "unchanged"):
            return
        share = self.threshold.share
        claim = Claim(
            share,
            share if self.is_coarse else self.threshold.exact,
            chance,
            self.is_coarse,
            # Where compilers keep their work, every further cold start is a dear one.
            least=1 if self.comes_from(Source.COLD_START) else stopping_rule.LEAST_PAIRS,
            is_steady=self.comes_from(Source.DEVICE_PROFILE),
        )
        found = list(map(self.estimate, self.values))
        self.decision = stopping_rule.decide(found, claim, final=final)

    def forget_the_aided(self) -> None:
        """Unless they show it worse, as the plain ones do: then the aids have hidden nothing."""
        plain = [each for each in self.all_values if each.is_plain]
        aided = [each for each in self.all_values if not each.is_plain]
        if aided and min(self._net_hits(plain), self._net_hits(aided)) <= 0:
            self.all_values, self.decision = plain, None
