"""The pairs of processes that a case has had, by their kind, and which of them count."""

import math
from dataclasses import dataclass
from statistics import fmean

from ..measure import plain_check
from ..measure.observation import Observation
from ..measure.plain_check import Outcome, Seen
from ..measure.sides import Both
from ..worker.protocol import Conduct
from .estimates import Estimate
from .stopping_rule import LEAST_PAIRS

# A pair that does not count, but is this much slower, makes "unchanged" take that many more.
_DOUBT, _PER_DOUBT = math.log(1.25), 3


@dataclass(frozen=True)
class PairSeen:
    sides: Both[Observation]
    estimate: Estimate
    # On the wall, for both sides.
    seconds: float
    # The seconds of each side's turns that were left out, since the times moved after them.
    slow_start: float = 0
    # Whether it made no effort to look for stalls.
    is_brief: bool = False
    has_moved_the_ratio: bool = False
    # Those of its seconds that forked processes would be spared.
    importing: float = 0

    @property
    def times(self) -> Seen:
        return Seen(self.sides.base.seconds, self.sides.head.seconds, self.estimate.value)


class Pairs:
    def __init__(self) -> None:
        # First, brief ones: one whose use of the code was watched, and one of fresh processes.
        self.watched: PairSeen | None = None
        self.look: PairSeen | None = None
        self.plain: list[PairSeen] = []
        self.aided: list[PairSeen] = []
        self._dropped: list[PairSeen] = []
        self.check = Outcome.OPEN

    @property
    def has_aids(self) -> bool:
        return self.check is not Outcome.DISAGREES

    @property
    def counted(self) -> list[PairSeen]:
        return self.aided if self.has_aids else self.stopwatches

    @property
    def estimates(self) -> list[Estimate]:
        """Of its own time."""
        return [pair.estimate for pair in self.counted]

    @property
    def fresh(self) -> list[PairSeen]:
        return [*filter(None, [self.look]), *self.plain]

    @property
    def looks(self) -> list[PairSeen]:
        """Those in which each side ran by itself."""
        return self.fresh or [*filter(None, [self.watched])]

    @property
    def seen(self) -> list[PairSeen]:
        return [*self.fresh, *self.aided]

    @property
    def stopwatches(self) -> list[PairSeen]:
        """A look is too brief for queues to fill or drain."""
        return self.plain if self.plain or self.waits else self.fresh

    @property
    def conducts(self) -> list[Conduct]:
        return [side.looped.conduct for pair in self.plain or self.looks for side in pair.sides]

    @property
    def waits(self) -> bool:
        """Whether it has a wait, or work elsewhere, that an aid could hide."""
        conducts = self.conducts
        return any(c.has_helpers for c in conducts) or any(
            all(c.waits for c in conducts[side::2]) for side in (0, 1)
        )

    @property
    def has_only_a_card(self) -> bool:
        """Whether it works on a GPU, and has no helpers."""
        has_card = all(side.started.has_card for pair in self.looks for side in pair.sides)
        return has_card and not any(c.has_helpers for c in self.conducts)

    def file(self, pair: PairSeen, *, is_plain: bool, may_reopen: bool) -> None:
        if is_plain and pair.is_brief:
            self.look = pair
        else:
            (self.plain if is_plain else self.aided).append(pair)
        if may_reopen and self.has_aids and len(self.plain) == 1 and self.plain[0] is pair:
            self.check = Outcome.OPEN  # the look is no longer the best that there is

    def hold_to_the_stopwatch(self) -> Outcome:
        disturbed = fmean(0 if each.is_alone else each.disturbed for each in self.conducts)
        plain, aided = ([pair.times for pair in some] for some in (self.stopwatches, self.aided))
        self.check = plain_check.outcome(plain, aided, waits=self.waits, disturbed=disturbed)
        return self.check

    def drop_the_aids(self) -> None:
        self.check, self._dropped, self.aided = Outcome.DISAGREES, self._dropped + self.aided, []

    def pairs_for_unchanged(self, threshold: float) -> int:
        """What the other kind of pair has shown may be real, and only in some processes."""
        others = self.fresh if self.has_aids else self._dropped
        least = max(_DOUBT, math.log1p(threshold))
        return LEAST_PAIRS + _PER_DOUBT * sum(pair.estimate.value > least for pair in others)
