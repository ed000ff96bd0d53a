"""A process that has imported the heavy libraries, and forks workers. It holds none of a
commit's code and has touched no device. Only Linux has parents."""

import gc
import importlib
import mmap
import os
import random
import re
import socket
import sys
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from . import wire
from .imports import Imports

_DEVICES = ("/dev/nvidia", "/dev/dri", "/dev/kfd", "/dev/dxg")
# The thread in which jemalloc frees pages. After a fork, the allocator does that as it goes.
# PyArrow starts one, and pandas and scikit-learn load PyArrow wherever it is installed.
_DISPENSABLE = b"jemalloc_bg_thd"
# The sizes of Python's small objects, and a little more than the allocator's pools hold of each.
_SMALL_SIZES, _POOL_BYTES = range(8, 480, 16), 20_000
# Bytes and pages: enough to move what follows to any place in a cache.
_MOST_HEAP, _MOST_PAGES = 2**17, 512


@dataclass(frozen=True)
class Preload:
    """The first message to a parent. `installed` is a build's own folder of packages, if any."""

    imports: Imports
    installed: str


@dataclass(frozen=True)
class Loaded:
    modules: list[str]
    # The files of the outermost ones.
    files: list[str]
    # On the CPU: a cold disk or a busy neighbour would be no part of a workload's set-up.
    seconds: float
    can_fork: bool


@dataclass(frozen=True)
class Fork:
    """Comes with the child's socket and log. Children of one `seed` lay their memory out alike."""

    seed: int


@dataclass(frozen=True)
class Reap:
    pid: int


@dataclass
class Inheritance:
    """What a worker knows of its parents."""

    # The modules that were there before any library.
    modules: list[str] = field(default_factory=lambda: list(sys.modules))
    # Bytes of library files that a fresh process would have resident, and a forked one has not.
    unmapped: int = 0
    is_forked: bool = False
    padding: list[object] = field(default_factory=list)


def serve(link: socket.socket, preload: Preload, inheritance: Inheritance) -> int | None:
    """Returns in each child, with its socket; and here with None once the harness has gone."""
    wire.send_reply(link, "ok", _load(preload))
    while True:
        request, files = wire.receive_request(link)
        if isinstance(request, Reap):
            pid, status = os.waitpid(request.pid, os.WNOHANG)
            wire.send_reply(link, "ok", os.waitstatus_to_exitcode(status) if pid else None)
        elif isinstance(request, Fork):
            mapped, (ready, tell) = _resident_files(), os.pipe()
            if not (pid := os.fork()):
                _become_child(files, request.seed, inheritance)
                inheritance.unmapped += mapped - _resident_files()
                for descriptor in (ready, tell, files[1]):
                    os.close(descriptor)
                return files[0]
            for descriptor in (*files, tell):
                os.close(descriptor)
            os.read(ready, 1)  # until then it has no process group to be signalled by
            os.close(ready)
            wire.send_reply(link, "ok", pid)
        else:
            return None


def _load(preload: Preload) -> Loaded:
    start, before = time.thread_time(), {*map(id, sys.modules.values())}
    if preload.installed:
        sys.path.insert(0, preload.installed)
    gc.disable()
    for name in preload.imports.libraries:
        importlib.import_module(name)
    with warnings.catch_warnings(action="ignore"):
        for name in [name for name in preload.imports.modules if name not in sys.modules]:
            with suppress(Exception):  # some are made at run time, under no importable name
                importlib.import_module(name)
    gc.freeze()
    gc.enable()
    seconds = time.thread_time() - start
    # Not by name: multiprocessing gives the main module a second one.
    new = [name for name, module in list(sys.modules.items()) if id(module) not in before]
    files = [getattr(sys.modules[name], "__file__", None) for name in new if "." not in name]
    return Loaded(list(sys.modules), [f for f in files if isinstance(f, str)], seconds, _can_fork())


def _can_fork() -> bool:
    """A child would have neither the threads nor a usable device."""
    if not _is_alone():
        with warnings.catch_warnings(action="ignore"):
            if not (pid := os.fork()):  # OpenBLAS ends its threads for a fork, and starts anew
                os._exit(0)
        os.waitpid(pid, 0)
    opened = [os.path.realpath(path) for path in Path("/proc/self/fd").iterdir()]
    return _is_alone() and not any(path.startswith(_DEVICES) for path in opened)


def _is_alone() -> bool:
    names = []
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # it has ended
            names.append((thread / "comm").read_bytes().strip())
    return sum(name != _DISPENSABLE for name in names) == 1


def _become_child(files: list[int], seed: int, inheritance: Inheritance) -> None:
    os.setsid()
    inheritance.is_forked = True
    for output in (1, 2):
        os.dup2(files[1], output)
    # Unseeded numbers must differ from process to process, or a noisy score would seem exact.
    if generator := sys.modules.get("numpy.random"):
        generator.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
    # Where objects happen to lie is worth a percent or two, so each pair gets other places.
    chance = random.Random(seed)
    inheritance.padding += [
        [
            bytes(size)
            for size in _SMALL_SIZES
            for _ in range(chance.randrange(_POOL_BYTES // (size + 32)))
        ],
        bytearray(chance.randrange(_MOST_HEAP)),
        mmap.mmap(-1, mmap.PAGESIZE * chance.randrange(1, _MOST_PAGES), prot=0),
    ]


def _resident_files() -> int:
    found = re.search(r"RssFile:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(found[1]) * 1024 if found else 0
