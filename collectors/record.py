"""The result format. Stored files must open for ever: add fields, never change their meaning."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct, structs

FORMAT = 1

CSV_COLUMNS = ("commit", "date", "machine", "series", "value", "unit", "better")
# A note on a case whose benchmark had other code than today.
CODE_VERSION = "benchmark code"
# Lists the files of a site that Paceline wrote.
SITE_MANIFEST = ".paceline-site.json"
DIRTY_SUFFIX = "-dirty"
# A CSV cell that starts like this is written behind one more apostrophe, and read without it.
FORMULA_START = re.compile(r"'*(\s*[=+\-@]|[\t\r])")

Better = Literal["lower", "higher"]
Status = Literal["ok", "skipped", "failed"]
Verdict = Literal["regression", "improvement", "unchanged", "inconclusive", "failed"]
Param = str | int | float | bool | None
Count = Annotated[int, Meta(ge=0, le=2**62)]
# Beyond this, sums and squares of values would overflow.
LARGEST = 1e120
Sample = Annotated[float, Meta(ge=-LARGEST, le=LARGEST)]
Ratio = Annotated[float, Meta(ge=1e-30, le=1e30)]
Moment = Annotated[datetime, Meta(tz=True)]


class Machine(Struct, frozen=True, omit_defaults=True):
    """Hardware, and the label that someone chose for it. Never a host name."""

    cpu: str = ""
    cores: Count = 0
    gpu: str = ""
    label: str = ""
    # For imports: the environment, where a tool runs each commit in several.
    software: str = ""

    def hardware(self) -> str:
        cores = f"{self.cores} core{'s' * (self.cores > 1)}" if self.cores else ""
        return ", ".join(filter(None, (self.cpu, cores, self.gpu))) or "unknown hardware"


class Setup(Struct, omit_defaults=True):
    """Where cases ran. The first four fields are part of a series' identity; the rest are not."""

    device: str = ""
    runtime: str = ""
    threads: Count = 0
    quick: bool = False
    environment: dict[str, str] = {}


class Check(Struct, omit_defaults=True):
    """How a step's output compared with its reference."""

    passed: bool
    error: float | None = None
    tolerance: float | None = None
    reason: str = ""
    details: dict[str, float | str] = {}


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
    unit: str = "s"
    better: Better | None = None
    work: Annotated[float, Meta(gt=0, le=1e30)] | None = None
    calls: Count = 1
    memory: Count = 0
    samples: list[list[Sample]] = []
    check: Check | None = None
    notes: dict[str, str] = {}
    counters: dict[str, float] = {}

    def direction(self) -> Better:
        return self.better or ("higher" if self.work else "lower")


class Operator(Struct):
    """Seconds and calls per step of one operator, on both sides of a pair."""

    name: str
    before: float
    after: float
    calls_before: float
    calls_after: float


class Profile(Struct, omit_defaults=True):
    """The operators that moved most. With no operators, `note` says why."""

    profiler: str
    operators: list[Operator] = []
    note: str = ""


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


class Paired(Struct):
    """A comparison of the run's commit with `base`. It adds no point to any series."""

    base: str
    pairs: list[Pair]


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

    def setup_of(self, case: Case) -> Setup:
        return self.setups[case.setup] if self.setups else _NO_SETUP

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
    )
    return " ".join(filter(None, parts))
