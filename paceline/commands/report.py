"""`paceline report`"""

import functools
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from paceline import config
from paceline.collectors import cache
from paceline.collectors.errors import InputError
from paceline.collectors.files import lock
from paceline.loading import load_findings
from paceline.messages import say
from paceline.reporter.findings import Findings
from paceline.reporter.site import output, pages


def main(out: Path | None, serve: bool) -> int:
    workspace = config.find()
    folder = out or workspace.root / "site"
    findings = load_findings(workspace)
    write_site(workspace, findings, folder)
    say(f"{findings.status}. Wrote {folder / 'index.html'}")
    if serve:
        _serve(folder)
    return 0


def write_site(workspace: config.Workspace, findings: Findings, folder: Path) -> None:
    if folder.resolve().is_relative_to(workspace.results):
        raise InputError("the site cannot go inside results/; choose another --out folder")
    chosen = workspace.config.templates
    templates = workspace.root / chosen if chosen else None
    if templates and not templates.is_dir():
        raise InputError(f"`templates` names {chosen!r}, which is no folder")
    title = workspace.config.title or findings.history.log.url.rpartition("/")[2] or "Paceline"
    options = pages.Options(title, datetime.now(UTC), cache.location() / "site", templates)
    with lock(folder / ".paceline-lock"):
        output.write(folder, pages.render(findings, options))


def _serve(folder: Path) -> None:
    import http.server

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        say(f"Serving on http://127.0.0.1:{server.server_port}/ (Ctrl-C stops it)")
        with suppress(KeyboardInterrupt):
            server.serve_forever()
