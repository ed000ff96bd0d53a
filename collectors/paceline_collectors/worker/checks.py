"""Puts the outcomes of a step's check and metrics in the form of replies."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from ..errors import InputError
from .protocol import Checked, Scored


def run_check(check: Callable[[Any], Any], output: Any) -> Checked:
    try:
        return _judged(check(output))
    except AssertionError as error:
        return Checked(passed=False, reason=str(error) or "an assertion failed")
    except BaseException as error:  # pytest's own failures are no Exception
        return Checked(passed=False, reason=f"the check raised {type(error).__name__}: {error}")


def scores_of(metrics: Any) -> dict[str, Scored]:
    """From what a step's `metrics` returned."""
    if not isinstance(metrics, Mapping) or not all(hasattr(m, "better") for m in metrics.values()):
        raise InputError(
            '`metrics` must return, for example, {"wer": Metric(0.05, better="lower")}'
        )
    return {
        str(n): Scored(float(m.value), str(m.better or ""), str(m.unit)) for n, m in metrics.items()
    }


def _judged(outcome: Any) -> Checked:
    if not hasattr(outcome, "tolerance"):
        passed = outcome is None or bool(outcome)
        return Checked(passed, reason="" if passed else "the check returned False")
    error_size, tolerance = float(outcome.error), float(outcome.tolerance)
    if not math.isfinite(error_size):
        return Checked(passed=False, tolerance=tolerance, reason="the output is not finite")
    passed = error_size <= tolerance
    details = {
        key: value if isinstance(value, str) else float(value)
        for key, value in outcome.details.items()
        if isinstance(value, str) or math.isfinite(value)
    }
    reason = "" if passed else f"error {error_size:.3g} is above the tolerance {tolerance:.3g}"
    return Checked(passed, float(f"{error_size:.4g}"), tolerance, reason, details)
