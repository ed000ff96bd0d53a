"""Makes a step of whatever a workload's set-up has returned."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from ..api import Step
from ..errors import InputError
from ..suites.adopted import AdoptedStep
from .completion import Completer


def begun(returned: Any, completer: Completer) -> tuple[Any, Callable[[], object] | None]:
    """The step that a set-up gives, and what runs after it."""
    if inspect.iscoroutine(returned):
        return completer.awaited(returned), None
    if not inspect.isgenerator(returned) and not inspect.isasyncgen(returned):
        return returned, returned.tear_down if isinstance(returned, AdoptedStep) else None

    def resume() -> Any:
        if inspect.isgenerator(returned):
            return next(returned, None)
        return completer.awaited(anext(returned, None))

    def tear_down() -> None:
        if resume() is not None:
            raise InputError("a set-up must yield only once: the step to time")

    return resume(), tear_down


def as_step(step: Any) -> Step:
    if isinstance(step, Step):
        return step
    # By name: the workload file may have imported another copy of the class.
    return (
        Step(**{f.name: getattr(step, f.name) for f in fields(step)})
        if type(step).__name__ == "Step" and hasattr(step, "notes")
        else Step(step)
    )
