"""`paceline withdraw`"""

import numpy as np

from paceline import reviewed_files
from paceline.loading import load_readings
from paceline.messages import ask_reason, say
from paceline.workspace import find_workspace
from paceline_collectors.builds.git import Git
from paceline_collectors.errors import ExitCode, InputError
from paceline_collectors.results.format import Run
from paceline_reporter.history.withdrawal import Withdrawal
from paceline_reporter.quantities import counted

# Fewer characters of a hash could be anything.
_SHORTEST = 4


def main(commit: str, series: str, machine: str, reason: str | None) -> ExitCode:
    workspace = find_workspace()
    table = load_readings(workspace)[0]
    full = (workspace.repository and Git(workspace.root).find(commit)) or commit

    def is_meant(run: Run) -> bool:
        shorter, longer = sorted((run.commit, full), key=len)
        is_prefix = len(shorter) >= _SHORTEST and all(c in "0123456789abcdef" for c in longer)
        is_commit = run.commit in (commit, full) or (is_prefix and longer.startswith(shorter))
        names = run.machine.label, run.machine.hardware(), run.machine.with_software()
        return is_commit and machine in ("", *names)

    if not any(map(is_meant, table.runs + table.paired)):
        raise InputError(f"no result is of {commit!r}" + (f" on {machine!r}" if machine else ""))
    withdrawal = Withdrawal(ask_reason(reason), full, [], series)
    columns, remarked = table.columns, table.columns["remarked"]
    runs = np.append(columns["run"], remarked[:, 0])
    covered = np.array([withdrawal.covers(s.name, s.case.name) for s in table.series], bool)
    touched = np.unique(runs[covered[np.append(columns["series"], remarked[:, 1])]]).tolist()
    withdrawal.runs += [table.run_ids[number] for number in touched if is_meant(table.runs[number])]
    withdrawal.runs += [
        run_id
        for run_id, run in zip(table.paired_ids, table.paired, strict=True)
        if run.paired and is_meant(run)
        if any(withdrawal.covers(run.series_of(p.head), p.head.name) for p in run.paired.pairs)
    ]
    if not withdrawal.runs:
        raise InputError(
            f"no series of {commit!r} matches {series!r}; `paceline export` lists them"
        )
    path = reviewed_files.write(workspace, reviewed_files.WITHDRAWN, withdrawal)
    what = f"{series} in " if series else ""
    say(f"Withdrew {what}{counted(len(withdrawal.runs), 'run')}, by {path}. Commit that file.")
    return ExitCode.FINE
