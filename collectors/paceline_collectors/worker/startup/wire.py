"""Messages over a socket, between the harness and a process that it started.

Requests are pickled. Replies come from a process that runs the measured code, so they are JSON,
which the harness checks against the type that it expects.
"""

import io
import json
import pickle
import socket
from collections.abc import Sequence
from typing import Any

from .redirect import WORKER_PACKAGE

# Bytes that give a request's length, and the open files that can come with one.
_HEADER, _MOST_FILES = 8, 2


def send_request(link: socket.socket, request: object, files: Sequence[int] = ()) -> None:
    data = pickle.dumps(request)
    socket.send_fds(link, [len(data).to_bytes(_HEADER)], files)
    link.sendall(data)


def receive_request(link: socket.socket) -> tuple[Any, list[int]]:
    """None once the harness has gone."""
    header, files, _, _ = socket.recv_fds(link, _HEADER, _MOST_FILES)
    data, size = b"", int.from_bytes(header)
    while len(data) < size and (more := link.recv(size - len(data))):
        data += more
    return _Unpickler(io.BytesIO(data)).load() if 0 < size == len(data) else None, files


def send_reply(link: socket.socket, outcome: str, value: object) -> None:
    link.sendall(json.dumps([outcome, value], default=vars).encode() + b"\n")


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        package, _, inner = module.partition(".")
        is_ours = package == "paceline_collectors"
        return super().find_class(f"{WORKER_PACKAGE}.{inner}" if is_ours else module, name)
