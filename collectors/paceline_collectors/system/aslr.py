"""Gives the two processes of a pair the same random memory layout.

Addresses and hash seeds alone make one process a few percent faster than its twin. Within a pair
that luck is shared, so it cancels; from pair to pair it changes, so it cannot pass for a result.
"""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Arguments of personality(2).
_QUERY, _NO_RANDOM_ADDRESSES = 0xFFFFFFFF, 0x40000


@contextmanager
def fixed_addresses() -> Iterator[None]:
    """For processes started within. Where the system refuses, pairs are only noisier."""
    if sys.platform != "linux":
        yield
        return
    personality = ctypes.CDLL(None).personality
    before = personality(_QUERY)
    personality(before | _NO_RANDOM_ADDRESSES)
    try:
        yield
    finally:
        personality(before)
