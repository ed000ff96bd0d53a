"""A record that some values are bad, and the readings without them."""

from dataclasses import replace

import msgspec
import numpy as np

from paceline_collectors.patterns import matches
from paceline_collectors.results.format import Run

from .readings import Readings


class Withdrawal(msgspec.Struct, forbid_unknown_fields=True):
    """One file of `.paceline/withdrawn`."""

    reason: str
    commit: str
    # The checksums in their files' names. A later run of the same commit counts again.
    runs: list[str]
    # A name or pattern. Without one, the runs are left out whole.
    series: str = ""

    def covers(self, name: str, case_name: str = "") -> bool:
        """A case's metrics go with it."""
        names = (name, name.rpartition(" / ")[0], case_name)
        return not self.series or any(matches(self.series, each) for each in names if each)


def without(table: Readings, withdrawals: list[Withdrawal]) -> Readings:
    columns, paired = table.columns, dict(zip(table.paired_ids, table.paired, strict=True))
    is_gone, is_unremarked = (np.zeros(len(columns[name]), bool) for name in ("run", "remarked"))
    for withdrawal in withdrawals:
        runs = np.isin(table.run_ids, withdrawal.runs)
        series = np.array([withdrawal.covers(s.name, s.case.name) for s in table.series], bool)
        is_gone |= runs[columns["run"]] & series[columns["series"]]
        is_unremarked |= runs[columns["remarked"][:, 0]] & series[columns["remarked"][:, 1]]
        paired |= {key: _rest(paired[key], withdrawal) for key in withdrawal.runs if key in paired}
    gone = {"samples": np.repeat(is_gone, columns["size"]), "remarked": is_unremarked}
    kept = {name: column[~gone.get(name, is_gone)] for name, column in columns.items()}
    return replace(table, columns=kept, paired=list(paired.values()), paired_ids=list(paired))


def _rest(run: Run, withdrawal: Withdrawal) -> Run:
    assert run.paired
    pairs = [
        p for p in run.paired.pairs if not withdrawal.covers(run.series_of(p.head), p.head.name)
    ]
    return msgspec.structs.replace(run, paired=msgspec.structs.replace(run.paired, pairs=pairs))
