"""Failures that end a command with a message instead of a traceback."""


class InputError(Exception):
    """Bad usage or input: exit code 2."""


class OperationError(Exception):
    """A measurement, build or push failed: exit code 3."""
