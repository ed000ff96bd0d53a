"""`paceline report`"""

import functools
from contextlib import suppress
from pathlib import Path

from paceline.loading import load_findings, write_site
from paceline.messages import say
from paceline.workspace import find_workspace
from paceline_collectors.errors import ExitCode


def main(out: Path | None, serve: bool) -> ExitCode:
    workspace = find_workspace()
    findings = load_findings(workspace)
    folder = write_site(workspace, findings, out)
    say(f"{findings.status}. Wrote {folder / 'index.html'}")
    if serve:
        _serve(folder)
    return ExitCode.FINE


def _serve(folder: Path) -> None:
    import http.server

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        say(f"Serving on http://127.0.0.1:{server.server_port}/ (Ctrl-C stops it)")
        with suppress(KeyboardInterrupt):
            server.serve_forever()
