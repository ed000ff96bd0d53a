"""The harness's end of a worker."""

import hashlib
import math
import os
import secrets
import signal
import time
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Self

import msgspec

from ..builds import variables
from ..builds.snapshot import Snapshot
from ..errors import InputError
from ..results.privacy import LEFT_OUT, UNAVAILABLE
from ..worker.protocol import (
    Close,
    Finish,
    Import,
    Outcome,
    Reply,
    Report,
    Request,
    Settings,
    Start,
    Started,
)
from ..worker.startup.imports import Imports
from . import parents, preloading
from .channel import (
    CaseError,
    Channel,
    InapplicableError,
    OutOfTimeError,
    SkippedError,
    UnusedError,
)
from .provenance import Trace

# Seconds: enough to stop a server, and for a step with nothing to stop to notice an interrupt.
_TEAR_DOWN_TIME, _INTERRUPT_TIME = 20.0, 1.0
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
    revision = snapshot.revision
    if suites := [path for path in sources.values() if path.is_dir()]:
        more_variables = (
            variables.of_asv(suites[0], snapshot.tree, revision.commit) | more_variables
        )
        own += [file for suite in suites for file in suite.rglob("*.py")]

    def covered(file: Path) -> str:
        # The workloads are newer than any release.
        is_inside = file.is_relative_to(snapshot.tree) and not revision.release
        return str(snapshot.covered / file.relative_to(snapshot.tree)) if is_inside else ""

    return Settings(
        redirect=snapshot.redirect,
        fence=snapshot.fence,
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
        onnxruntime_web=revision.name if revision.is_from_npm else project.onnxruntime_web,
        harness=os.getpid(),
        scratch=str(snapshot.scratch),
        model=revision.model,
        older_model=project.older_model,
        inputs=project.inputs,
    )


def new_seed() -> int:
    return 1 + secrets.randbelow(2**31)


def _caches_of(snapshot: Snapshot, workload: Hashable, number: int) -> Path:
    return snapshot.scratch / hashlib.sha256(repr((workload, number)).encode()).hexdigest()[:12]


class Worker:
    """A new process that runs a snapshot's workloads, one request at a time."""

    def __init__(
        self,
        snapshot: Snapshot,
        imports: Imports | None = None,
        seed: int = 0,
        workload: Hashable = None,
        caches: int = 0,
    ) -> None:
        """It is forked from a parent that has `imports`; with None it is fresh. Workers with the
        same `seed` lay their memory out alike. Those of a `workload` with the same number for
        `caches` share what compilers keep on disk."""
        project, seed = snapshot.project, seed or new_seed()
        self._snapshot, self._is_new, self.is_fresh = snapshot, True, imports is None
        self._remaining, self._idle = project.timeout, False
        # On the monotonic clock.
        self.deadline = math.inf
        self._has_tear_down, self._may_have_children = False, True
        self._caches, self.trace = _caches_of(snapshot, workload, caches), Trace(snapshot)
        self._unanswered: Import | None = None
        own = self.trace.variables | variables.compiler_caches(project, self._caches)
        settings = settings_of(snapshot, own)
        # The worker enters the snapshot itself; only the loader's paths must be there before.
        start = variables.for_measuring(project)
        start |= {n: v for n, v in settings.variables.items() if n.endswith("LIBRARY_PATH")}
        self._origin = parents.origin(snapshot, start, imports, seed, workload)
        self._channel = Channel(self._origin.launch)
        self._channel.send(settings)

    @property
    def process_id(self) -> int:
        return self._channel.child.process.pid

    @property
    def has_cached(self) -> bool:
        """Whether a compiler has left anything on disk for the next worker."""
        return any(path.is_file() for path in self._caches.rglob("*"))

    def import_meanwhile(self, libraries: tuple[str, ...]) -> None:
        """The next request waits for that."""
        self._unanswered = Import(libraries)
        self._channel.send(self._unanswered)

    def share_caches_with(self, workload: Hashable, caches: int) -> None:
        """For one that was started before its workload was known."""
        self._caches.mkdir(exist_ok=True)
        _caches_of(self._snapshot, workload, caches).symlink_to(self._caches)

    def start(
        self, request: Start, patience: float = math.inf, guessed: Iterable[str] = ()
    ) -> Started:
        """Gives the case the whole time limit. It must import the `guessed` libraries itself."""
        self._remaining, self._may_have_children = self._snapshot.project.timeout, True
        started = self.ask(replace(request, preloading=self._origin.seconds), patience)
        self._has_tear_down = started.has_tear_down
        if {*guessed} - {*started.imports.libraries}:
            raise CaseError("it was given a library that it does not import")
        if self.is_fresh and self._is_new:
            preloading.learn(request.address, self._snapshot, started.imports)
        self._is_new = False
        if started.has_children:
            self.find_children()
        return started

    def find_children(self) -> None:
        """So that they are frozen with it."""
        self._channel.child.find_descendants()

    def finish(self, request: Finish) -> Report:
        report, release = self.ask(request), self._snapshot.revision.release
        self._may_have_children = report.has_children
        # "Unchanged" would be a claim about code that never ran.
        if release and not (
            release.package in report.environment
            if release.is_from_npm
            else self.trace.has_used(release.package)
        ):
            raise UnusedError(f"{LEFT_OUT}it does not use {release.package}")
        return replace(report, packages=self.trace.packages())

    def ask(self, request: Request[Reply], patience: float = math.inf) -> Reply:
        """`patience` is seconds, if it may take less than what is left of the time limit."""
        earlier, self._unanswered = self._unanswered, None
        if earlier:
            self._reply_to(earlier, patience)
        self._idle = False
        self._channel.send(request)
        return self._reply_to(request, patience)

    def _reply_to(self, request: Request[Reply], patience: float) -> Reply:
        began = time.monotonic()
        try:
            outcome, value = self._channel.receive(
                min(patience, self._remaining, self.deadline - began)
            )
        except TimeoutError:
            if time.monotonic() >= self.deadline:
                raise OutOfTimeError from None
            limit = self._snapshot.project.timeout
            raise CaseError(
                f"timed out after {limit:g} s; `timeout` in the config sets this"
            ) from None
        except CaseError as error:
            raise CaseError(self._snapshot.scrub(str(error))) from None
        self._idle, self._remaining = True, self._remaining - (time.monotonic() - began)
        failure = "" if outcome == Outcome.OK else value or "no reason was given"
        # A file that only lists its cases is not timed, whatever it fell back on.
        is_judged = failure or isinstance(request, Start | Finish)
        log = failure and self._channel.child.last_output()
        if complaint := self.trace.complaint(failure, log) if is_judged else "":
            kind = _ERRORS[Outcome(outcome)] if complaint == failure else CaseError
            raise kind(
                (UNAVAILABLE if kind is SkippedError else "") + self._snapshot.scrub(complaint)
            )
        try:
            reply: Reply = msgspec.convert(value, request.answer.__annotations__["return"])
        except msgspec.ValidationError as error:
            raise CaseError(f"the workload gave a value of the wrong type: {error}") from None
        return reply

    def pause(self) -> None:
        """Freeze every thread, so that spinning pools cannot compete with another worker."""
        self._channel.child.signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._channel.child.signal(signal.SIGCONT)

    def stop(self) -> None:
        """A tear-down gets to run, and a browser to delete its profile."""
        try:
            self.resume()
            if self._may_have_children:
                self.find_children()
            if self._idle:
                self._remaining, self.deadline = _TEAR_DOWN_TIME, math.inf
                with suppress(CaseError):
                    self.ask(Close())
            else:
                self._channel.child.interrupt(
                    _TEAR_DOWN_TIME if self._has_tear_down else _INTERRUPT_TIME
                )
        finally:
            self._idle = False
            self._channel.close()
            self.trace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.stop()
