"""Data goes to the pages as scripts, because a page opened from disk may not fetch files."""

import base64
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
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


def _compressed(name: str, text: bytes) -> File:
    return _providing(name, b'inflated("%b")' % base64.b64encode(zlib.compress(text)))


def compressed_scripts(data: Iterable[Data]) -> Iterator[File]:
    """zlib works in a thread, while the next one is being made."""
    with ThreadPoolExecutor(1) as pool:
        begun: list[Future[File]] = []
        for name, value in data:
            begun.append(pool.submit(_compressed, name, msgspec.json.encode(value)))
            if begun[1:]:
                yield begun.pop(0).result()
        yield from (each.result() for each in begun)
