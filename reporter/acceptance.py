"""A record that a regression is intended."""

from datetime import datetime
from typing import Annotated

import msgspec
from paceline.collectors.patterns import matches

# More data may show a change as this much larger.
_GROWTH, _SLACK = 1.25, 0.01
BROKEN = "broken"


class Acceptance(msgspec.Struct, forbid_unknown_fields=True):
    """One file of `.paceline/accepted`."""

    reason: str
    # By name or pattern: the change in percent, or "broken" for a case that fails.
    series: dict[str, float | str] = {}
    # Where it happened. If that is not on this branch, the commit that brought the file counts.
    commit: str = ""
    # In place of the two above: everything before this commit, whose date this is.
    before: str = ""
    date: Annotated[datetime, msgspec.Meta(tz=True)] | None = None

    def covers(self, name: str, share: float | None) -> bool:
        """`share` is None for a change with no size."""
        sizes = [size for key, size in self.series.items() if key == name or matches(key, name)]
        if share is None:
            return BROKEN in sizes
        allowed = [abs(size) / 100 * _GROWTH + _SLACK for size in sizes if isinstance(size, float)]
        return abs(share) <= max(allowed, default=0)
