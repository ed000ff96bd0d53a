"""`paceline report`"""

import functools
import http.server
from contextlib import suppress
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
    title = workspace.config.title or "Paceline"
    try:
        with lock(folder / ".paceline-lock"):
            output.write(folder, pages.render(findings, title, cache.location() / "site"))
    except output.ForeignFileError as error:
        raise InputError(str(error)) from None


def _serve(folder: Path) -> None:
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        say(f"Serving on http://127.0.0.1:{server.server_port}/ (Ctrl-C stops it)")
        with suppress(KeyboardInterrupt):
            server.serve_forever()
