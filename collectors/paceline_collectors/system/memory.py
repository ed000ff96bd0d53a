"""How much memory is left."""

import re
from contextlib import suppress
from pathlib import Path

import psutil

_GROUP = Path("/sys/fs/cgroup")


def free_memory() -> float:
    """Bytes, within the container's limit if there is one."""
    free: int = psutil.virtual_memory().available
    with suppress(OSError, ValueError):
        used = re.search(r"^anon (\d+)", (_GROUP / "memory.stat").read_text(), re.MULTILINE)
        free = min(free, int((_GROUP / "memory.max").read_text()) - int(used[1] if used else 0))
    return free
