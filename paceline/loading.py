"""From the results folder to findings."""

import gc
from contextlib import suppress
from pathlib import Path

from paceline import accepted, gitlog
from paceline.collectors import journal, store
from paceline.config import Workspace
from paceline.messages import say
from paceline.reporter import history
from paceline.reporter.findings import Findings, judge


def load_history(
    workspace: Workspace, results: Path | None = None, tip: str = "HEAD"
) -> history.History:
    with suppress(PermissionError):  # a read-only folder can still be reported on
        journal.recover(workspace.results)
    unreadable: dict[str, str] = {}
    # Reading makes millions of objects and no cycles; collecting would double its time.
    gc.disable()
    try:
        loaded = history.build(
            store.load(results or workspace.results, unreadable),
            lambda ids: gitlog.read(workspace.repository, ids, tip),
        )
    finally:
        gc.enable()
    loaded.unreadable = unreadable
    for name, cause in unreadable.items():
        say(f"Unreadable: results/{name}: {cause}")
    return loaded


def load_findings(workspace: Workspace, results: Path | None = None, tip: str = "HEAD") -> Findings:
    history = load_history(workspace, results, tip)
    return judge(history, workspace.config.shares(), accepted.with_arrivals(workspace, tip))
