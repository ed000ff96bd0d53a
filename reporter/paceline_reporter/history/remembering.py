"""Keeps what has been read between commands, so that a night's report costs what is new."""

from collections.abc import Callable, Container, Iterable, Iterator
from functools import partial
from pathlib import Path
from zipfile import BadZipFile

import msgspec
import numpy as np

from paceline_collectors.results import format as result_format
from paceline_collectors.results import public, splitting
from paceline_collectors.results.format import Case, Machine, Run, Setup
from paceline_collectors.results.splitting import SplitRun, Splitter
from paceline_collectors.system import forks
from paceline_collectors.system.cache import Memo, code_version

from . import readings
from .readings import Readings, Series

# Gives a stamp for each result file, which changes with its content, and the file's run unless
# that stamp is among the known ones.
Source = Callable[[Container[str], Splitter], Iterator[tuple[str, SplitRun | None]]]
_OBJECTS = "objects"
# Fewer files are seldom worth a fork. Files differ in size, so each process gets several shares.
_MANY, _SHARES_EACH = 200, 3


class _Objects(msgspec.Struct):
    stamps: set[str]
    series: list[tuple[Case, Setup, Machine, str]]
    runs: list[Run]
    paired: list[Run]
    run_ids: list[str]
    paired_ids: list[str]
    setups: list[Setup]
    remarks: list[Case]


def read(source: Source, folder: Path) -> Readings:
    """`folder` is only a cache: whatever goes wrong with it costs time, and nothing else."""
    code = code_version(
        __file__, readings.__file__, result_format.__file__, splitting.__file__, public.__file__
    )
    memo = Memo(folder, code)
    known, earlier = _load(memo)
    there = [stamp for stamp, _ in source(_AllBut(()), Splitter())]
    if not known <= {*there}:  # a file was deleted or has changed
        known, earlier = set(), Readings()
    ahead, earlier = _read_ahead(source, [stamp for stamp in there if stamp not in known], earlier)
    stamps, table = _extended(source, known | ahead, earlier)
    if not known | ahead <= stamps:  # in the meantime
        stamps, table = _extended(source, set(), Readings())
    if stamps != known:
        _save(memo, stamps, table)
    return table


class _AllBut(Container[str]):
    def __init__(self, stamps: Iterable[str]) -> None:
        self._stamps = set(stamps)

    def __contains__(self, stamp: object) -> bool:
        return stamp not in self._stamps


def _read_ahead(source: Source, new: list[str], earlier: Readings) -> tuple[set[str], Readings]:
    """Many files are read by several processes. What they cannot read is left, to be named."""
    count = forks.count() * _SHARES_EACH
    if forks.count() < 2 or len(new) < _MANY:
        return set(), earlier
    shares = [new[n * len(new) // count : (n + 1) * len(new) // count] for n in range(count)]
    jobs = [partial(_extended, source, _AllBut(share), Readings()) for share in shares]
    read = set[str]()

    def tables() -> Iterator[Readings]:
        for share, (stamps, table) in zip(shares, forks.in_forks(jobs), strict=True):
            read.update(stamps.intersection(share))
            yield table

    return read, readings.joined(earlier, tables())


def _extended(
    source: Source, known: Container[str], earlier: Readings
) -> tuple[set[str], Readings]:
    stamps = set[str]()

    def new_runs() -> Iterator[SplitRun]:
        for stamp, run in source(known, Splitter()):
            stamps.add(stamp)
            if run:
                yield run

    return stamps, readings.read(new_runs(), earlier)


def _load(memo: Memo) -> tuple[set[str], Readings]:
    try:
        with memo.open() as file, np.load(file) as arrays:
            columns = dict(arrays)
        columns = dict.fromkeys(readings.SAME_AS_VALUE, columns["value"]) | columns
        found = msgspec.json.decode(columns.pop(_OBJECTS).data, type=_Objects)
    except (OSError, ValueError, KeyError, EOFError, BadZipFile):
        return set(), Readings()
    series = [Series.of(*each) for each in found.series]
    return found.stamps, Readings(
        series,
        *msgspec.structs.astuple(found)[2:],
        columns=columns,  # type: ignore[misc]
    )


def _save(memo: Memo, stamps: set[str], table: Readings) -> None:
    series = [(each.case, each.setup, each.machine, each.source) for each in table.series]
    objects = _Objects(stamps, series, *(getattr(table, n) for n in _Objects.__struct_fields__[2:]))
    value = table.columns["value"]
    arrays = {name: column for name, column in table.columns.items() if column is not value}
    arrays |= {"value": value, _OBJECTS: np.frombuffer(msgspec.json.encode(objects), np.uint8)}
    memo.save(lambda file: np.savez(file, **arrays))  # type: ignore[arg-type]
