"""Which libraries a parent may import ahead of a workload: those that a fresh process was seen to
import before its first call."""

import re
from collections.abc import Hashable, Iterable
from functools import reduce
from operator import and_
from pathlib import Path

from ..builds.snapshot import Snapshot
from ..worker.protocol import Address, Listing
from ..worker.startup.imports import HEAVY, Imports

_IMPORT = rb"(?:from +(\w+)|import +([\w., ]+))"
_AT_THE_TOP, _ANYWHERE = (re.compile(start + _IMPORT, re.MULTILINE) for start in (b"^", b"^ *"))

# By snapshot, and by workload or source.
_seen: dict[Hashable, Imports] = {}
_listed: dict[Hashable, Listing] = {}
_misleading: set[Hashable] = set()


def key_of(address: Address) -> Hashable:
    return address.source, address.name, address.runtime, address.device


def for_listing(source: str, snapshot: Snapshot) -> Imports:
    """A guess, which is safe since listing is not timed."""
    return Imports(_read_from(source, snapshot, _AT_THE_TOP))


def guess(address: Address, snapshot: Snapshot) -> tuple[str, ...]:
    """The libraries that a set-up may get through the project's own modules, while that is not
    known. A process that has imported one in vain is of no use."""
    return () if for_case(address, snapshot) else guess_for_file(address.source, snapshot)


def guess_for_file(source: str, snapshot: Snapshot) -> tuple[str, ...]:
    is_misleading = (source, snapshot.slot) in _misleading
    return () if is_misleading else _read_from(source, snapshot, _ANYWHERE)


def _read_from(source: str, snapshot: Snapshot, pattern: re.Pattern[bytes]) -> tuple[str, ...]:
    """What a file imports at its top, and so do the modules that `pattern` finds in it."""
    file = snapshot.project.files.get(source)
    if not file or file.suffix != ".py":
        return ()
    found, files = list[str](), [snapshot.twin(file)]
    folders = [files[0].parent, *map(Path, snapshot.redirect.roots)]
    for each in files:
        text = each.read_bytes() if each.is_file() else b""
        found += [name for name in _names(_AT_THE_TOP, text) if name in HEAVY]
        named = _names(pattern if each is files[0] else _AT_THE_TOP, text)
        paths = (f / end for f in folders for n in named for end in (f"{n}.py", f"{n}/__init__.py"))
        files += [path for path in dict.fromkeys(paths) if path not in files and path.is_file()]
    return tuple(dict.fromkeys(found))


def _names(pattern: re.Pattern[bytes], text: bytes) -> list[str]:
    lines = (first or rest for first, rest in pattern.findall(text))
    return [name.decode() for line in lines for name in re.findall(rb"(?:^|, *)(\w+)", line)]


def distrust(address: Address, snapshot: Snapshot) -> None:
    _misleading.add((address.source, snapshot.slot))


def for_case(address: Address, snapshot: Snapshot) -> Imports | None:
    """None until it has had a fresh process."""
    return _seen.get((key_of(address), snapshot.slot, snapshot.revision))


def for_all(sides: Iterable[tuple[Address, Snapshot]]) -> Imports | None:
    found = [for_case(*side) for side in sides]
    return None if None in found else reduce(and_, (each for each in found if each))


def for_fresh(address: Address, snapshot: Snapshot) -> tuple[str, ...]:
    """The libraries that a fresh process is sure to import before the case's first call."""
    file = snapshot.project.files.get(address.source)
    # It reads the metadata of every installed package.
    first = ("asv_runner.discovery",) if file and file.is_dir() else ()
    if seen := for_case(address, snapshot):
        return *first, *seen.libraries
    listing = _listed.get((address.source, snapshot.slot, snapshot.revision))
    if listing is None:
        return ()
    # A suite's benchmarks each import only a part of what it does.
    own = listing.imports.libraries if file and file.is_file() else first
    is_opened_first = listing.is_pristine and address.device and address.runtime in HEAVY
    return (*own, address.runtime) if is_opened_first else own


def for_look(address: Address, snapshot: Snapshot) -> Imports:
    """Those of its whole source, which will do where start-up is not judged."""
    listing = _listed.get((address.source, snapshot.slot, snapshot.revision))
    runtime = for_fresh(address, snapshot)[-1:] if address.device else ()
    known = listing.imports if listing else Imports()
    return Imports(tuple(dict.fromkeys((*known.libraries, *runtime))), known.modules)


def learn_listing(source: str, snapshot: Snapshot, listing: Listing) -> None:
    _listed[source, snapshot.slot, snapshot.revision] = listing


def learn(address: Address, snapshot: Snapshot, imports: Imports) -> None:
    _seen[key_of(address), snapshot.slot, snapshot.revision] = imports
