"""Splitting a run loses nothing, whatever its names look like."""

import msgspec
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from histories import START
from paceline_collectors.results.format import Case, Machine, Run, Score
from paceline_collectors.results.splitting import Splitter

TRICKY = st.sampled_from(["samples", "calls", "memory", "timings", ',"samples":[[1]]', "]]", "\\"])
NUMBERS = st.lists(st.floats(0, 9), max_size=3)
CASES = st.builds(
    Case,
    name=TRICKY,
    params=st.dictionaries(TRICKY, TRICKY | st.integers(0, 9)),
    calls=st.integers(1, 2),
    memory=st.integers(0, 1),
    samples=st.lists(NUMBERS, max_size=2),
    notes=st.dictionaries(TRICKY, TRICKY),
    timings=st.lists(st.none() | st.integers(0, 9), max_size=3),
    scores=st.dictionaries(TRICKY, st.builds(Score, st.just("lower"), NUMBERS)),
)


@given(st.lists(CASES, max_size=4), st.sampled_from([-1, 2]))
def test_cases_and_numbers_add_up_to_the_run(cases, indent):
    run = Run(format=1, commit="a", date=START, machine=Machine(), cases=cases)
    split = Splitter().split(msgspec.json.format(msgspec.json.encode(run), indent=indent))
    joined = [
        replace(case, samples=own.samples, memory=own.memory, timings=own.timings or [], calls=1)
        for case, own in zip(split.run.cases, split.numbers, strict=True)
    ]
    assert joined == [replace(case, calls=1) for case in cases]
