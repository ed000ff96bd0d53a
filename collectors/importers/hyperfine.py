"""hyperfine's `--export-json`."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from ..privacy import without_addresses
from ..record import Param
from .common import Found, Hints


class _Result(msgspec.Struct):
    command: str
    median: float | None = None
    mean: float | None = None
    times: list[float | None] | None = None
    exit_codes: list[int | None] = []
    memory_usage_byte: list[int] | None = None
    parameters: dict[str, str | int | float] = {}


class _File(msgspec.Struct):
    results: list[_Result]


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and isinstance(data.get("results"), list)


def read(data: Any, hints: Hints) -> Iterator[Found]:
    results = msgspec.convert(data, _File).results
    uses = Counter(result.command for result in results)
    cases = []
    for result in results:
        summary = result.mean if result.median is None else result.median
        failed = [code for code in result.exit_codes if code != 0]
        # A command usually spells its parameters out; one that was given a name may not.
        params: dict[str, Param] = dict(result.parameters) if uses[result.command] > 1 else {}
        case = hints.case(
            without_addresses(result.command),
            result.times or [summary],
            "s",
            params=params,
            failure=f"the command failed (exit code {failed[0]})" if failed else "",
        )
        case.memory = max(0, *result.memory_usage_byte or [0])
        cases.append(case)
    yield Found(cases)
