"""One case of a comparison, as its evidence comes in."""

import math
from itertools import combinations

import msgspec

from ..builds.snapshot import Snapshot
from ..measure.jobs import Job
from ..measure.per_case import Measurement
from ..measure.worker_client import InapplicableError
from ..results.format import Case, Pair, Run, Verdict
from ..worker import sampling
from ..worker.outputs import distance
from ..worker.protocol import Digest
from . import stopping_rule
from .process_pair import Turns
from .sides import Both, Side
from .stopping_rule import Decision, Estimate

# Less than this is what reordering a sum does.
_SAME_OUTPUT = 1e-5
# Per process: enough for a chart, in a small file.
_KEPT_SAMPLES = 30


class Evidence:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.sides = Both(Measurement(job), Measurement(job))
        self.estimates: list[Estimate] = []
        self.decision: Decision | None = None
        # Whether the two sides can be alive at once.
        self.together = True
        self._outputs: Both[list[Digest]] = Both([], [])

    @property
    def is_broken(self) -> bool:
        return any(side.case.status != "ok" for side in self.sides)

    @property
    def is_open(self) -> bool:
        return self.decision is None and not self.is_broken

    def add_turns(self, found: Turns, snapshots: Both[Snapshot]) -> None:
        self.estimates.append(stopping_rule.of_turns(found.turns))
        turns = stopping_rule.usable(found.turns)[:_KEPT_SAMPLES]
        seconds = Both([turn.base for turn in turns], [turn.head for turn in turns])
        for side in Side:
            samples = list(map(sampling.rounded, seconds[side]))
            self.sides[side].add(samples, found.calls, found.reports[side], snapshots[side])
            self._outputs[side].append(found.reports[side].output)

    def add_cases(self, cases: Both[Case | None]) -> None:
        """From a command, which has taken its own samples."""
        for side in Side:
            if (case := cases[side]) is None:
                self.leave_out(side)
            elif case.status != "ok":
                self.sides[side].case = case
            else:
                self.sides[side].case.samples += case.samples
        old, new = (case.value() if case else None for case in cases)
        if self.is_broken or old is None or new is None:
            return
        if min(old, new) > 0:
            growth = math.log(new / old)
        else:  # with a zero or a negative value, a ratio means nothing
            growth = (new - old) / (max(abs(old), abs(new)) or 1)
        self.estimates.append(
            Estimate(growth if self.job.case.direction() == "lower" else -growth, 0)
        )

    def fail(self, side: Side, error: Exception) -> None:
        self.sides[side].end(error)

    def leave_out(self, side: Side) -> None:
        self.fail(side, InapplicableError(f"only {side.other} has this case"))

    def _output_difference(self) -> float | None:
        """None unless the sides differ by far more than two processes of one side do."""
        base, head = (outputs[:4] for outputs in self._outputs)
        if len(base) < 2 or not base[0] or not head[0]:
            return None
        within = max(distance(*two) for side in (base, head) for two in combinations(side, 2))
        between = min(distance(one, other) for one in base for other in head)
        return float(f"{between:.2g}") if between > max(_SAME_OUTPUT, 10 * within) else None

    def pair(self, run: Run) -> Pair:
        base, head = (
            msgspec.structs.replace(side.case, setup=run.setup_index(side.setup))
            for side in self.sides
        )
        if self.is_broken or self.decision is None:
            ended = [(n, c) for n, c in zip(Side, (base, head), strict=True) if c.status != "ok"]
            notes = [c.reason if c.status == "skipped" else f"{n}: {c.reason}" for n, c in ended]
            return Pair(base, head, "failed", note="\n".join(dict.fromkeys(notes)).strip())
        ratios = (self.decision.value, self.decision.low, self.decision.high)
        ratio, low, high = (float(f"{math.exp(r):.6g}") if abs(r) < 50 else None for r in ratios)
        verdict: Verdict = self.decision.verdict
        note = "" if self.together else "measured one process at a time"
        if head.check and head.is_wrong:
            note = f"wrong output: {head.check.reason}"
            verdict = verdict if base.is_wrong else "regression"
        return Pair(base, head, verdict, ratio, low, high, note, self._output_difference())
