"""What the harness asks a worker, and what it answers.

Requests are pickled. Replies come from a process that runs the measured code, so they are JSON,
which the harness checks against the return type of the request's `answer`.
"""

import pickle
from dataclasses import dataclass, field
from enum import StrEnum
from typing import IO, TYPE_CHECKING, Any, Generic, TypeVar

from .redirect import Redirect
from .sampling import Effort

if TYPE_CHECKING:
    from .session import Session

Reply = TypeVar("Reply")
Label = str | int | float | bool | None
# By operator: seconds and calls per step.
Operators = dict[str, tuple[float, float]]
# A few numbers for each array or value in a step's output.
Digest = list[list[float]]


@dataclass(frozen=True)
class Settings:
    """What a worker is told before the first request."""

    redirect: Redirect
    # The snapshot's working folder, interpreter and variables.
    folder: str
    python: str
    variables: dict[str, str]
    # The config's folder in the working tree.
    root: str
    # By source, unless it is a built-in: its file, and where the commit's own version would wait.
    files: dict[str, tuple[str, str]]
    # The workloads' own files, helpers included.
    workload_code: frozenset[str]
    is_past: bool
    params: dict[str, dict[str, Any]]
    quick: bool
    threads: int
    cache: str
    onnxruntime_web: str


class Outcome(StrEnum):
    OK = "ok"
    BAD_INPUT = "bad input"
    UNAVAILABLE = "unavailable"
    INAPPLICABLE = "inapplicable"
    FAILED = "failed"


class Profiler(StrEnum):
    ONNX_RUNTIME = "ONNX Runtime"
    TORCH = "torch.profiler"
    PYTHON = "cProfile"


@dataclass(frozen=True)
class Address:
    """What a worker needs to find a case again."""

    source: str
    name: str
    runtime: str
    device: str
    params: dict[str, Label]


@dataclass(frozen=True)
class Declared:
    """A case as its file declares it. `problem` says why it cannot run."""

    address: Address
    version: str
    work: float | None
    unit: str
    threads: int
    quick: bool
    problem: str


@dataclass(frozen=True)
class Listing:
    # Also those with no case on the devices that were asked for.
    workloads: list[str]
    cases: list[Declared]


@dataclass(frozen=True)
class Device:
    """Its name if it works here, else the problem."""

    name: str = ""
    problem: str = ""


@dataclass(frozen=True)
class Samples:
    seconds: list[float]
    calls: int


@dataclass(frozen=True)
class Timing:
    """`disturbed` says whether another process has left its mark on it."""

    seconds: float
    disturbed: bool


@dataclass(frozen=True)
class Checked:
    passed: bool
    error: float | None = None
    tolerance: float | None = None
    reason: str = ""
    details: dict[str, float | str] = field(default_factory=dict)


@dataclass(frozen=True)
class Report:
    """What a process knows about a case besides its times."""

    memory: int
    environment: dict[str, str]
    variables: dict[str, str]
    notes: dict[str, str]
    output: Digest
    check: Checked | None
    # The harness fills this in.
    packages: dict[str, str] = field(default_factory=dict)


class Request(Generic[Reply]):
    def answer(self, session: "Session") -> Reply:
        raise NotImplementedError


@dataclass(frozen=True)
class ListCases(Request[Listing]):
    source: str
    devices: tuple[str, ...]

    def answer(self, session: "Session") -> Listing:
        return session.cases(self.source, self.devices)


@dataclass(frozen=True)
class Probe(Request[Device]):
    runtime: str
    device: str

    def answer(self, session: "Session") -> Device:
        return session.probe(self.runtime, self.device)


@dataclass(frozen=True)
class Start(Request[int]):
    """Set a case up and make its first call. The reply is the host memory that this took."""

    address: Address
    profiler: Profiler | None = None

    def answer(self, session: "Session") -> int:
        return session.start(self.address, self.profiler)


@dataclass(frozen=True)
class WarmUp(Request[int]):
    """The reply is the calls that fill a sample."""

    effort: Effort

    def answer(self, session: "Session") -> int:
        return session.warm_up(self.effort)


@dataclass(frozen=True)
class Measure(Request[Samples]):
    """Warm up and take samples in one request, as a pause would let the device cool."""

    effort: Effort

    def answer(self, session: "Session") -> Samples:
        return session.measure(self.effort)


@dataclass(frozen=True)
class TakeTurn(Request[Timing]):
    calls: int

    def answer(self, session: "Session") -> Timing:
        return session.turn(self.calls)


@dataclass(frozen=True)
class Profile(Request[None]):
    steps: int

    def answer(self, session: "Session") -> None:
        session.profile(self.steps)


@dataclass(frozen=True)
class Profiles(Request[list[Operators] | None]):
    """One per `Profile`, or None where the backend has only host time."""

    def answer(self, session: "Session") -> list[Operators] | None:
        return session.profiles()


@dataclass(frozen=True)
class Finish(Request[Report]):
    check: bool

    def answer(self, session: "Session") -> Report:
        return session.finish(check=self.check)


@dataclass(frozen=True)
class Close(Request[None]):
    def answer(self, session: "Session") -> None:
        session.close()


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """A worker has this package under another name than the harness."""
        package, _, inner = module.partition(".")
        if package == "paceline_collectors":
            module = f"{__name__.partition('.')[0]}.{inner}"
        return super().find_class(module, name)


def read(stream: IO[bytes]) -> Any:
    return _Unpickler(stream).load()
