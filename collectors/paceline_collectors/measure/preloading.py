"""Learns which libraries each workload imports, so that a parent can import them first.

A guess is safe: every worker says what its workload asked for, and one whose parent imported
anything else is replaced.
"""

import re
from collections.abc import Hashable, Iterable
from functools import reduce
from operator import and_

from ..builds.snapshot import Snapshot
from ..worker.protocol import Address
from ..worker.startup.imports import HEAVY, Imports

_IMPORT = re.compile(rb"^(?:import|from) +(\w+)", re.MULTILINE)

# By workload, and by workload and snapshot. A file's own imports go by its source alone.
_latest: dict[Hashable, Imports] = {}
_seen: dict[Hashable, Imports] = {}
_refuted: set[Hashable] = set()


def key_of(address: Address) -> Hashable:
    return address.source, address.name, address.runtime, address.device


def _at(key: Hashable, snapshot: Snapshot) -> Hashable:
    return key, snapshot.slot, snapshot.revision.commit, snapshot.revision.dirty


def for_listing(source: str, snapshot: Snapshot) -> Imports:
    file = snapshot.project.files.get(source)
    named = (
        [name.decode() for name in _IMPORT.findall(file.read_bytes())]
        if file and file.suffix == ".py"
        else []
    )
    return Imports(tuple(dict.fromkeys(name for name in named if name in HEAVY)))


def for_case(address: Address, snapshots: Iterable[Snapshot]) -> Imports:
    """What all of the snapshots import."""
    key, listed = key_of(address), _latest.get(address.source, Imports())
    runtime = [address.runtime] if address.runtime in HEAVY and address.device else []
    guess = _latest.get(key, Imports(tuple(dict.fromkeys([*listed.libraries, *runtime]))))
    return reduce(and_, (_seen.get(_at(key, snapshot), guess) for snapshot in snapshots))


def learn(
    key: Hashable, snapshot: Snapshot, imports: Imports, *, is_refutation: bool = False
) -> None:
    """After a refutation, what is known only shrinks: the workload's cases may differ."""
    place = _at(key, snapshot)
    _seen[place] = _latest[key] = _seen[place] & imports if place in _refuted else imports
    if is_refutation:
        _refuted.add(place)
