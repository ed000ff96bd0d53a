"""What a workload file imports. It needs only the standard library."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn, TypeVar, overload

SetUp = TypeVar("SetUp", bound=Callable[..., Any])
Grid = Mapping[str, Any]


@dataclass(frozen=True)
class Workload:
    """A set-up function and what `@workload` declared about it."""

    set_up: Callable[..., Any]
    name: str
    work: float | Callable[..., float] | None
    unit: str
    params: Grid
    quick: Grid | None
    version: str
    runtime: str
    devices: Sequence[str] | None


@dataclass(frozen=True)
class Agreement:
    """How far an output lies from its reference."""

    error: float
    tolerance: float
    details: Mapping[str, float | str] = field(default_factory=dict)


@dataclass(frozen=True)
class Metric:
    """A score or a size. A unit of time, of bytes or per second implies the direction."""

    value: float
    better: Literal["lower", "higher"] | None = None
    unit: str = ""


@dataclass(frozen=True)
class Step:
    """A step, with what happens around it outside the clock.

    Args:
        check: Gets an output. It fails by raising, or by returning False or an `Agreement` beyond
            its tolerance.
        reset: Runs before every call.
        metrics: Gets the first call's output, and gives a `Metric` per name.
    """

    run: Callable[[], Any]
    check: Callable[[Any], Agreement | bool | None] | None = None
    notes: Mapping[str, str] = field(default_factory=dict)
    reset: Callable[[], Any] | None = None
    metrics: Callable[[Any], Mapping[str, Metric]] | None = None

    def __call__(self) -> Any:
        return self.run()


class SkipError(Exception):
    # A mark, not the class, is looked for: the worker may hold another copy of this module.
    paceline_skip = True


def skip(reason: str) -> NoReturn:
    """Leave this case out at this commit."""
    raise SkipError(reason)


@overload
def workload(set_up: SetUp, /) -> SetUp: ...
@overload
def workload(
    *,
    name: str | None = ...,
    work: float | Callable[..., float] | None = ...,
    unit: str = ...,
    params: Grid | None = ...,
    quick: Grid | None = ...,
    version: str | int = ...,
    runtime: str = ...,
    devices: Sequence[str] | None = ...,
) -> Callable[[SetUp], SetUp]: ...
def workload(
    set_up: SetUp | None = None,
    /,
    *,
    name: str | None = None,
    work: float | Callable[..., float] | None = None,
    unit: str = "items",
    params: Grid | None = None,
    quick: Grid | None = None,
    version: str | int = "",
    runtime: str = "",
    devices: Sequence[str] | None = None,
) -> SetUp | Callable[[SetUp], SetUp]:
    """Declare a function that sets up, untimed, and returns the step to time.

    Args:
        name: The series' name. The function's own by default.
        work: Units of work per step, or a function of the parameters. Makes the series a rate.
        unit: What `work` counts.
        params: Values per parameter; each combination is a case. In place of values, a function
            of `device` and the parameters before it.
        quick: Parameter values that replace those of `params` under `--quick`.
        version: Change it to start a new series when the workload's meaning changes.
        runtime: "torch" or "onnxruntime", for a function that takes `device` or `backend`.
        devices: The devices it can run on; "gpu" stands for all but the CPU.
    """

    def declare(function: SetUp) -> SetUp:
        declared = Workload(
            function,
            name or function.__name__,
            work,
            unit,
            params or {},
            quick,
            str(version),
            runtime,
            devices,
        )
        # An attribute, not a registry: the worker may hold another copy of this module.
        vars(function)["paceline_workload"] = declared
        return function

    return declare if set_up is None else declare(set_up)


def agree(output: Any, reference: Any, tolerance: float) -> Agreement:
    """The largest difference between two arrays, relative to the reference's largest value."""
    import numpy as np

    got, wanted = (
        np.asarray(a.detach().cpu().double() if hasattr(a, "detach") else a, dtype=float)
        for a in (output, reference)
    )
    if got.shape != wanted.shape:
        raise AssertionError(f"the output has shape {got.shape}, the reference {wanted.shape}")
    return Agreement(float(np.abs(got - wanted).max() / (np.abs(wanted).max() or 1)), tolerance)
