"""The result format. Stored files must open for ever: add fields, never change their meaning."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from enum import StrEnum
from statistics import median
from typing import Annotated, Literal

from msgspec import Meta, Struct, structs

from ..metrics import OWN
from ..metrics.definition import OwnMetric
from ..metrics.memory import MEMORY

FORMAT = 1

CSV_COLUMNS = ("commit", "date", "machine", "series", "value", "unit", "better")
# A note on a case whose benchmark had other code than today.
CODE_VERSION = "benchmark code"
# Stands for a setting that is absent.
UNSET = "–"
# Lists the files of a site that Paceline wrote.
SITE_MANIFEST = ".paceline-site.json"
# Follows the name of a commit that was measured with uncommitted edits.
DIRTY_SUFFIX = "-dirty"
# Follows a fingerprint. A new one has every series bridged, as an edit to its workload does, so
# change it when a case's values come to mean something else.
METHOD = "+2"
# A CSV cell that starts like this is written behind one more apostrophe, and read without it.
FORMULA_START = re.compile(r"'*(\s*[=+\-@]|[\t\r])")

Better = Literal["lower", "higher"]
Status = Literal["ok", "skipped", "failed"]
Verdict = Literal["regression", "improvement", "unchanged", "inconclusive", "failed", "edited"]
# Of a function: whether it is the project's, and whether it differs between the sides.
Mark = Literal["", "own", "changed"]
Param = str | int | float | bool | None
Count = Annotated[int, Meta(ge=0, le=2**62)]
# Beyond this, sums and squares of values would overflow.
LARGEST = 1e120
Sample = Annotated[float, Meta(ge=-LARGEST, le=LARGEST)]
Duration = Annotated[float, Meta(ge=1e-15, le=1e15)]
Ratio = Annotated[float, Meta(ge=1e-30, le=1e30)]
Moment = Annotated[datetime, Meta(tz=True)]


class Invalid(StrEnum):
    """The stored `reason` of a case that ran but has no number. These are codes: never reword."""

    NO_VALUE = "invalid: no value"
    NAN = "invalid: the value is NaN"
    TOO_LARGE = "invalid: the value is infinite or too large"
    NO_SAMPLES = "invalid: no usable samples"


# What a case's `timings` hold after their first number. The other metrics go by name.
TIMINGS = (
    *("set-up", "first call", "mean", "p99"),
    *("first item", "item p99", "device time", "launches"),
)
Timings = Annotated[list[Count | Duration | None], Meta(max_length=1 + len(TIMINGS))]


class Machine(Struct, frozen=True, omit_defaults=True):
    """Hardware, and the label that someone chose for it. Never a host name."""

    cpu: str = ""
    cores: Count = 0
    gpu: str = ""
    label: str = ""
    # For imports: the environment, where a tool runs each commit in several.
    software: str = ""

    def hardware(self) -> str:
        cores = {0: "", 1: "1 core"}.get(self.cores, f"{self.cores} cores")
        return ", ".join(filter(None, (self.cpu, cores, self.gpu))) or "unknown hardware"

    def title(self) -> str:
        return self.label or self.hardware()

    def with_software(self) -> str:
        return f"{self.title()} ({self.software})" if self.software else self.title()


class Setup(Struct, omit_defaults=True):
    """Where cases ran. The first four fields are part of a series' identity; the rest are not."""

    device: str = ""
    runtime: str = ""
    threads: Count = 0
    quick: bool = False
    environment: dict[str, str] = {}
    # A fingerprint of the workload's code, and for a timed case `METHOD`.
    code: str = ""
    # The version of each distribution that was imported.
    packages: dict[str, str] = {}
    # Thread and allocator variables.
    settings: dict[str, str] = {}

    def circumstances(self) -> dict[str, str]:
        """What a time depends on besides the commit and the workload."""
        return self.packages | self.settings | self.environment

    def differences(self, later: "Setup") -> dict[str, tuple[str, str]]:
        """Old and new values. A package that only one of them imported is the commit's doing."""
        old, new = self.circumstances(), later.circumstances()
        names = old.keys() & new.keys()
        if self.settings and later.settings:
            names |= self.settings.keys() | later.settings.keys()
        values = {name: (old.get(name, UNSET), new.get(name, UNSET)) for name in sorted(names)}
        return {
            name: (before, after) for name, (before, after) in values.items() if before != after
        }


class Check(Struct, omit_defaults=True):
    """How a step's output compared with its reference."""

    passed: bool
    error: float | None = None
    tolerance: float | None = None
    reason: str = ""
    details: dict[str, float | str] = {}


class Score(Struct, omit_defaults=True):
    """A metric of the step's own, with one value per process; none if it was not finite."""

    better: Better
    values: list[Sample] = []
    unit: str = ""


class Case(Struct, omit_defaults=True, gc=False):
    """One workload with one set of parameters.

    `samples` holds one list per process. With `work` they are seconds per step, and the series is
    work / seconds; without it they are in `unit`.
    """

    name: str
    params: dict[str, Param] = {}
    version: str = ""
    setup: Count = 0
    status: Status = "ok"
    reason: str = ""
    # Whether it was skipped because the commit has nothing for it to measure.
    inapplicable: bool = False
    unit: str = "s"
    better: Better | None = None
    work: Annotated[float, Meta(gt=0, le=1e30)] | None = None
    calls: Count = 1
    memory: Count = 0
    samples: list[list[Sample]] = []
    check: Check | None = None
    notes: dict[str, str] = {}
    counters: dict[str, float] = {}
    # The calls in a row that were seen, then a value for each of `TIMINGS` as far as there are any:
    # seconds per step, but for the launches. Names would double the size of a case.
    timings: Timings = []
    # Paceline's other metrics.
    more: dict[str, Sample] = {}
    # The share of its time that other jobs took from it, if that was enough to matter.
    disturbed: Annotated[float, Meta(ge=0, le=1)] = 0
    # Why its times say nothing about the commit, such as another process on the GPU.
    spoiled_by: str = ""
    # Whether it is the run of a harness, which chooses how long that takes, and so is not judged.
    is_aside: bool = False
    # Whether its later calls only return what a far slower first one made.
    seems_cached: bool = False
    scores: dict[str, Score] = {}
    # Set if this stands for one metric of a case, as in a comparison.
    metric: str = ""

    def of_metric(self, metric: str, values: Iterable[float] = ()) -> "Case":
        """`values` are one per process. The mean of a rate is a rate too."""
        case = Case(self.name, self.params, self.version, self.setup, metric=metric)
        case.samples, case.is_aside = [[value] for value in values], self.is_aside
        if score := self.scores.get(metric):
            case.unit, case.better = score.unit, score.better
        elif own := OWN.get(metric):
            case.unit, case.work = (self.unit, self.work) if own.can_be_rate else (own.unit, None)
        return case

    @property
    def own_metric(self) -> OwnMetric | None:
        """The one that it stands for. A score of the same name has a direction of its own."""
        return None if self.better else OWN.get(self.metric)

    @property
    def calls_in_a_row(self) -> int:
        return int(self.timings[0] or 0) if self.timings else 0

    def timing(self, metric: OwnMetric) -> float | None:
        return dict(zip(TIMINGS, self.timings[1:], strict=False)).get(metric.name)

    def metrics(self) -> dict[str, float]:
        """Paceline's own."""
        found = {MEMORY.name: self.memory, **dict(zip(TIMINGS, self.timings[1:], strict=False))}
        return {name: value for name, value in found.items() if value} | self.more

    def set_metrics(self, values: Mapping[str, float], calls_in_a_row: int) -> None:
        """Paceline's own."""
        self.memory = round(values.get(MEMORY.name, 0))
        self.timings = [calls_in_a_row, *(values.get(name) or None for name in TIMINGS)]
        while self.timings[-1] is None:
            self.timings.pop()
        self.more = {n: value for n, value in values.items() if n not in (*TIMINGS, MEMORY.name)}

    def seconds(self) -> float | None:
        """Per step, if it is a timed one."""
        value = self.value()
        return self.work / value if self.work and value else value

    def direction(self) -> Better:
        return self.better or ("higher" if self.work else "lower")

    def process_values(self) -> list[float]:
        """Each process's median, in the series' unit."""
        medians = [median(group) for group in self.samples if group]
        return [self.work / value for value in medians if value > 0] if self.work else medians

    def value(self) -> float | None:
        values = self.process_values()
        return median(values) if values else None

    @property
    def is_wrong(self) -> bool:
        return self.check is not None and not self.check.passed


class Operator(Struct, omit_defaults=True):
    """Seconds and calls per step of one operator or function, on both sides of a pair. A sampler
    counts no calls."""

    name: str
    before: float
    after: float
    calls_before: float
    calls_after: float
    # Of the project's own functions: the path from the repository's top, and the head's line.
    file: str = ""
    line: Count = 0
    mark: Mark = ""


class Node(Struct, array_like=True, omit_defaults=True, gc=False):
    """A box of a flame graph, with its seconds per step. Those within it follow it."""

    depth: Annotated[int, Meta(ge=0, le=1000)]
    name: str
    before: Sample
    after: Sample
    file: str = ""
    line: Count = 0
    mark: Mark = ""


class Profile(Struct, omit_defaults=True):
    """The operators that moved most. `note` says why there are none, or what would show more."""

    profiler: str
    operators: list[Operator] = []
    note: str = ""
    # The seconds per step that there are to explain; 0 if that is not known.
    change: Sample = 0
    graph: list[Node] = []


class Pin(Struct):
    """A package that `file` pins differently on the two sides, though both `ran` one version."""

    package: str
    file: str
    # Specifiers, such as `==2.0`. Empty where any version will do.
    base: str
    head: str
    ran: str
    # Whether each side had a `build`, which did not install what is pinned.
    is_built: bool = False


class Output(Struct, omit_defaults=True):
    """How one output of a model differs from the base's."""

    name: str
    # None where they differ in shape, or only one is finite.
    cosine: float | None = None
    largest_error: float | None = None
    # Whether it differs from call to call on one side.
    is_random: bool = False


class Pair(Struct, omit_defaults=True):
    """One case measured at two commits in turns. `ratio` is head's cost over base's."""

    base: Case
    head: Case
    verdict: Verdict
    ratio: Ratio | None = None
    low: Ratio | None = None
    high: Ratio | None = None
    note: str = ""
    output_difference: float | None = None
    profile: Profile | None = None
    # The reason that head gives for a regression, if it accepts it.
    accepted: str = ""
    metrics: list["Pair"] = []
    # Whether its verdict only repeats that of the case, or of the case's device time.
    is_echo: bool = False
    # Whether a plain loop in fresh processes has borne the measurement out, or has made it.
    is_checked: bool = False
    pins: list[Pin] = []
    outputs: list[Output] = []
    # Which head it is of, in a comparison of three sides or more.
    side: str = ""


class Held(Struct, omit_defaults=True):
    """How a series of the head stands to its limit. All values are in `unit`."""

    series: str
    limit: Sample
    unit: str
    better: Better
    verdict: Literal["kept", "broken", "unsure"]
    value: Sample | None = None
    # Whether the base is beyond the limit too.
    is_old: bool = False
    # The reason that is given for breaking it.
    accepted: str = ""


class Paired(Struct, omit_defaults=True):
    """A comparison of the run's commit with `base`. It adds no point to any series."""

    base: str
    pairs: list[Pair]
    # The workloads' files and the config's keys that differ between the sides.
    edits: list[str] = []
    # Whether nothing else does, so that each side ran its own workloads.
    is_edit: bool = False
    # Whether it was stopped, and holds only what was known by then.
    was_interrupted: bool = False
    # Whether both ran the working tree's workloads, and those are not the head's.
    has_other_workloads: bool = False
    # Where the sides are settings: the commit that the working tree was at, or "none".
    settings_at: str = ""
    limits: list[Held] = []

    def with_metrics(self) -> list[Pair]:
        return [each for pair in self.pairs for each in (pair, *pair.metrics)]


class Run(Struct, omit_defaults=True, kw_only=True):
    """One result file: one run of one commit on one machine."""

    format: Annotated[int, Meta(ge=1, le=FORMAT)]
    commit: Annotated[str, Meta(min_length=1)]
    date: Moment
    dirty: bool = False
    measured: Moment | None = None
    machine: Machine
    host: str = ""
    source: str = ""
    setups: list[Setup] = []
    cases: list[Case] = []
    paired: Paired | None = None

    @property
    def moment(self) -> datetime:
        """When it was measured. An imported run may know only its commit's date."""
        return self.measured or self.date

    def setup_of(self, case: Case) -> Setup:
        return self.setups[case.setup] if self.setups else _NO_SETUP

    def series_of(self, case: Case) -> str:
        return series_name(case, self.setup_of(case))

    def add(self, entries: Iterable[tuple[Case, Setup]]) -> None:
        """Of several entries for one series, the last is kept."""
        for case, setup in {series_name(*entry): entry for entry in entries}.values():
            self.cases.append(structs.replace(case, setup=self.setup_index(setup)))

    def setup_index(self, setup: Setup) -> int:
        """The position of `setup` in this run, which gains it if it is new."""
        if setup not in self.setups:
            self.setups.append(setup)
        return self.setups.index(setup)


_NO_SETUP = Setup()


def series_name(case: Case, setup: Setup) -> str:
    """For example `cnn[network=resnet18,batch=64] cuda/torch/8t`."""
    params = ",".join(f"{key}={value}" for key, value in case.params.items())
    threads = f"{setup.threads}t" if setup.threads else ""
    parts = (
        f"{case.name}[{params}]" if params else case.name,
        "/".join(filter(None, (setup.device, setup.runtime, threads))),
        f"v{case.version}" if case.version else "",
        "quick" if setup.quick else "",
        f"/ {case.metric}" if case.metric else "",
    )
    return " ".join(filter(None, parts))


def is_other_method(one: str, other: str) -> bool:
    """Whether two `Setup.code`s are of one workload, as two releases of Paceline measure it."""
    return one != other and one.partition(METHOD[0])[0] == other.partition(METHOD[0])[0]


def commit_label(commit: str, *, dirty: bool) -> str:
    return commit + DIRTY_SUFFIX if dirty else commit


def commit_phrase(commit: str, *, dirty: bool) -> str:
    return f"{commit} with uncommitted edits" if dirty else commit
