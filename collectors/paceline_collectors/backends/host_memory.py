"""The most memory that this process has held since some moment."""

import ctypes
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

# From macOS's sys/resource.h: `rusage_info_v4` in 64-bit words, and its
# `ri_interval_max_phys_footprint`.
_FLAVOUR, _WORDS, _INTERVAL_PEAK = 4, 37, 35


def reset_peak() -> None:
    system = ctypes.CDLL(None)
    if sys.platform == "darwin":
        system.proc_reset_footprint_interval(os.getpid())
        return
    with suppress(AttributeError):  # only glibc has it
        system.malloc_trim(0)
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def peak() -> int:
    """Bytes, or 0 where they cannot be known."""
    if sys.platform == "darwin":
        usage = (ctypes.c_uint64 * _WORDS)()
        failed = ctypes.CDLL(None).proc_pid_rusage(os.getpid(), _FLAVOUR, usage)
        return 0 if failed else int(usage[_INTERVAL_PEAK])
    found = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(found[1]) * 1024 if found else 0
