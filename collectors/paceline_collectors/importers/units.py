"""The one place where units are normalised: to `s`, `B`, or something per second."""

import re
from functools import cache
from typing import NamedTuple

from ..results.format import Better


class Unit(NamedTuple):
    base: str
    # To the base unit: multiply by `times`, divide by `per`. One factor would round twice.
    times: float = 1
    per: float = 1

    @property
    def better(self) -> Better | None:
        if self.base.endswith("/s"):
            return "higher"
        return "lower" if self.base.partition("/")[0] in ("s", "B") else None

    def convert(self, values: list[float]) -> list[float]:
        if self.times == self.per:
            return values
        return [value * self.times / self.per for value in values]


def _spellings() -> dict[str, Unit]:
    table = {}

    def add(unit: Unit, names: str) -> None:
        for name in names.split():
            table[name] = unit
            if len(name) > 2:
                table[name + "s"] = unit

    add(Unit("s"), "s sec second")
    add(Unit("s", per=1e3), "ms msec millisecond milli")
    add(Unit("s", per=1e6), "us µs μs usec µsec μsec microsecond micro")
    add(Unit("s", per=1e9), "ns nsec nanosecond nano")
    add(Unit("s", per=1e12), "ps picosecond")
    add(Unit("s", 60), "min minute")
    add(Unit("s", 3600), "h hr hour")
    add(Unit("B"), "b byte")
    add(Unit("flop"), "flop")
    for power, (decimal, binary) in enumerate(
        [("kilo", "kibi"), ("mega", "mebi"), ("giga", "gibi"), ("tera", "tebi")], 1
    ):
        letter = decimal[0]
        add(Unit("B", 1000**power), f"{letter}b {letter}byte {decimal}byte")
        add(Unit("B", 1024**power), f"{letter}ib {binary}byte")
        add(Unit("flop", 1000**power), f"{letter}flop")
    add(Unit("tokens"), "tok token")
    add(Unit("images"), "img image")
    add(Unit("ops"), "op ops operation")
    add(Unit("iter"), "it iter iteration")
    add(Unit("req"), "req request")
    add(Unit("queries"), "query queries")
    for noun in ("item", "sample", "frame", "row", "step"):
        add(Unit(noun + "s"), noun)
    return table


_KNOWN = _spellings()
_SHORTHANDS = {
    "t/s": "tokens/s",
    "fps": "frames/s",
    "qps": "queries/s",
    "rps": "req/s",
    "iops": "ops/s",
    "hz": "1/s",
    **{f"{prefix}flops": f"{prefix}flop/s" for prefix in ("", "k", "m", "g", "t")},
}
_PER = re.compile(r"\s*/\s*|[\s_]+per[\s_]+", re.IGNORECASE)
_BITS = re.compile(r"[kKMGT]i?b")


def _word(text: str) -> Unit:
    return _KNOWN.get(text.lower(), Unit(text))


@cache
def parse(text: str) -> Unit:
    """A unit that is not known keeps its name, and has no direction."""
    # Go's results can carry further metrics behind a tab.
    text = text.strip().partition("\t")[0].strip()
    parts = _PER.split(_SHORTHANDS.get(text.lower(), text))
    if len(parts) != 2:
        return _word(text)
    above, below = _word(parts[0]), _word(parts[1])
    if _BITS.fullmatch(parts[0]):  # in a rate, a small b means bits
        above = Unit(parts[0])
    if below.base == "s" and above.base != "s":
        return Unit(f"{above.base or 1}/s", above.times * below.per, above.per * below.times)
    if above.base in ("s", "B") and below.base != "s":
        per_call = below.base in ("ops", "iter", "call", "run")
        name = above.base if per_call else f"{above.base}/{below.base.removesuffix('s')}"
        return Unit(name, above.times / below.times, above.per) if name[-2:] != "/s" else Unit(text)
    return Unit(text)


def is_noun(word: str) -> bool:
    """Whether the word names something that is counted per second."""
    return word.lower() in _KNOWN and _word(word).base != "s"
