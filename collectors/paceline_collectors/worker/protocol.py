"""What the harness asks a worker. Each reply has the return type of its request's `answer`."""

from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import TYPE_CHECKING, Any, Generic, TypeVar, dataclass_transform

from .sampling import NO_TIME, Effort
from .startup.fence import Fence
from .startup.imports import Imports
from .startup.redirect import Redirect

if TYPE_CHECKING:
    from .session import Session

Reply = TypeVar("Reply")
Label = str | int | float | bool | None
# By operator: seconds and calls per step.
Operators = dict[str, tuple[float, float]]
# A few numbers for each array or value in a step's output.
Digest = list[list[float]]
# In place of a name, for parameters that hold wherever a workload has them.
EVERY_WORKLOAD = "*"


@dataclass_transform()
def _message(kind: type[Reply]) -> type[Reply]:
    """Every worker loads these, and each generated method would add to its start."""
    return dataclass(kind, eq=False, repr=False)


@_message
class Settings:
    """What a worker is told before the first request."""

    redirect: Redirect
    fence: Fence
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
    # The process whose children may sample the worker.
    harness: int = 0
    # A folder that the snapshot's workers share, and that is empty at first.
    scratch: str = ""
    # In a comparison of two model files: this side's, and the base's.
    model: str = ""
    older_model: str = ""
    inputs: str = ""


class Outcome(StrEnum):
    OK = "ok"
    BAD_INPUT = "bad input"
    UNAVAILABLE = "unavailable"
    INAPPLICABLE = "inapplicable"
    FAILED = "failed"


class Profiler(StrEnum):
    ONNX_RUNTIME = "ONNX Runtime"
    TORCH = "torch.profiler"
    CUPTI = "CUPTI"
    JAX = "jax.profiler"
    PYTHON = "cProfile"
    OUTSIDE = "a sampler outside the worker"


class Use(IntEnum):
    """Of what differs between the sides."""

    NOTHING = 0
    # It has loaded functions that differ, and called none so far.
    NEARBY = 1
    # Such as module-level code, data, or a function that only its set-up calls.
    DOUBT = 2
    FUNCTION = 3


@_message
class Twins:
    # By folder of this side: the other side's.
    folders: dict[str, str]
    # Paths within them that are known to be the same.
    alike: tuple[str, ...] = ()


@dataclass(frozen=True)
class Address:
    """What a worker needs to find a case again."""

    source: str
    name: str
    runtime: str
    device: str
    params: dict[str, Label]


@_message
class Declared:
    """A case as its file declares it. `problem` says why it cannot run."""

    address: Address
    version: str
    work: float | None
    unit: str
    threads: int
    quick: bool
    problem: str
    is_value: bool


@_message
class Listing:
    # Also those with no case on the devices that were asked for.
    workloads: list[str]
    cases: list[Declared]
    imports: Imports
    # Whether it has left the variables alone, which libraries read as they load.
    is_pristine: bool


@_message
class Device:
    """Its name if it works here, else the problem."""

    name: str = ""
    problem: str = ""


@_message
class Scored:
    """One of a step's own metrics."""

    value: float
    better: str
    unit: str


@_message
class Started:
    # Bytes, with those of its children.
    host_memory: int
    scores: dict[str, Scored]
    imports: Imports
    has_children: bool
    has_tear_down: bool
    has_card: bool
    # Whether it goes without its reset, if that was tried. Its first call has then been none.
    spares_reset: bool | None
    # The seconds of its imports, which a forked process is spared.
    importing: float


@dataclass(frozen=True)
class Timing:
    """One sample."""

    seconds: float
    # The same, less any wait for a CPU that other processes have surely caused. Never stored.
    sharpened: float
    # Whether they have left their mark even on that.
    disturbed: bool = False

    def per_call(self, calls: int) -> "Timing":
        seconds = (max(each / calls, NO_TIME) for each in (self.seconds, self.sharpened))
        return Timing(next(seconds), next(seconds), self.disturbed)


@dataclass(frozen=True)
class Conduct:
    """How a step spends its time."""

    # Whether its own thread does all the work.
    is_alone: bool
    has_children: bool
    # Whether children or other Python threads outlast a call, with queues to the step perhaps.
    may_queue: bool
    # Whether its own thread sleeps, other than for want of a CPU.
    waits: bool
    # The share of the time that processes outside its tree took from it.
    disturbed: float

    @property
    def has_helpers(self) -> bool:
        return self.has_children or self.may_queue


@_message
class Tail:
    """Of the calls that were timed one by one. Its times are sharpened."""

    calls: int
    median: float
    stalls: int
    metrics: dict[str, float]


@_message
class Looped:
    # Per call, from where the step kept its level; and the calls in each.
    samples: list[Timing]
    calls: int
    # Seconds: of a call with its reset, and before the step reached that level.
    cost: float
    settled: float
    conduct: Conduct
    tail: Tail


@_message
class Pass:
    """Per step. On a GPU, the seconds in which any kernel ran, and their number."""

    operators: Operators
    device_time: float | None = None
    launches: float | None = None
    # Of calls that began with an empty L2 cache.
    cold_device_time: float | None = None
    when_cold: Operators = field(default_factory=dict)
    # Whether another process's kernels are in these times.
    is_shared: bool = False
    # Of a step on a GPU: the operators' own time on the host.
    on_host: Operators = field(default_factory=dict)
    # On the clock, under the profiler; and from when to when, by the monotonic one.
    seconds: float = 0
    spans: list[tuple[float, float]] = field(default_factory=list)
    # Seconds by stack, whose frames are a name, a file and a line.
    stacks: list[tuple[list[tuple[str, str, int]], float]] = field(default_factory=list)


@_message
class CardState:
    """Of a CUDA card, while a case was timed."""

    # Whether another process's work is in the times.
    is_shared: bool
    # The share of the time that went to waiting for others, and to samples that met them.
    contested: float
    other_processes: int
    # In MHz; and what held it down, other than the power cap.
    clock: int
    throttle: str


@_message
class Checked:
    passed: bool
    error: float | None = None
    tolerance: float | None = None
    reason: str = ""
    details: dict[str, float | str] = field(default_factory=dict)


@_message
class Report:
    """What a process knows about a case besides its times."""

    # Paceline's own, by the raw clock.
    metrics: dict[str, float]
    # Those of the step's own that were asked for again, from warm calls.
    scores: dict[str, float]
    environment: dict[str, str]
    variables: dict[str, str]
    notes: dict[str, str]
    output: Digest
    check: Checked | None
    # Those with a profiler that it has loaded.
    runtimes: list[str]
    # Whether the case must be set up again before its step can run.
    is_spent: bool
    has_children: bool
    # Whether the next case must not meet what this one leaves: its children, or a profiler.
    has_leftovers: bool
    use: Use
    # The planned one, or the GPU that a step with no `device` turned out to use.
    device: str
    card: CardState | None
    # Whether calls after a far slower first one all return one object.
    seems_cached: bool
    # A NumPy archive with two calls' outputs, where those are compared whole.
    saved_outputs: str
    # The harness fills this in.
    packages: dict[str, str] = field(default_factory=dict)


class Request(Generic[Reply]):
    def answer(self, session: "Session") -> Reply:
        raise NotImplementedError


@_message
class ListCases(Request[Listing]):
    source: str
    devices: tuple[str, ...]

    def answer(self, session: "Session") -> Listing:
        return session.cases(self.source, self.devices)


@_message
class Probe(Request[Device]):
    runtime: str
    device: str

    def answer(self, session: "Session") -> Device:
        return session.probe(self.runtime, self.device)


@_message
class Import(Request[float]):
    """Libraries that the case is about to import itself. They count towards its set-up."""

    libraries: tuple[str, ...]

    def answer(self, session: "Session") -> float:
        return session.import_ahead(self.libraries)


@_message
class WatchUse(Request[None]):
    twins: Twins

    def answer(self, session: "Session") -> None:
        session.watch_use(self.twins)


@_message
class Start(Request[Started]):
    """Set a case up and make its first call."""

    address: Address
    with_scores: bool = False
    # ONNX Runtime can profile only the sessions that were made for it.
    trace_onnx: bool = False
    # The seconds of the imports that a parent has made for it.
    preloading: float = 0
    # With None, a dear reset is left out if the step turns out to leave its input as it was.
    without_reset: bool | None = False

    def answer(self, session: "Session") -> Started:
        return session.start(self)


@_message
class Loop(Request[Looped]):
    """Warm up and take samples in one request, as a pause lets queues fill and devices cool."""

    effort: Effort

    def answer(self, session: "Session") -> Looped:
        return session.keeper.loop(self.effort)


@_message
class Pin(Request[None]):
    """Make the calls on this core, until `Finish`."""

    core: int

    def answer(self, session: "Session") -> None:
        session.pin(self.core)


@_message
class TakeTurn(Request[Timing]):
    calls: int
    sharpen: bool

    def answer(self, session: "Session") -> Timing:
        return session.keeper.turn(self.calls, sharpen=self.sharpen)


@_message
class Scan(Request[Tail]):
    """Go on until this many calls in a row have been timed one by one."""

    calls: int
    confirms: bool = False

    def answer(self, session: "Session") -> Tail:
        return session.keeper.scan(self.calls, confirms=self.confirms)


@_message
class Profile(Request[None]):
    profiler: Profiler
    steps: int
    with_operators: bool = True
    # Further calls, each with an empty L2 cache.
    cold_steps: int = 0
    # Whether the time in which the step's thread does not run is its own doing.
    waits: bool = True

    def answer(self, session: "Session") -> None:
        session.profile(self)


@_message
class Profiles(Request[list[Pass] | None]):
    """Those since the last time, or None where the backend has only host time."""

    def answer(self, session: "Session") -> list[Pass] | None:
        return session.profiles()


@_message
class Finish(Request[Report]):
    check: bool
    warm_scores: tuple[str, ...] = ()
    # Whether the case stays set up, to be profiled.
    keep: bool = False
    # Metrics that are wanted no more, so that their probes need make no calls.
    settled: frozenset[str] = frozenset()

    def answer(self, session: "Session") -> Report:
        return session.finish(self)


@_message
class Close(Request[None]):
    def answer(self, session: "Session") -> None:
        session.close()
