"""How a command ends: its exit code, and failures that get a message instead of a traceback."""

from enum import IntEnum


class ExitCode(IntEnum):
    FINE = 0
    REGRESSION = 1
    BAD_INPUT = 2
    FAILED = 3
    NO_VERDICT = 4


class InputError(Exception):
    """Bad usage or input."""


class OperationError(Exception):
    """A measurement, build or push failed."""
