"""Measures a range of commits on a Dask cluster. Dask places the tasks and replaces lost ones."""

import importlib.metadata
import logging
import secrets
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import distributed
import msgspec

from ..errors import InputError, OperationError
from ..measure import ledger, per_commit
from ..measure.jobs import Job
from ..measure.ledger import Ledger
from ..project import Project, Revision
from ..results import store
from ..results.branch import Published
from ..results.format import Machine, Run, series_name
from . import shipping, tasks

# A scheduler that is up answers at once; and how often to look for new and lost workers.
_CONNECT_SECONDS, _POLL_SECONDS = 5, 0.5
# How long to go without a fitting worker: a batch queue may be slow to start one.
_PATIENCE = 1800

Say = Callable[[str], None]


@dataclass
class _Pool:
    """The workers of one kind of hardware, and the commits that wait for them, oldest first."""

    workers: set[str] = field(default_factory=set)
    jobs: list[Job] = field(default_factory=list)
    waiting: deque[tuple[Revision, list[Job]]] = field(default_factory=deque)
    # By future: its task, and the workers that may run it.
    running: dict[Any, tuple[tuple[Revision, list[Job]], set[str]]] = field(default_factory=dict)


def measure(
    project: Project, published: Published, revisions: list[Revision], address: str, say: Say
) -> Iterator[Run]:
    """Saves each run as it arrives, and yields it."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        # With no `security`, Dask applies the TLS settings of its own config.
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (ValueError, TypeError, RuntimeError, AssertionError) as error:
        raise InputError(f"cannot use the cluster address {address!r}: {error}") from None
    except OSError:
        raise OperationError(f"no Dask scheduler answers at {address}") from None
    with client:
        try:  # it unpickles every task
            client.run_on_scheduler(importlib.metadata.version, "paceline")
        except ImportError:
            raise OperationError(
                'the scheduler needs Paceline too: pip install "paceline[cluster]" where it runs'
            ) from None
        name = f"paceline-{secrets.token_hex(4)}"
        done = ledger.read(project, published)
        line = per_commit.line_around(project, revisions[-1].commit)
        commits = [revision.commit for revision in revisions]
        anchors = {commit for one in done.values() for commit in one.newest(line)}
        shipment = shipping.pack(project, commits + sorted(anchors - set(commits)))
        try:
            client.register_plugin(tasks.Delivery(shipment), name=name)
            yield from _Backfill(client, name, project, revisions, say).run(done, line)
        except (distributed.KilledWorker, CancelledError, ImportError, OSError) as error:
            hint = (
                "; workers need this version of Paceline" if isinstance(error, ImportError) else ""
            )
            raise OperationError(
                f"the cluster failed: {type(error).__name__}: {error}{hint}"
            ) from None
        finally:
            with suppress(Exception):  # the scheduler may be gone
                client.unregister_worker_plugin(name)


class _Backfill:
    def __init__(
        self, client: Any, delivery: str, project: Project, revisions: list[Revision], say: Say
    ) -> None:
        self._client, self._delivery, self._project = client, delivery, project
        self._revisions, self._say = revisions, say
        self._pools: dict[Machine, _Pool] = defaultdict(_Pool)
        self._surveys: dict[str, Any] = {}
        self._surveyed: set[str] = set()
        self._last_sign = time.monotonic()

    def run(self, done: dict[Machine, Ledger], line: list[str]) -> Iterator[Run]:
        while self._surveys or not self._pools:
            self._refresh()
            self._wait([])
        self._assign(done, line)
        pools = list(self._pools.values())
        while any(pool.waiting or pool.running for pool in pools):
            for pool in pools:
                self._top_up(pool)
            self._wait([future for pool in pools for future in pool.running])
            for pool in pools:
                for future in [future for future in pool.running if future.done()]:
                    del pool.running[future]
                    run = future.result()
                    store.save(self._project.results, run)
                    yield run
            self._refresh()

    def _refresh(self) -> None:
        """Forget lost workers, and ask new ones what they are."""
        alive = set(self._client.nthreads())
        for worker in alive - self._surveyed - self._surveys.keys():
            newest = self._revisions[-per_commit.PLANNING_TRIES :]
            self._surveys[worker] = self._client.submit(
                tasks.survey, self._delivery, newest, workers=[worker], pure=False
            )
        for worker, future in list(self._surveys.items()):
            if worker in alive and future.done():
                machine, jobs = future.result()
                pool = self._pools[machine]
                pool.workers.add(worker)
                pool.jobs = pool.jobs or jobs
                self._surveyed.add(worker)
            if worker not in alive or worker in self._surveyed:
                del self._surveys[worker]
        self._surveyed &= alive
        for pool in self._pools.values():
            pool.workers &= alive

    def _wait(self, futures: list[Any]) -> None:
        futures = futures + list(self._surveys.values())
        if futures:
            self._last_sign = time.monotonic()
            with suppress(TimeoutError):
                distributed.wait(futures, _POLL_SECONDS, return_when="FIRST_COMPLETED")
        elif self._pools and not any(pool.waiting for pool in self._pools.values()):
            return
        elif time.monotonic() - self._last_sign > _PATIENCE:
            raise OperationError(f"no fitting worker has joined in {_PATIENCE // 60} minutes")
        else:
            if time.monotonic() - self._last_sign < _POLL_SECONDS:
                self._say("Waiting for workers")
            time.sleep(_POLL_SECONDS)

    def _assign(self, done: dict[Machine, Ledger], line: list[str]) -> None:
        """Each case goes to one kind of hardware, so that its series stays whole: among those
        that have its device, the one that has measured it before, else the most numerous."""
        offers = defaultdict(list)
        for machine, pool in self._pools.items():
            for job in pool.jobs:
                rank = (
                    job.case.status == "ok",
                    done[machine].has_measured(job),
                    len(pool.workers),
                )
                anywhere = series_name(job.case, msgspec.structs.replace(job.setup, threads=0))
                offers[anywhere].append((rank, machine.hardware(), machine, job))
        chosen = [max(offered, key=lambda offer: offer[:2])[2:] for offered in offers.values()]
        for machine, pool in self._pools.items():
            jobs = [job for owner, job in chosen if owner == machine]
            planned = {r.commit: done[machine].missing(r.commit, jobs) for r in self._revisions}
            bridges = done[machine].bridges(line, planned)
            pool.waiting.extend((Revision(c, is_past=True), again) for c, again in bridges.items())
            pool.waiting.extend(
                (r, planned[r.commit]) for r in self._revisions if planned[r.commit]
            )

    def _top_up(self, pool: _Pool) -> None:
        """One task per worker, in order: neighbouring commits then land on different machines."""
        for future, (task, allowed) in list(pool.running.items()):
            if (
                not allowed & pool.workers and not future.done()
            ):  # Dask would wait for them for ever
                future.cancel()
                del pool.running[future]
                pool.waiting.appendleft(task)
        while pool.waiting and len(pool.running) < len(pool.workers):
            task = pool.waiting.popleft()
            future = self._client.submit(
                tasks.measure, self._delivery, *task, workers=list(pool.workers), pure=False
            )
            pool.running[future] = task, set(pool.workers)
