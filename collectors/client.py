"""The harness's end of a worker process."""

import json
import os
import select
import signal
import subprocess
import time
from contextlib import nullcontext, suppress
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from .errors import InputError, OperationError
from .layout import fixed_addresses
from .process import Child
from .slots import Build

_BOOT = Path(__file__).parent / "worker/boot.py"
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "RAYON_NUM_THREADS",
)
# glibc moves these limits as a process runs. Whether a step's buffers are then handed back and
# faulted in again on every call depends on unrelated allocations, and can triple its time.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**30)}
_POLL = 0.5
_CLOSING_TIME = 5.0


class CaseError(OperationError):
    """A case raised, crashed or ran out of time."""


class SkippedError(CaseError):
    """A case cannot run here."""


def steady_variables(threads: int) -> dict[str, str]:
    """Settings that keep a step's time the same from process to process."""
    allocator = {name: os.environ.get(name, value) for name, value in _ALLOCATOR.items()}
    return dict.fromkeys(_THREAD_VARIABLES, str(threads)) | allocator


class Worker:
    """A fresh process that runs a build's workloads, one request at a time."""

    def __init__(self, build: Build, seed: int = 0) -> None:
        """Workers with the same `seed` lay their memory out alike."""
        project = build.project
        self._build = build
        self._remaining = project.timeout
        self._idle = False
        settings = {
            "repository": str(project.repository),
            "root": str(project.root),
            "tree": str(build.tree),
            "folder": str(build.folder),
            "built": bool(build.environment),
            "sources": project.sources,
            "params": project.params,
            "quick": project.quick,
            "threads": project.thread_count,
            "cache": str(project.cache),
            "onnxruntime_web": project.onnxruntime_web,
        }
        variables = build.variables() | steady_variables(project.thread_count)
        if seed:
            variables.setdefault("PYTHONHASHSEED", str(seed))
        command = [build.python, "-P", str(_BOOT), str(seed), json.dumps(settings)]
        with fixed_addresses() if seed else nullcontext():
            self._child = Child(command, build.folder, variables, subprocess.PIPE)

    def restart_clock(self) -> None:
        """Give the next case the whole time limit."""
        self._remaining = self._build.project.timeout

    def ask(self, command: str, **arguments: Any) -> Any:
        self.send(command, **arguments)
        return self.receive()

    def send(self, command: str, **arguments: Any) -> None:
        assert self._child.process.stdin
        self._idle = False
        with suppress(BrokenPipeError):  # receive() says how it died
            self._child.process.stdin.write(json.dumps([command, arguments]).encode() + b"\n")

    def receive(self) -> Any:
        outcome, value = json.loads(self._read_line())
        self._idle = True
        if outcome == "ok":
            return value
        error = {"input": InputError, "skipped": SkippedError}.get(outcome, CaseError)
        raise error(self._build.scrub(value))

    def _read_line(self) -> bytes:
        process = self._child.process
        assert process.stdout
        deadline = time.monotonic() + self._remaining
        line = b""
        while not line.endswith(b"\n"):
            self._remaining = deadline - time.monotonic()
            if self._remaining <= 0:
                limit = self._build.project.timeout
                raise CaseError(f"timed out after {limit:g} s; `timeout` in the config sets this")
            readable = select.select([process.stdout], [], [], min(_POLL, self._remaining))[0]
            chunk = process.stdout.read(65536) if readable else b""
            # A forked child can hold the pipe open after the worker has died.
            if not chunk and (readable or process.poll() is not None):
                cause = self._child.wait(5) or "exited without an answer"
                raise CaseError(self._build.scrub(f"the worker {cause}"))
            line += chunk
        self._remaining = deadline - time.monotonic()
        return line

    def take_turn(self, command: str, **arguments: Any) -> Any:
        """Ask a paused worker, and pause it again."""
        self.resume()
        answer = self.ask(command, **arguments)
        self.pause()
        return answer

    def pause(self) -> None:
        """Freeze every thread, so that spinning pools cannot compete with another worker."""
        self._child.signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._child.signal(signal.SIGCONT)

    def stop(self) -> None:
        if self._idle:  # a browser should get to delete its profile
            self.resume()
            self._remaining = _CLOSING_TIME
            with suppress(CaseError):
                self.ask("close")
        self._idle = False
        self._child.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.stop()
