"""What a profile is taken to say, from seeded samples."""

import random

import msgspec
import pytest

from paceline_collectors.causes import functions, graph, shares
from paceline_collectors.causes.edits import Edit
from paceline_collectors.causes.frames import OTHER_PROCESS, Frame, Origin, Samples
from paceline_collectors.causes.shares import Change
from paceline_collectors.measure.sides import Both
from paceline_collectors.results.format import Case, Operator, Pair, Profile
from paceline_reporter.findings import causes
from repos import FAKE_BENCH


def stack(*names):
    """A name that ends in `*` has been edited."""
    return tuple(
        Frame(n.strip("*"), "lib.py", 1, origin=Origin.CHANGED if "*" in n else Origin.PROJECT)
        for n in names
    )


def account(before, after, seed=0, samples=2000, measured=None):
    seeded, ratio = random.Random(seed), sum(after.values()) / sum(before.values())
    sides = (
        Samples(seeded.choices([*side], [*side.values()], k=samples)).dealt(40, in_stretches=True)
        for side in (before, after)
    )
    change = Change(sum(before.values()), measured or ratio, 1 + (ratio - 1) / 2)
    return functions.account([Both(*two) for two in zip(*sides, strict=True)], change)


def test_one_function_among_forty_that_slowed_too_gets_its_own_share():
    before = {stack("big"): 1} | {stack(f"small{n}"): 0.1 for n in range(40)}
    found = account(before, {s: 2 * seconds for s, seconds in before.items()}).operators[0]
    assert (found.name, (found.after - found.before) / 5) == (
        "big (lib.py:1)",
        pytest.approx(0.2, abs=0.05),
    )


def test_no_untouched_function_is_named_even_where_the_change_was_overrated():
    before = {stack(name): 3 for name in ("matmul", "attention", "rope")} | {stack("softmax"): 0.3}
    after = before | {stack("softmax"): 1.3}
    named = [
        [op.name for op in account(before, after, n, measured=1.15).operators] for n in range(40)
    ]
    assert named == [["softmax (lib.py:1)"]] * 40


@pytest.mark.parametrize(
    ("caller", "name"),
    [
        ("rope*", "rope (lib.py:1) in work (lib.py:1)"),
        ("rope", "work (lib.py:1), called by rope (lib.py:1)"),
    ],
)
def test_a_shared_helper_goes_with_the_caller_that_asks_more_of_it(caller, name):
    before = {stack("step", "matmul", "work"): 5, stack("step", caller, "work"): 1}
    found = account(before, before | {stack("step", caller, "work"): 3})
    assert [op.name for op in found.operators] == [name]


def test_a_function_that_has_only_got_a_new_caller_is_not_blamed():
    before = {stack("step*", "matmul"): 5}
    after = {stack("step*", "checked*", "matmul"): 5, stack("step*", "checked*"): 2}
    assert [op.name for op in account(before, after).operators] == ["checked (lib.py:1)"]


@pytest.mark.parametrize(("waited", "named"), [(0.5, "decode"), (0, "model")])
def test_another_process_counts_only_as_far_as_the_step_waits_for_it(waited, named):
    wait, beside = (*stack("step"), Frame("recv", "libc.so.6")), (OTHER_PROCESS, *stack("decode"))
    head = {stack("model"): 1 - waited, wait: waited, beside: 1.9}
    rounds = [Both({stack("model"): 1, beside: 0.8}, head)] * 4
    (found,) = functions.account(rounds, Change(5, 2, 1.8)).operators
    assert (found.name.split()[0], found.after - found.before) == (named, pytest.approx(5))


def test_a_graph_of_deep_and_varied_stacks_stays_small():
    seeded = random.Random(0)
    names = [f"{n}" * 50 for n in range(30)]
    stacks = {stack(*seeded.choices(names, k=seeded.randrange(1, 300))): 0.005 for _ in range(200)}
    nodes = graph.of(Both(stacks, stacks), Change(1, 1.1, 1.05))
    assert 1000 < len(msgspec.json.encode(nodes)) < 40_000


@pytest.mark.parametrize(
    ("old", "is_python", "found"),
    [
        ("class A:\n  def f(s): return 1\n  def g(s): return 0", True, {"A.f": 2}),
        (
            "int n;\nstatic void f(int a,\n  int b) {\n  g(1);\n}\nvoid g(int a) { }",
            False,
            {"f": 2},
        ),
        ("void f() {\n}\nint size = 1;\nvoid g(int a[1]);", False, {}),
    ],
)
def test_the_functions_that_an_edit_touches(old, is_python, found):
    assert Edit(old, old.replace("1", "2"), is_python=is_python).functions == found


@pytest.mark.parametrize(("change", "texts"), [(5, ["20%", "80%"]), (0, ["100%"])])
def test_a_share_is_of_the_measured_change_where_that_is_stored(change, texts):
    profile = Profile("py-spy", [Operator("big", 1, 2, 0, 0)], change=change)
    lines = causes.lines(Pair(Case("a"), Case("a"), "regression", 2, profile=profile))
    assert [line.text.split()[-4] for line in lines] == texts


@pytest.mark.parametrize(("output", "is_named"), [("KEPT", True), ("[1]", False), ("None", False)])
def test_a_slow_first_call_alone_is_no_sign_of_a_cache(repo, output, is_named):
    step = f"(spend(cost.SECONDS if now[0] else 5), {output})[1]\nKEPT = [1]"
    repo.commit(
        {"bench.py": FAKE_BENCH.replace("spend(cost.SECONDS)", step), "cost.py": "SECONDS = 0.01"}
    )
    assert ("a cache" in repo.paceline("run", "--quick").stdout) is is_named


def test_a_profile_goes_on_while_a_large_share_is_unproven():
    def lacks(share):
        error = shares.error_of([], [shares.Shift(share, 0.03, stands_out=False)])
        return shares.Account(error=error, most=1, rounds=8).lacks

    assert (lacks(0.13), lacks(0.05)) == (pytest.approx(1), 0)
