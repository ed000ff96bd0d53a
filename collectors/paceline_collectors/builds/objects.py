"""Reads a repository's objects, whichever hash names them. GitPython's reader knows only SHA-1."""

import hashlib
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from ..errors import OperationError
from ..results.privacy import without_url_logins

# By the number of hex digits in an id.
FORMATS = {40: "sha1", 64: "sha256"}
_SUBMODULE_MODE = 0o160000


class Entry(NamedTuple):
    """A file or folder of a tree. A submodule's `id` is the commit that it is pinned to."""

    id: str
    mode: int

    @property
    def is_submodule(self) -> bool:
        return self.mode == _SUBMODULE_MODE

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    def holds(self, data: bytes) -> bool:
        blob = b"blob %d\0%b" % (len(data), data)
        return hashlib.new(FORMATS[len(self.id)], blob).hexdigest() == self.id


class Objects:
    """`start` starts a git command. Each `cat-file` stays, since thousands of files may be read."""

    def __init__(self, start: Callable[[tuple[str, ...]], Any]) -> None:
        self._start = start
        self._by_process: dict[int, dict[str, Any]] = {}

    @property
    def _running(self) -> dict[str, Any]:
        """A forked process must not share its parent's."""
        return self._by_process.setdefault(os.getpid(), {})

    def size(self, name: str) -> int:
        return self._ask("--batch-check", name)

    def read(self, name: str) -> bytes:
        size = self._ask("--batch", name)
        output = self._running["--batch"].stdout
        data: bytes = output.read(size)
        if output.read(1) != b"\n":
            raise self._failure("--batch", name)
        return data

    def dated(self, name: str) -> tuple[str, datetime] | None:
        """The commit that a name leads to, if any, and its date."""
        if not re.fullmatch(r"[\w./+~^-]+", name):  # git ends on some other forms
            return None
        if not (line := self._line("--batch", f"{name}^{{commit}}"))[-1].isdigit():
            return None
        data = self._running["--batch"].stdout.read(int(line[2]) + 1)
        seconds, zone = re.findall(rb"(?m)^committer .* (-?\d+) ([-+]\d{4})$", data)[0]
        offset = datetime.strptime(zone.decode(), "%z").tzinfo
        return line[0].decode(), datetime.fromtimestamp(int(seconds), offset)

    def fields(self, commit: str, name: str) -> list[str]:
        """The values of a commit's header lines of that name, such as `parent`."""
        header = self.read(commit).partition(b"\n\n")[0].decode(errors="replace")
        return re.findall(rf"^{name} (\w+)$", header, re.MULTILINE)

    def children(self, tree: str) -> dict[str, Entry]:
        rows = re.findall(rb"(?s)(\d+) ([^\0]+)\0(.{%d})" % (len(tree) // 2), self.read(tree))
        return {os.fsdecode(name): Entry(raw.hex(), int(mode, 8)) for mode, name, raw in rows}

    def files(self, tree: str, prefix: str) -> Iterator[tuple[str, Entry]]:
        for name, entry in self.children(tree).items():
            if entry.is_folder:
                yield from self.files(entry.id, f"{prefix}{name}/")
            else:
                yield prefix + name, entry

    def _ask(self, option: str, name: str) -> int:
        """Gives the object's size."""
        line = self._line(option, name)
        if not line[-1].isdigit():  # "NAME missing"
            raise self._failure(option, name)
        return int(line[-1])

    def _line(self, option: str, name: str) -> list[bytes]:
        if option not in self._running:
            self._running[option] = self._start(("cat-file", option))
        process = self._running[option]
        with suppress(BrokenPipeError):
            os.write(process.stdin.fileno(), f"{name}\n".encode())
            if words := process.stdout.readline().split():
                return list(words)
        raise self._failure(option, name)

    def _failure(self, option: str, name: str) -> OperationError:
        process = self._running.pop(option)
        cause = process.communicate()[1].decode(errors="replace").strip() or "it is missing"
        return OperationError(f"git cannot read the object {name}: {without_url_logins(cause)}")
