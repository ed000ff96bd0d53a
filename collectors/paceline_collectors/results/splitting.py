"""Reads a run as numbers, and what they are numbers of.

A history has millions of cases, but all that is not a number repeats from run to run. Decoding that
part only once makes reading several times as fast.
"""

import re
from typing import NamedTuple

import msgspec

from . import public
from .format import Case, Count, Run, Sample, Timings

# As Paceline writes them. Where they are written another way they stay in, which only costs time.
# Each field has a pattern of its own, since a literal start makes the search three times as quick.
_NUMBERS = {
    start: re.compile(start + rest)
    for start, rest in {
        b',"calls":': rb'\d+(?=,"(?:memory":\d+,")?samples":\[\[)',
        b',"memory":': rb'\d+(?=,"samples":\[\[)',
        b',"samples":': rb'\[\[[^"]*\]\]',
        b',"timings":': rb'\[[^]"]*\]',
        b',"more":': rb'\{(?:"[\w ]+":[-+.\de]+,?)*\}',
    }.items()
}


class Numbers(msgspec.Struct, gc=False):
    """Those fields of a `Case`."""

    samples: list[list[Sample]] = []
    memory: Count = 0
    timings: Timings | None = None
    more: dict[str, Sample] | None = None


class SplitRun(NamedTuple):
    # Its cases are shared with other runs, and only `numbers` has their numbers.
    run: Run
    numbers: list[Numbers]
    # Names the run wherever its file lies.
    id: str = ""


class _WithNumbers(Run):
    cases: list[Numbers] = msgspec.field(default_factory=list)  # type: ignore[assignment]


class _WithDescriptions(msgspec.Struct):
    cases: list[msgspec.Raw] = []


class Splitter(dict[bytes, Case]):
    """Holds each distinct case of the runs that it has read, without what is not public: format 1
    allows any text."""

    def __missing__(self, description: bytes) -> Case:
        return self.setdefault(
            description, public.case_of(msgspec.json.decode(description, type=Case))
        )

    def split(self, data: bytes) -> SplitRun:
        whole = msgspec.json.decode(data, type=_WithNumbers)
        for start, pattern in _NUMBERS.items():
            data = pattern.sub(b"", data) if start in data else data
        described = msgspec.json.decode(data, type=_WithDescriptions).cases
        cases = list(map(self.__getitem__, map(bytes, described)))
        fields = msgspec.structs.asdict(whole)
        fields["cases"] = []
        run = public.run_of(Run(**fields)) if whole.paired else Run(**fields)
        run.cases = cases
        return SplitRun(run, whole.cases)
