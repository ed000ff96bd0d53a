"""A case as its processes report on it."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from statistics import median_low

from msgspec.structs import replace

from ..backends import is_gpu
from ..builds import variables
from ..builds.snapshot import Snapshot
from ..results.format import LARGEST, Check, OwnMetric, Score
from ..system.machine import gpu_driver
from ..worker.protocol import Pass, Report, Scored, Started, Tail
from ..worker.sampling import rounded
from .channel import CaseError
from .jobs import Job

# Digits that are stored: the device's time and count repeat far more closely than the rest.
_DIGITS, _DEVICE_DIGITS = 3, 6
_DEVICE_METRICS = (OwnMetric.DEVICE_TIME, OwnMetric.LAUNCHES)


@dataclass
class Observation:
    """What one process found."""

    started: Started
    samples: list[float]
    calls: int
    tail: Tail | None
    report: Report
    # Whether no compiler had its work on disk already.
    is_cold: bool
    scores: dict[str, Score] = field(init=False)

    def __post_init__(self) -> None:
        self.scores = {name: _score(name, given) for name, given in self.started.scores.items()}

    def metrics(self) -> dict[str, float]:
        found: dict[str, float | None] = {
            OwnMetric.MEMORY: self.report.memory or None,
            OwnMetric.FIRST_ITEM: self.report.first_item,
            OwnMetric.ITEM_P99: self.report.item_p99,
        }
        if self.is_cold:
            found[OwnMetric.SET_UP] = self.started.set_up
            found[OwnMetric.FIRST_CALL] = self.started.first_call
        if self.tail:
            found[OwnMetric.MEAN], found[OwnMetric.P99] = self.tail.mean, self.tail.p99
        own = {str(name): rounded(value, 9) for name, value in found.items() if value is not None}
        return own | {name: score.values[0] for name, score in self.scores.items() if score.values}


def device_metrics(passes: list[Pass]) -> dict[str, float]:
    known = [(one.device_time, one.launches) for one in passes if one.device_time and one.launches]
    columns = zip(_DEVICE_METRICS, zip(*known, strict=True), strict=False)
    return {str(name): median_low(values) for name, values in columns}


def _score(name: str, given: Scored) -> Score:
    from ..importers import units  # only where a step has metrics: the table is slow to build

    unit = units.parse(given.unit)
    better = given.better.lower() or unit.better
    if name in tuple(OwnMetric) or not name.strip():
        raise CaseError(
            f"the metric {name!r} needs another name; Paceline has {', '.join(OwnMetric)}"
        )
    if better not in ("lower", "higher"):
        raise CaseError(f'the metric {name!r} needs better="lower" or better="higher"')
    values = [value for value in unit.convert([given.value]) if abs(value) < LARGEST]
    return Score("lower" if better == "lower" else "higher", values, unit.base)


class Measurement:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.case = replace(job.case, samples=[], scores={})
        self.setup = job.setup
        self._metrics: dict[str, list[float]] = defaultdict(list)
        self._scanned = 0
        self.runtimes: list[str] = []

    def add(self, seen: Observation, snapshot: Snapshot) -> None:
        case, report, scrub = self.case, seen.report, snapshot.scrub
        case.samples.append(seen.samples)
        case.calls, self.runtimes = seen.calls, report.runtimes
        case.notes = {key: scrub(text) for key, text in report.notes.items()}
        if report.check:
            case.check = check = Check(**asdict(report.check))
            check.reason = scrub(check.reason)
            check.details |= {k: scrub(v) for k, v in check.details.items() if isinstance(v, str)}
        for name, score in seen.scores.items():
            case.scores.setdefault(name, replace(score, values=[])).values.extend(score.values)
        self._scanned = max(self._scanned, seen.tail.calls if seen.tail else 0)
        self.add_metrics({n: value for n, value in seen.metrics().items() if n not in seen.scores})
        if len(case.samples) == 1:
            device, environment = seen.started.device, dict(report.environment)
            if is_gpu(device) and gpu_driver():
                environment["GPU driver"] = gpu_driver()
            self.setup = replace(
                self.setup,
                device=device,
                environment=environment,
                packages=report.packages,
                settings=variables.recorded(report.variables),
            )

    def add_metrics(self, metrics: dict[str, float]) -> None:
        for name, value in metrics.items():
            self._metrics[name].append(value)
        # The lower of two: what shows in only one process is a hiccup, or a cache being filled.
        values = {name: median_low(values) for name, values in self._metrics.items()}
        self.case.memory = round(values.get(OwnMetric.MEMORY, 0))
        timed = [
            rounded(values[name], _DEVICE_DIGITS if name in _DEVICE_METRICS else _DIGITS)
            if name in values
            else None
            for name in OwnMetric
            if name is not OwnMetric.MEMORY
        ]
        while timed and timed[-1] is None:
            timed.pop()
        self.case.timings = [self._scanned, *timed]

    def end(self, error: Exception) -> None:
        self.case = self.job.ended(error)
