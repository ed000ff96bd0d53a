"""Writing files whole, and locking them."""

import fcntl
import os
import secrets
from pathlib import Path
from typing import IO, Any


def write_whole(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Replace `path` with `data` or leave it as it was. `durable` also survives a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def try_lock(path: Path, *, wait: bool = False) -> IO[Any] | None:
    """Lock `path` until the returned file is closed or this process dies. None if it is held."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("a+b")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        file.close()
        return None
    return file
