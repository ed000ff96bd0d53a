"""From stored results to findings, and to the site."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from paceline import gitlog, records, reviewed_files
from paceline.messages import say
from paceline.workspace import Workspace
from paceline_collectors import limits
from paceline_collectors.builds.git import Git
from paceline_collectors.errors import InputError
from paceline_collectors.project import SITE_FOLDERS
from paceline_collectors.results import store
from paceline_collectors.results.branch import Published, stamped_runs
from paceline_collectors.system import cache
from paceline_collectors.system.files import lock, write_whole
from paceline_collectors.system.host_memory import give_back_free
from paceline_collectors.thresholds import Thresholds
from paceline_reporter.findings.comparison import Comparison
from paceline_reporter.findings.judging import Findings, judge
from paceline_reporter.findings.recalling import RecallingDetector
from paceline_reporter.history import ordering, remembering, withdrawal
from paceline_reporter.history.readings import Readings

if TYPE_CHECKING:
    from paceline_reporter.site.pages import Options


def _published(workspace: Workspace) -> Published | None:
    if workspace.repository is None:
        return None
    published = workspace.published()
    git, has_branch = published.site.git, published.results.tip or published.site.tip
    # A shallow clone has neither the branches nor the commits that they speak of.
    is_empty = not has_branch and git.is_shallow() and not any(map(store.id_of, _files(workspace)))
    if is_empty and published.site.remote in git("remote").split():
        published = published.fetched()
        git.deepen(published.site.remote)
    return published


def _files(workspace: Workspace) -> list[str]:
    return [path.name for path in store.paths(workspace.results)]


def _kept(workspace: Workspace, shelf: cache.Shelf) -> Path:
    return cache.optional_location() / shelf / cache.name_for(workspace.results)


def load_readings(
    workspace: Workspace, published: Published | None = None
) -> tuple[Readings, dict[str, str]]:
    """From the results folder and the remote together; and the files that could not be read."""
    unreadable: dict[str, str] = {}
    source = partial(
        stamped_runs, workspace.results, published or _published(workspace), unreadable
    )
    table = remembering.read(source, _kept(workspace, cache.Shelf.READINGS))
    give_back_free()
    for name, cause in unreadable.items():
        say(f"Unreadable: results/{name}: {cause}")
    return table, unreadable


def load_history(
    workspace: Workspace, published: Published | None = None, tip: str = "HEAD"
) -> ordering.History:
    """Along the first parents of `tip`. With `published`, it is for publishing there."""
    table, unreadable = load_readings(workspace, published)
    found = reviewed_files.read(workspace, reviewed_files.WITHDRAWN, withdrawal.Withdrawal, tip)
    if withdrawals := list(found.values()):
        table = withdrawal.without(table, withdrawals)
    remote = published.site.remote if published else ""
    loaded = ordering.build(table, lambda ids: gitlog.read(workspace.repository, ids, tip, remote))
    give_back_free()
    loaded.unreadable, loaded.withdrawals = unreadable, withdrawals
    return loaded


def load_findings(
    workspace: Workspace, published: Published | None = None, tip: str = "HEAD"
) -> Findings:
    loaded = load_history(workspace, published, tip)
    detector = RecallingDetector(_kept(workspace, cache.Shelf.STEPS))
    findings = judge(
        loaded,
        Thresholds(workspace.config.shares()),
        reviewed_files.acceptances(workspace, tip),
        detector,
        records.read(workspace, published or _published(workspace)),
        limits.parse(workspace.config.limits),
    )
    detector.save()
    give_back_free()
    with suppress(OSError):  # a read-only disk can still be reported on
        records.keep(workspace, findings.records)
    return findings


def site_files(
    workspace: Workspace, findings: Findings, earlier: set[str], address: str, remote: str = ""
) -> Iterator[tuple[str, bytes]]:
    """With `remote`, it is for publishing there."""
    from paceline_reporter.site import pages  # `check` and `export` do without Jinja

    refs = gitlog.refs(workspace.repository, findings.history.log, remote)
    options = _options(workspace, findings.history.log.url)
    return pages.render(findings, replace(options, earlier=earlier, address=address, refs=refs))


def comparison_page(workspace: Workspace, comparison: Comparison) -> bytes:
    from paceline_reporter.site import pages

    url = gitlog.web_url(Git(workspace.root)) if workspace.repository else ""
    return pages.single_file(comparison, url, _options(workspace, url))


def _options(workspace: Workspace, repository: str) -> "Options":
    from paceline_reporter.site.pages import Options

    chosen = workspace.config.templates
    templates = workspace.root / chosen if chosen else None
    if templates and not templates.is_dir():
        raise InputError(f"`templates` names {chosen!r}, which is no folder")
    title = workspace.config.title or repository.rpartition("/")[2] or "Paceline"
    shelf = cache.optional_location() / cache.Shelf.SITE
    return Options(title, datetime.now(UTC), shelf, templates, set(), "", {})


def write_site(workspace: Workspace, findings: Findings, folder: Path | None = None) -> Path:
    """By default into `site`, unless another site lies there."""
    from paceline_reporter.site import output

    usual, other = (workspace.root / name for name in SITE_FOLDERS)
    if folder is None:
        folder = other if output.is_foreign(usual) else usual
    if folder == other:
        write_whole(other / ".gitignore", b"*\n")
    if folder.resolve().is_relative_to(workspace.results):
        raise InputError("the site cannot go inside results/; choose another --out folder")
    with lock(folder / ".paceline-lock"):
        earlier = output.owned_in(folder)
        output.write(folder, site_files(workspace, findings, earlier, workspace.config.address))
    return folder
