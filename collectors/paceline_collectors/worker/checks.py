"""Runs a step's check and puts its outcome in the result format."""

import math
from collections.abc import Callable
from typing import Any

from .protocol import Checked


def run_check(check: Callable[[Any], Any], output: Any) -> Checked:
    try:
        outcome = check(output)
    except AssertionError as error:
        return Checked(passed=False, reason=str(error) or "an assertion failed")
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
