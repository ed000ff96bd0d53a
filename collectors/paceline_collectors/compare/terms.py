"""What a whole comparison is judged by."""

from dataclasses import dataclass

from ..thresholds import Thresholds


@dataclass(frozen=True)
class Terms:
    thresholds: Thresholds
    # The series that matter, if not all do.
    only: set[str] | None
    # The settings that the sides name: parameters, `device`, `runtime`, `threads` and `env:NAME`.
    settings: frozenset[str] = frozenset()
    # Whether nothing else differs.
    has_only_settings: bool = False
    # Of the command: its comparisons with the same base, which share its chance of a false alarm.
    heads: int = 1
