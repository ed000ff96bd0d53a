"""A case as its processes report on it."""

from collections import defaultdict
from dataclasses import asdict
from statistics import median, median_low

from msgspec.structs import replace

from ..backends import is_gpu
from ..builds import variables
from ..builds.snapshot import Snapshot
from ..metrics import OWN
from ..metrics.definition import Source
from ..metrics.memory import MEMORY
from ..metrics.tails import P99
from ..results.format import Check
from ..results.public import SHARED_GPU, THROTTLED
from ..system.machine import gpu_driver
from ..worker.protocol import CardState
from ..worker.sampling import rounded, thinned
from .jobs import Job
from .observation import Observation

# Digits that are stored: the device's time and count repeat far more closely than the rest.
_DIGITS, _CLOSE_DIGITS = 3, 6
# A share of the time. Less cannot make a step of the history's threshold.
_DISTURBED = 0.04


class Measurement:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.case = replace(job.case, samples=[], scores={})
        self.setup = job.setup
        self.runtimes: list[str] = []
        self._metrics: dict[str, list[float]] = defaultdict(list)
        self._disturbed: list[float] = []
        self._in_a_row = 0

    def add(self, seen: Observation, snapshot: Snapshot, samples: int) -> None:
        """Keeps that many of its samples."""
        case, report, scrub = self.case, seen.report, snapshot.scrub
        case.samples.append(thinned((rounded(each.seconds) for each in seen.samples), samples))
        case.calls, self.runtimes = seen.calls, report.runtimes
        case.notes = {key: scrub(text) for key, text in report.notes.items()}
        case.seems_cached |= report.seems_cached
        if report.check:
            case.check = check = Check(**asdict(report.check))
            check.reason = scrub(check.reason)
            check.details |= {k: scrub(v) for k, v in check.details.items() if isinstance(v, str)}
        for name, score in seen.scores.items():
            case.scores.setdefault(name, replace(score, values=[])).values.extend(score.values)
        if seen.looped.samples:
            # Between a neighbour's bursts, the card's clock and caches still bear its mark.
            on_the_card = report.card.contested if report.card else 0
            self._disturbed.append(max(seen.looped.conduct.disturbed, on_the_card))
            share = median(self._disturbed)
            case.disturbed = round(share, 2) if share >= _DISTURBED else 0
        self.learn_the_setup(seen)
        if report.card:
            self._add_card(report.card)
        self._in_a_row = max(self._in_a_row, seen.tail.calls if seen.is_plain else 0)
        self.add_metrics(seen.metrics)

    def learn_the_setup(self, seen: Observation) -> None:
        """From its first process."""
        if self.setup is not self.job.setup:
            return
        report, environment = seen.report, dict(seen.report.environment)
        if is_gpu(report.device) and gpu_driver():
            environment["GPU driver"] = gpu_driver()
        self.setup = replace(
            self.setup,
            device=report.device,
            environment=environment,
            packages=report.packages,
            settings=variables.recorded(report.variables),
        )

    def _add_card(self, card: CardState) -> None:
        case = self.case
        if card.clock:
            known = {"GPU clock (MHz)": card.clock, "other GPU processes": card.other_processes}
            case.counters = case.counters or {name: float(each) for name, each in known.items()}
        if card.is_shared or card.throttle:
            case.spoiled_by = SHARED_GPU if card.is_shared else THROTTLED.format(card.throttle)

    def add_metrics(self, metrics: dict[str, float]) -> None:
        for name, value in metrics.items():
            self._metrics[name].append(value)
        # The lower of two: what shows in only one process is a hiccup, or a cache being filled.
        values = {name: median_low(values) for name, values in self._metrics.items()}
        if P99.name in values:  # which may be that of a quicker process than the median's
            values[P99.name] = max(values[P99.name], self.case.seconds() or 0)
        stored = {name: _stored(name, value) for name, value in values.items()}
        self.case.set_metrics(stored, self._in_a_row)

    def end(self, error: Exception) -> None:
        self.case = self.job.ended(error)


def _stored(metric: str, value: float) -> float:
    if not value or metric == MEMORY.name:
        return value
    return rounded(value, _CLOSE_DIGITS if OWN[metric].source is Source.DEVICE_PROFILE else _DIGITS)
