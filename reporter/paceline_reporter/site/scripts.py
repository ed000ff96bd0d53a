"""Data goes to the pages as scripts, because a page opened from disk may not fetch files."""

from typing import Any

import msgspec

File = tuple[str, bytes]


def inert_json(value: Any) -> bytes:
    """Holds no markup, in case something ever takes the file for a page."""
    return msgspec.json.encode(value).replace(b"<", rb"\u003c")


def script(name: str, value: Any) -> File:
    return f"data/{name}.js", b'provide("%b", %b);\n' % (name.encode(), inert_json(value))
