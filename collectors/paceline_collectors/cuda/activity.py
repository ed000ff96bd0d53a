"""What has run on a card, and what that adds up to."""

import ctypes
import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

# These take as long as the host's memory does, so they are no part of the device time.
_HOST_COPY = re.compile(r"Memcpy (Hto|.toH|M2D|D2M)")
# A kernel returns nothing, but cuBLAS's templates say so in a longer way.
_RETURN_TYPE = re.compile(r"^(void|std::enable_if<.*?>::type) ")


class Activity(NamedTuple):
    """A kernel, a copy or a fill. Times are nanoseconds."""

    name: str
    start: int
    end: int
    # On the host, since 1970.
    launched: int = 0

    @property
    def is_on_device(self) -> bool:
        return not _HOST_COPY.match(self.name)


def busy_seconds(activities: Iterable[Activity]) -> float:
    """In which any of them ran."""
    total = reached = 0
    for start, end in sorted((each.start, each.end) for each in activities):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total / 1e9


@cache
def plain_name(symbol: bytes) -> str:
    return short_name(_demangled(symbol) if symbol.startswith(b"_Z") else symbol.decode())


def _demangled(symbol: bytes) -> str:
    demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    demangle.restype = ctypes.c_char_p
    return str((demangle(symbol, None, None, ctypes.byref(ctypes.c_int())) or symbol).decode())


@cache
def short_name(signature: str) -> str:
    """`scale` for `void scale<float>(float*, int)`."""
    plain = _RETURN_TYPE.sub("", signature).replace("(anonymous namespace)::", "")
    # Numba numbers its kernels in a tag in square brackets.
    return re.split(r"[<(\[]", plain)[0].strip() or signature
