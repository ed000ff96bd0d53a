"""Data goes to the pages as scripts, because a page opened from disk may not fetch files."""

import base64
import zlib
from typing import Any, NamedTuple

import msgspec

from ..arrays import Array

File = tuple[str, bytes]


class Data(NamedTuple):
    name: str
    value: Any


def inert_json(value: Any) -> bytes:
    """Holds no markup, in case something ever takes the file for a page."""
    return msgspec.json.encode(value).replace(b"<", rb"\u003c")


def numbers(values: Array) -> bytes:
    """JSON holds bytes as Base64, which is exact in half the room that digits take."""
    return values.astype("<f8", copy=False).tobytes()


def _providing(name: str, expression: bytes) -> File:
    return f"data/{name}.js", b'provide("%b", %b);\n' % (name.encode(), expression)


def script(data: Data) -> File:
    return _providing(data.name, inert_json(data.value))


def compressed_script(data: Data) -> File:
    deflated = zlib.compress(msgspec.json.encode(data.value))
    return _providing(data.name, b'inflated("%b")' % base64.b64encode(deflated))
