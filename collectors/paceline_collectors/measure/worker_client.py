"""The harness's end of a worker process."""

import json
import pickle
import select
import signal
import subprocess
import sys
import time
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Self

import msgspec

from ..builds import variables
from ..builds.snapshot import Snapshot
from ..errors import InputError, OperationError
from ..system.aslr import fixed_addresses
from ..system.process import Child
from ..worker.protocol import Close, Finish, Outcome, Reply, Report, Request, Settings, Start
from .provenance import Trace

_BOOT = Path(__file__).parents[1] / "worker/boot.py"
# Seconds between looks at whether a silent worker is still alive.
_POLL = 0.5
# Seconds that a worker gets to end.
_CLOSING_TIME = 5.0


class CaseError(OperationError):
    """A case raised, crashed or ran out of time."""


class SkippedError(CaseError):
    """A case cannot run here."""


class InapplicableError(SkippedError):
    """The commit has nothing for a case to measure."""


_ERRORS = {
    Outcome.BAD_INPUT: InputError,
    Outcome.UNAVAILABLE: SkippedError,
    Outcome.INAPPLICABLE: InapplicableError,
    Outcome.FAILED: CaseError,
}


def settings_of(snapshot: Snapshot, more_variables: dict[str, str]) -> Settings:
    project, workloads = snapshot.project, snapshot.working.workloads
    sources = {name: snapshot.twin(file) for name, file in project.files.items()}
    own = [*sources.values(), *map(snapshot.twin, workloads.replacing | workloads.filling)]

    def covered(file: Path) -> str:
        is_inside = file.is_relative_to(snapshot.tree)
        return str(snapshot.covered / file.relative_to(snapshot.tree)) if is_inside else ""

    return Settings(
        redirect=snapshot.redirect,
        folder=str(snapshot.folder),
        python=snapshot.python,
        variables=snapshot.variables(variables.for_measuring(project)) | more_variables,
        root=str(project.root),
        files={name: (str(file), covered(file)) for name, file in sources.items()},
        workload_code=frozenset(str(file) for file in own if file.suffix == ".py"),
        is_past=snapshot.revision.is_past,
        params=project.params,
        quick=project.quick,
        threads=project.thread_count,
        cache=str(project.cache),
        onnxruntime_web=project.onnxruntime_web,
    )


class Worker:
    """A fresh process that runs a snapshot's workloads, one request at a time."""

    def __init__(self, snapshot: Snapshot, seed: int = 0) -> None:
        """Workers with the same `seed` lay their memory out alike."""
        self._snapshot = snapshot
        self._remaining = snapshot.project.timeout
        self._idle = False
        self.trace = Trace(snapshot)
        settings = settings_of(snapshot, self.trace.variables)
        # The worker enters the snapshot itself; only the loader's paths must be there before.
        start = variables.for_measuring(snapshot.project)
        start |= {n: v for n, v in settings.variables.items() if n.endswith("LIBRARY_PATH")}
        if seed:
            start.setdefault("PYTHONHASHSEED", str(seed))
        command = [sys.executable, "-P", str(_BOOT), str(seed)]
        with fixed_addresses() if seed else nullcontext():
            self._child = Child(command, snapshot.folder, start, subprocess.PIPE)
        self._write(settings)

    def restart_clock(self) -> None:
        """Give the next case the whole time limit."""
        self._remaining = self._snapshot.project.timeout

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
        failure = "" if outcome == Outcome.OK else value
        # A file that only lists its cases is not timed, whatever it fell back on.
        complaint = (
            self.trace.complaint(failure) if failure or isinstance(request, Start | Finish) else ""
        )
        if complaint or outcome != Outcome.OK:
            kind = _ERRORS[outcome] if complaint == failure else CaseError
            raise kind(self._snapshot.scrub(complaint))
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
                limit = self._snapshot.project.timeout
                raise CaseError(f"timed out after {limit:g} s; `timeout` in the config sets this")
            readable = select.select([process.stdout], [], [], min(_POLL, self._remaining))[0]
            chunk = process.stdout.read(65536) if readable else b""
            # A forked child can hold the pipe open after the worker has died.
            if not chunk and (readable or process.poll() is not None):
                cause = self._child.wait(_CLOSING_TIME) or "exited without an answer"
                raise CaseError(self._snapshot.scrub(f"the worker {cause}"))
            line += chunk
        self._remaining = deadline - time.monotonic()
        return line

    def finish(self, *, check: bool) -> Report:
        return replace(self.ask(Finish(check)), packages=self.trace.packages())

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
        self.trace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.stop()
