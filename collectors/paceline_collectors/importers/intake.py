"""Turns other tools' files into stored runs: all of them, or none."""

import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from itertools import chain
from operator import attrgetter
from pathlib import Path

import msgspec
import numpy as np

from ..builds.git import Git
from ..errors import InputError
from ..results import store
from ..results.format import FORMAT, Case, Machine, Run, Setup
from ..results.privacy import without_secrets
from ..system.files import lock
from ..system.machine import this_machine
from . import formats, llama_bench_tables, optimum_benchmark
from .common import FormatError, Found, Hints

_SUFFIXES = (".json", ".jsonl", ".js", ".csv", ".tsv", ".json.gz")
# These are read if they hold llama-bench's table.
_TEXTS = (".md", ".log", ".txt")
_ASV_DESCRIPTIONS = ("machine.json", "benchmarks.json")
# Finer than any clock that these tools read.
_DIGITS = 9


@dataclass
class Summary:
    formats: set[str] = field(default_factory=set)
    runs: Counter[str] = field(default_factory=Counter)
    cases: Counter[str] = field(default_factory=Counter)
    commits: set[str] = field(default_factory=set)


def files_in(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    described = [*path.glob("*/machine.json"), *path.glob("*/*/machine.json")]
    described += [*path.glob(".asv/results/*/machine.json"), *path.glob("machine.json")]
    if described:  # asv's
        found = [
            f for d in described for f in d.parent.glob("*.json") if f.name not in _ASV_DESCRIPTIONS
        ]
    else:
        found = [f for f in path.rglob("*") if f.is_file() and _is_result(f)]
    found = sorted(file for file in found if not store.is_ours(file.name))
    if not found:
        raise InputError(f"{path}: holds no result files of other tools")
    return found


def _is_result(file: Path) -> bool:
    """optimum-benchmark and vLLM leave the same figures in several files."""
    name = file.name.lower()
    if name.endswith(_TEXTS) and file.stat().st_size <= formats.MAX_BYTES:
        return llama_bench_tables.is_markdown(file.read_text(errors="replace"))
    is_part = name.startswith("benchmark_report.") and file.with_name("benchmark.json").exists()
    is_aside = is_part or name in optimum_benchmark.CONFIG_FILES or name.endswith(".pytorch.json")
    return name.endswith(_SUFFIXES) and not is_aside


def _titles(files: list[Path]) -> dict[Path, str]:
    """What tells several files apart, for those that do not say what they measured."""
    if len({*files}) == 1:
        return {}
    shared = os.path.commonpath([file.absolute().parent for file in files])
    return {file: str(file.absolute().relative_to(shared).with_suffix("")) for file in files}


def merged(cases: list[Case]) -> list[Case]:
    """One case per series: a repeat becomes another process, and outweighs a failure."""
    kept: dict[tuple[object, ...], Case] = {}
    for case in cases:
        key = (case.name, *case.params.items(), case.unit, case.better)
        first = kept.setdefault(key, case)
        if first is not case and case.status == "ok":
            case.samples = first.samples + case.samples
            kept[key] = case
    return list(kept.values())


def shorten_samples(cases: list[Case]) -> None:
    """Seventeen digits of each sample would make results half as large again."""
    groups = [group for case in cases for group in case.samples if len(group) > 2]
    if not groups:
        return
    values = np.fromiter(chain.from_iterable(groups), float)
    decimals = _DIGITS - 1 - np.floor(np.log10(np.abs(values) + 1e-300))
    scale = 10 ** decimals.clip(0, 22)  # the powers of ten that a float holds exactly
    short = np.where(decimals > 22, values, np.rint(values * scale) / scale).tolist()
    start = 0
    for group in groups:
        group[:] = short[start : (start := start + len(group))]


@dataclass
class Intake:
    results: Path
    repository: Path | None
    hints: Hints
    commit: str = ""
    label: str = ""
    _dates: dict[str, datetime] = field(default_factory=dict)

    def take(self, paths: list[Path]) -> Summary:
        summary = Summary()
        files = [file for path in paths for file in files_in(path)]
        staging = store.scratch(self.results) / "import"
        with lock(staging.with_suffix(".lock")):
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
            try:
                names = self._stage(files, staging, summary)
                for number, name in enumerate(names):
                    (self.results / name).parent.mkdir(exist_ok=True)
                    (staging / str(number)).replace(self.results / name)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
        return summary

    def _stage(self, files: list[Path], staging: Path, summary: Summary) -> list[str]:
        names: dict[str, None] = {}
        titles = cache(lambda: _titles(files))
        for file in files:
            try:
                for run in self._runs(file, titles):
                    name, data = store.encode(run)
                    is_new = name not in names and not store.holds(self.results, name, data)
                    if is_new:
                        (staging / str(len(names))).write_bytes(data)
                        names[name] = None
                    summary.formats.add(run.source)
                    summary.commits.add(run.commit)
                    summary.runs["new" if is_new else "known"] += 1
                    summary.runs["dirty"] += run.dirty
                    summary.cases.update(map(attrgetter("status"), run.cases))
            except (FormatError, UnicodeError, PermissionError, store.TooLargeError) as error:
                raise InputError(f"{file}: {error}\nNothing was imported.") from None
        if not summary.runs:
            raise InputError(f"{files[0]}: holds no results")
        return list(names)

    def _runs(self, file: Path, titles: Callable[[], dict[Path, str]]) -> Iterator[Run]:
        source, found = formats.read(file, self.hints)
        found = [entry for entry in found if entry.cases]
        if self.commit and len({entry.commit for entry in found}) > 1:
            raise FormatError("it holds several commits, which --commit would merge into one")
        is_history = len({entry.date for entry in found}) > 1
        for entry in found:
            cases = merged(entry.cases)
            for case in cases if entry.is_anonymous and titles() else ():
                case.params = {"file": without_secrets(titles()[file])}
            shorten_samples(cases)
            commit = self._commit_of(entry, is_history=is_history)
            yield Run(
                format=FORMAT,
                commit=commit,
                date=entry.date or self._date_of(commit),
                dirty=entry.dirty,
                measured=entry.measured,
                machine=self._machine_of(entry),
                host=entry.host,
                source=source,
                setups=[Setup(environment=entry.environment)] if entry.environment else [],
                cases=cases,
            )

    def _find(self, revision: str) -> str | None:
        return Git(self.repository).find(revision) if self.repository else None

    @cached_property
    def _chosen_commit(self) -> str | None:
        return self._find(self.commit or "HEAD") or self.commit

    @cached_property
    def _this_machine(self) -> Machine:
        return this_machine()

    def _commit_of(self, entry: Found, *, is_history: bool) -> str:
        if entry.commit and not self.commit:
            return entry.commit
        if self._chosen_commit and (self.commit or not (is_history and entry.date)):
            return self._chosen_commit
        if entry.date:  # all that tells this run from the others
            return entry.date.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        raise FormatError("it names no commit, and there is no HEAD here; add --commit")

    def _date_of(self, commit: str) -> datetime:
        """Git's date; else that of the commit's first import, which keeps the order of rows."""
        if commit not in self._dates:
            if self.repository and (known := self._find(commit)):
                self._dates[commit] = Git(self.repository).date(known)
            else:
                now = datetime.now(UTC)
                latest = max([now, *self._dates.values()]) + timedelta(microseconds=1)
                stored = (run.date for run in store.runs_of(self.results, commit))
                self._dates[commit] = min(stored, default=latest)
        return self._dates[commit]

    def _machine_of(self, entry: Found) -> Machine:
        if self.label:
            return msgspec.structs.replace(entry.machine or Machine(), label=self.label)
        return entry.machine or self._this_machine
