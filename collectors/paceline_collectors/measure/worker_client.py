"""The harness's end of a worker process."""

import json
import os
import pickle
import select
import signal
import subprocess
import time
from contextlib import nullcontext, suppress
from pathlib import Path
from types import TracebackType
from typing import Self

import msgspec

from ..builds.slots import Build
from ..errors import InputError, OperationError
from ..system.aslr import fixed_addresses
from ..system.process import Child
from ..worker.protocol import Close, Outcome, Reply, Request, Settings

_BOOT = Path(__file__).parents[1] / "worker/boot.py"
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
# Seconds between looks at whether a silent worker is still alive.
_POLL = 0.5
# Seconds that a worker gets to end.
_CLOSING_TIME = 5.0


class CaseError(OperationError):
    """A case raised, crashed or ran out of time."""


class SkippedError(CaseError):
    """A case cannot run here."""


_ERRORS = {Outcome.BAD_INPUT: InputError, Outcome.SKIPPED: SkippedError, Outcome.FAILED: CaseError}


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
        settings = Settings(
            repository=str(project.repository),
            root=str(project.root),
            tree=str(build.tree),
            folder=str(build.folder),
            built=bool(build.environment),
            sources=project.sources,
            params=project.params,
            quick=project.quick,
            threads=project.thread_count,
            cache=str(project.cache),
            onnxruntime_web=project.onnxruntime_web,
        )
        variables = build.variables() | steady_variables(project.thread_count)
        if seed:
            variables.setdefault("PYTHONHASHSEED", str(seed))
        command = [build.python, "-P", str(_BOOT), str(seed)]
        with fixed_addresses() if seed else nullcontext():
            self._child = Child(command, build.folder, variables, subprocess.PIPE)
        self._write(settings)

    def restart_clock(self) -> None:
        """Give the next case the whole time limit."""
        self._remaining = self._build.project.timeout

    def ask(self, request: Request[Reply]) -> Reply:
        self.send(request)
        return self.receive(request)

    def send(self, request: Request[Reply]) -> None:
        self._idle = False
        self._write(request)

    def _write(self, message: object) -> None:
        assert self._child.process.stdin
        data = memoryview(pickle.dumps(message))
        with suppress(BrokenPipeError):  # receive() says how it died
            while data:
                data = data[self._child.process.stdin.write(data) :]

    def receive(self, request: Request[Reply]) -> Reply:
        outcome, value = json.loads(self._read_line())
        self._idle = True
        if outcome != Outcome.OK:
            raise _ERRORS[outcome](self._build.scrub(value))
        try:
            reply: Reply = msgspec.convert(value, request.answer.__annotations__["return"])
        except msgspec.ValidationError as error:
            raise CaseError(f"the workload gave a value of the wrong type: {error}") from None
        return reply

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
                cause = self._child.wait(_CLOSING_TIME) or "exited without an answer"
                raise CaseError(self._build.scrub(f"the worker {cause}"))
            line += chunk
        self._remaining = deadline - time.monotonic()
        return line

    def take_turn(self, request: Request[Reply]) -> Reply:
        """Ask a paused worker, and pause it again."""
        self.resume()
        answer = self.ask(request)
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
                self.ask(Close())
        self._idle = False
        self._child.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.stop()
