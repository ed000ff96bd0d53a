"""Serves chosen files, and only those, to the browser."""

import http.server
import mimetypes
import secrets
import shutil
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote


class FileServer(http.server.ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files: dict[str, Path] = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def offer(self, folder: Path, names: Iterable[str]) -> str:
        """The URL of a folder that holds just these files. Other local users cannot guess it."""
        prefix = f"/{secrets.token_hex(12)}/"
        self.files |= {prefix + quote(name): folder / name for name in names}
        return f"http://127.0.0.1:{self.server_port}{prefix}"


class _Handler(http.server.BaseHTTPRequestHandler):
    server: FileServer

    def do_GET(self) -> None:
        if (path := self.server.files.get(self.path)) is None:
            self.send_error(404)
            return
        self.send_response(200)
        kind = "text/javascript" if path.suffix == ".mjs" else mimetypes.guess_type(path)[0]
        self.send_header("Content-Type", kind or "application/octet-stream")
        self.send_header("Content-Length", str(path.stat().st_size))
        # Only an isolated page gets a fine clock.
        self.send_header("Cross-Origin-Opener-Policy", "same-origin")
        self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        self.end_headers()
        with path.open("rb") as file:
            shutil.copyfileobj(file, self.wfile)

    def log_message(self, *_: Any) -> None:
        """Requests are no news."""
