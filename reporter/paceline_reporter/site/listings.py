"""Tables that search, filter, sort and fold, whatever their size.

A page holds the rows that it shows without JavaScript. An index has the terms and sort keys of all
rows, and further files have the rows that the page lacks.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from .scripts import Data

# More rows than this make a page slow to open, and more groups make a search slow to answer.
_INLINE, _MOST_GROUPS = 1000, 500
_ROWS_PER_FILE = 200
# So few rows need no groups, and so few no folding.
_FEW, _UNFOLDED = 5, 40
# A facet, or "" for text that is only searched; and its value.
Term = tuple[str, str]


class Row(NamedTuple):
    item: Any
    terms: Iterable[Term]
    # By column: what it sorts by.
    keys: dict[str, Any]
    # The name of the workload, in a table that is grouped by it.
    workload: str = ""


class Group(NamedTuple):
    title: str
    # Places in the listing's rows.
    members: range


@dataclass
class Listing:
    name: str
    rows: list[Row]
    groups: list[Group]
    # A row's cells, from its item and its group's title.
    render: Callable[[Any, str], str]
    most_inline: int = _INLINE

    @classmethod
    def of(cls, name: str, rows: Sequence[Row], render: Callable[[Any, str], str]) -> "Listing":
        """Each group stands where its first row did. One of a single row has no title."""
        titles, grouped = _titles({row.workload for row in rows}), defaultdict(list)
        for row in rows:
            grouped[titles[row.workload] if len(rows) > _FEW else ""].append(row)
        listing = cls(name, [], [], render)
        for title, members in grouped.items():
            start = len(listing.rows)
            listing.rows += members
            listing.groups.append(
                Group(title if members[1:] else "", range(start, len(listing.rows)))
            )
        return listing

    @property
    def is_searched(self) -> bool:
        return len(self.rows) > 1

    @property
    def is_whole(self) -> bool:
        """Whether the page holds all rows."""
        return len(self.rows) <= self.most_inline

    @property
    def is_folded(self) -> bool:
        return len(self.rows) > _UNFOLDED and len(self.groups) > 1

    def items(self, group: Group) -> list[Any]:
        return [self.rows[number].item for number in group.members]

    def inline(self, group: Group) -> Iterator[tuple[int, str]]:
        for number in group.members[: self.most_inline if self.is_whole or not group.title else 0]:
            yield number, self.render(self.rows[number].item, group.title)

    @cached_property
    def _terms(self) -> tuple[list[Term], list[list[int]]]:
        """The distinct terms, and each row's by their numbers."""
        numbers: dict[Term, int] = {}
        of_rows = [[numbers.setdefault(t, len(numbers)) for t in row.terms] for row in self.rows]
        return list(numbers), of_rows

    def values(self, facet: str) -> list[str]:
        return sorted((v for name, v in self._terms[0] if name == facet and v), key=natural)

    def data(self) -> Iterator[Data]:
        if not self.is_searched:
            return
        terms, of_rows = self._terms
        index = {
            "terms": terms,
            "rows": of_rows,
            "groups": [len(group.members) for group in self.groups],
            "ranks": {key: _ranks([r.keys[key] for r in self.rows]) for key in self.rows[0].keys},
            "perFile": _ROWS_PER_FILE,
        }
        yield Data(self.name, index)
        if not self.is_whole:
            cells = [
                self.render(self.rows[n].item, g.title) for g in self.groups for n in g.members
            ]
            for start in range(0, len(cells), _ROWS_PER_FILE):
                part = list(map(str, cells[start : start + _ROWS_PER_FILE]))
                yield Data(f"{self.name}-{start // _ROWS_PER_FILE}", part)


def natural(text: str) -> str:
    """Sorts `batch=8` before `batch=16`."""
    return re.sub(r"\d+", lambda digits: digits[0].rjust(12, "0"), text.casefold())


def _ranks(keys: list[Any]) -> list[int]:
    order = {key: rank for rank, key in enumerate(sorted(set(keys)))}
    return [order[key] for key in keys]


def _titles(workloads: set[str]) -> dict[str, str]:
    """Each its own, or where they are too many, the start that it shares with others."""
    titles = {name: name for name in workloads}
    for parts in (3, 2, 1):
        if len(set(titles.values())) > _MOST_GROUPS:
            start = re.compile(rf"([\w-]*\W+){{0,{parts - 1}}}[\w-]*")
            titles = {name: (start.match(name) or [""])[0] or name for name in workloads}
    if len(set(titles.values())) <= _MOST_GROUPS:
        return titles
    names, size = sorted(workloads, key=natural), 1 + len(workloads) // _MOST_GROUPS
    runs = (names[start : start + size] for start in range(0, len(names), size))
    return {name: f"{run[0]} to {run[-1]}" for run in runs for name in run}
