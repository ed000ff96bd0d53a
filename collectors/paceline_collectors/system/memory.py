"""How much memory is left."""

import math
import re
from contextlib import suppress
from pathlib import Path

_MEMINFO, _GROUP = Path("/proc/meminfo"), Path("/sys/fs/cgroup")


def free_memory() -> float:
    """Bytes, within the container's limit if there is one."""
    free = math.inf
    with suppress(OSError):
        if found := re.search(r"MemAvailable:\s*(\d+)", _MEMINFO.read_text()):
            free = int(found[1]) * 1024
    with suppress(OSError, ValueError):
        used = re.search(r"^anon (\d+)", (_GROUP / "memory.stat").read_text(), re.MULTILINE)
        free = min(free, int((_GROUP / "memory.max").read_text()) - int(used[1] if used else 0))
    return free
