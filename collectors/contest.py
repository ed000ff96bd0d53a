"""One case of a comparison, as its evidence comes in."""

import math
from itertools import combinations
from statistics import median

import msgspec

from . import sampling, sequential
from .client import SkippedError
from .harness import Tally
from .plan import Job
from .record import Case, Pair, Run, Verdict
from .sequential import Decision, Estimate
from .slots import Build
from .turns import Round
from .worker.fingerprint import distance

SIDES = ("base", "head")
# Less than this is what reordering a sum does.
_SAME_OUTPUT = 1e-5
_KEPT_SAMPLES = 30


class Contest:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.sides = Tally(job), Tally(job)
        self.estimates: list[Estimate] = []
        self.decision: Decision | None = None
        # Whether the two sides can be alive at once.
        self.together = True
        self._outputs: tuple[list[list[list[float]]], ...] = ([], [])

    @property
    def is_broken(self) -> bool:
        return any(side.case.status != "ok" for side in self.sides)

    @property
    def is_open(self) -> bool:
        return self.decision is None and not self.is_broken

    def add_round(self, found: Round, builds: tuple[Build, Build]) -> None:
        self.estimates.append(sequential.of_turns(found.turns))
        turns = sequential.usable(found.turns)[:_KEPT_SAMPLES]
        for index, (side, report) in enumerate(zip(self.sides, found.reports, strict=True)):
            samples = [sampling.rounded((turn.base, turn.head)[index]) for turn in turns]
            side.add(samples, found.calls, report, builds[index])
            self._outputs[index].append(report["output"])

    def add_cases(self, *cases: Case | None) -> None:
        """Base and head from a command, which has taken its own samples."""
        values = []
        for index, case in enumerate(cases):
            if case is None:
                self.leave_out(index)
            elif case.status != "ok":
                self.sides[index].case = case
            else:
                self.sides[index].case.samples += case.samples
                values.append(median(map(median, case.samples)))
        if self.is_broken:
            return
        old, new = values
        if min(old, new) > 0:
            growth = math.log(new / old)
        else:  # with a zero or a negative value, a ratio means nothing
            growth = (new - old) / (max(abs(old), abs(new)) or 1)
        self.estimates.append(
            Estimate(growth if self.job.case.direction() == "lower" else -growth, 0)
        )

    def fail(self, side: int, error: Exception) -> None:
        self.sides[side].end(error)

    def leave_out(self, side: int) -> None:
        self.fail(side, SkippedError(f"only {SIDES[1 - side]} has this case"))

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
            ended = [(n, c) for n, c in zip(SIDES, (base, head), strict=True) if c.status != "ok"]
            notes = [c.reason if c.status == "skipped" else f"{n}: {c.reason}" for n, c in ended]
            return Pair(base, head, "failed", note="\n".join(dict.fromkeys(notes)).strip())
        ratios = (self.decision.value, self.decision.low, self.decision.high)
        ratio, low, high = (float(f"{math.exp(r):.6g}") if abs(r) < 50 else None for r in ratios)
        verdict: Verdict = self.decision.verdict
        note = "" if self.together else "measured one process at a time"
        if head.check and not head.check.passed:
            note = f"wrong output: {head.check.reason}"
            verdict = "regression" if not base.check or base.check.passed else verdict
        return Pair(base, head, verdict, ratio, low, high, note, self._output_difference())
