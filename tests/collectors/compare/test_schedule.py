"""Where a comparison's time goes. The harness's clock moves only when a case is set up."""

import ast
import random
import threading
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest

from paceline_collectors.compare import budget, estimates, plain_pairs, schedule, stopping_rule
from paceline_collectors.compare.budget import Budget
from paceline_collectors.compare.estimates import Estimate
from paceline_collectors.compare.stopping_rule import Claim
from paceline_collectors.measure import discovery, parents, trial
from paceline_collectors.measure.sides import Both, Side
from paceline_collectors.project import Project, Revision
from paceline_collectors.results import public
from paceline_collectors.results.format import Case, Machine, Pair, Paired, Run
from paceline_collectors.worker import repeating, usage
from paceline_collectors.worker.protocol import Scan
from paceline_reporter.findings.comparison import Comparison
from paceline_reporter.output.terminal import show_comparison
from repos import FAKE_BENCH, FAKE_CLOCK

CASES = 12
BENCH = (
    FAKE_CLOCK
    + "from paceline import workload\n"
    + "".join(
        f"@workload\ndef case{n}(): return lambda: spend(cost.of{n}())\n" for n in range(CASES)
    )
)


def costs(more="", **changed):
    return more + "".join(f"def of{n}(): return {changed.get(f'of{n}', 1)}\n" for n in range(CASES))


@pytest.fixture
def compare(repo, monkeypatch):
    """Each set-up takes `dear` seconds for its case, or else one."""

    def compare(head, allowed, dear=None, stop_at=None, base=None, importing=0):
        now, started, told = [0.0], [], []
        clock = type("Clock", (), {"monotonic": lambda: now[0]})
        for module in (budget, schedule, plain_pairs, schedule.given_values, trial):
            monkeypatch.setattr(module, "time", clock, raising=False)
        for module in ("compare.batches", "compare.aided_pairs"):
            monkeypatch.setattr(f"paceline_collectors.{module}.time", clock)
        start = trial.Trial.start

        def timed_start(self, jobs, **named):
            self.deadline, name = float("inf"), next(iter(jobs.values())).case.name
            if name == stop_at:
                raise KeyboardInterrupt
            started.append(name)
            now[0] += (dear or {}).get(name, 1) * len(self.sides) * 0.1
            start(self, jobs, **named)

        def import_ahead(self, jobs):  # both sides at once
            together.wait()
            now[0] += importing * (Side.HEAD in jobs)
            together.wait()
            return 0

        together = threading.Barrier(2)
        monkeypatch.setattr(trial.Trial, "start", timed_start)
        listing = SimpleNamespace(discover=lambda snapshot, deadline: discovery.discover(snapshot))
        monkeypatch.setattr(schedule.planning, "discovery", listing)
        monkeypatch.setattr(trial.Trial, "import_ahead", import_ahead)
        commits = (
            repo.commit({"bench.py": BENCH, "cost.py": costs()} | (base or {})),
            repo.commit(head),
        )
        project = Project(repo.path, repo.path, ("bench.py",))
        listener = schedule.Listener(found=told.append, say=told.append)
        run = schedule.compare(
            Both(project, project),
            Both(*map(Revision, commits)),
            listener,
            allowed,
            schedule.Terms(project.thresholds, None),
            profile=False,
            files=list(head),
        )
        parents.close_all()
        return {pair.head.name: pair for pair in run.paired.pairs}, started, told, now[0], run

    return compare


def test_a_short_budget_goes_to_the_cases_that_use_changed_code(compare):
    head = {"cost.py": costs(of3=1.05, of9="2 - 1")}
    pairs, started, told, spent, _ = compare(head, Budget(15, stretches=False))
    assert list(dict.fromkeys(started[: 2 * CASES])) == list(pairs)
    assert set(started[2 * CASES :]) == {"case3", "case9"}
    assert [name for name, pair in pairs.items() if pair.verdict != "unchanged"] == ["case3"]
    assert sum(pair.note == public.UNTOUCHED for pair in pairs.values()) == CASES - 2
    assert ([run.paired.pairs[0].head.name for run in told], spent < 15) == (["case3"], True)


@pytest.mark.parametrize(
    "head",
    [{"cost.py": costs("LIMIT = 1\n")}, {"model.onnx": "other weights"}],
    ids=["module-level code", "data"],
)
def test_a_doubt_is_no_pass_and_what_did_not_fit_is_named(compare, head):
    pairs, _, _, spent, _ = compare(head, Budget(3, stretches=False))
    assert {pair.verdict for pair in pairs.values()} == {"inconclusive"}
    assert (pairs["case11"].note in map(public.UNFIT.format, (4, 5)), spent <= 3) == (True, True)


def test_slow_imports_keep_no_forked_pair_out_of_the_budget(compare):
    base = {"bench.py": FAKE_BENCH, "cost.py": "SECONDS = 0.01"}
    head, budget = {"cost.py": "SECONDS = 0.02 / 2"}, Budget(45, stretches=False)
    pairs, _, _, spent, _ = compare(head, budget, base=base, importing=25)
    assert (pairs["decode"].verdict, spent < 45) == ("unchanged", True)


def test_a_slow_steps_later_processes_share_their_time_to_look_for_stalls(compare, monkeypatch):
    scanned, ask = [], trial.Trial.ask

    def noted(self, side, request):
        scanned.extend([request.calls] if isinstance(request, Scan) and side is Side.HEAD else [])
        return ask(self, side, request)

    monkeypatch.setattr(trial.Trial, "ask", noted)
    base = {"bench.py": FAKE_BENCH, "cost.py": "SECONDS = 0.125"}
    pairs, *_ = compare({"cost.py": "SECONDS = 1 / 8"}, Budget(45, stretches=False), base=base)
    assert (pairs["decode"].verdict, scanned[:3]) == ("unchanged", [30, 15, 1])


def test_a_look_counts_though_only_one_side_could_spare_its_reset(compare, monkeypatch):
    start = trial.Trial.start

    def spared_on_the_base(self, jobs, **named):
        start(self, jobs, **named)
        self.started = {s: replace(v, spares_reset=s is Side.BASE) for s, v in self.started.items()}

    monkeypatch.setattr(trial.Trial, "start", spared_on_the_base)
    pairs, *_ = compare({"cost.py": costs(of3=1.05)}, Budget(8, stretches=False))
    assert sum(pair.note == public.UNTOUCHED for pair in pairs.values()) == CASES - 1


def test_a_case_that_lists_a_folder_uses_the_files_that_are_added_to_it(compare):
    base = {
        "pages/a.md": "",
        "cost.py": costs(
            "import glob, os\n",
            of1="len(glob.glob('nowhere/*')) + 1",
            of2="len(os.listdir('pages')) / 10 + 1",
        ),
    }
    pairs, *_ = compare({"pages/b.md": ""}, Budget(12, stretches=False), base=base)
    assert (pairs["case2"].verdict, pairs["case1"].note) == ("regression", public.UNTOUCHED)


def test_time_that_is_left_finds_a_function_that_only_a_later_call_reaches(compare):
    late = "calls = []\ndef shard(): return {}\n"
    step = "0.005 + (calls.append(1) or len(calls) % 50 == 0 and shard())"
    base, head = ({"cost.py": costs(late.format(stall), of5=step)} for stall in (0, 0.3))
    pairs, *_ = compare(head, Budget(40, stretches=False), base=base)
    assert "regression" in {metric.verdict for metric in pairs["case5"].metrics}


def test_a_step_that_calls_changed_code_goes_before_a_set_up_that_does(compare):
    bench = BENCH.replace("def case1(): return", "def case1(): cost.of7(); return")
    head = {"cost.py": costs(of7=1.05)}
    _, started, *_ = compare(head, Budget(15, stretches=False), base={"bench.py": bench})
    assert list(dict.fromkeys(started[2 * CASES :])) == ["case7", "case1"]


def test_a_short_budget_goes_to_quick_cases_before_one_that_would_take_most_of_it(compare):
    head = {"cost.py": costs(of0=1.05, of3=1.05, of4=1.05)}
    pairs, *_ = compare(head, Budget(18, stretches=False), dear={"case0": 15})
    assert [pairs[name].verdict for name in ("case3", "case4")] == ["regression"] * 2


def test_a_gross_change_is_decided_at_once_and_outlasts_an_interrupt(compare):
    pairs, _, _, _, run = compare({"cost.py": costs(of1=3)}, Budget(), stop_at="case2")
    assert (pairs["case1"].verdict, pairs["case5"].note) == ("regression", public.UNSTARTED)
    assert "interrupted" in Comparison(run).caveat


def test_a_default_budget_stretches_for_a_slow_case_and_says_so(compare):
    pairs, _, told, spent, _ = compare({"cost.py": costs(of0=1.1)}, Budget(10), dear={"case0": 40})
    assert (pairs["case0"].verdict, spent > 30) == ("regression", True)
    assert told[0].startswith("case0 ")


def marks(old, new):
    tree = usage.marked(new.encode(), old.encode())
    return tree and ast.unparse(tree).count("__paceline_used__")


@pytest.mark.parametrize(
    ("new", "count"),
    [
        ("# moved\n\nclass A:\n  def f(self, x=1): return 1\ndef g(): pass", 0),
        ("class A:\n  def f(self, x=1): return 2\ndef g(): pass", 1),
        ("class A:\n  def f(self, x=2): return 1\ndef g(): pass", None),
        ("class A:\n  def f(self, x=1): return 1\n@cache\ndef g(): pass", None),
        ("class A:\n  def f(self, x=1): return 1\ndef g(): 'a prompt'", None),
        ("class A(B):\n  def f(self, x=1): return 1\ndef g(): pass", None),
    ],
)
def test_only_a_change_within_functions_can_be_told_by_their_calls(new, count):
    assert marks("class A:\n  def f(self, x=1): return 1\ndef g(): pass", new) == count


@pytest.mark.parametrize(
    ("step", "is_repeatable"),
    [
        (lambda state, hidden: sum(state), True),
        (lambda state, hidden: state.sort(), False),
        (lambda state, hidden: hidden or hidden.append(sum(state)), False),
        (lambda state, hidden: __import__("os").getcwd(), False),
    ],
    ids=["reads", "sorts in place", "fills a cache elsewhere", "asks the system"],
)
def test_a_step_goes_without_its_reset_only_if_it_leaves_its_input(
    step, is_repeatable, monkeypatch
):
    monkeypatch.setattr(repeating.stopwatch, "clock", lambda: 0)
    state, hidden = [], []

    def reset():
        state[:], hidden[:] = [3, 1, 2], []

    assert (
        repeating.is_repeatable(lambda: step(state, hidden), reset, lambda: state) is is_repeatable
    )


def test_the_budget_also_ends_a_file_that_never_finishes_loading(repo):
    repo.costs(1, 2)
    repo.write({"bench.py": "import threading\nthreading.Event().wait()"})
    (result,) = repo.compared("HEAD~", "HEAD", "--budget", "0.1", code=4)
    assert (result["series"], result["notes"][0]) == ("bench.py", public.UNSTARTED)


ASV = """
import os
import clock, cost

class Suite:
    def setup(self):
        self.items = list(range(cost.ITEMS))
        clock.spend(0.01), print(os.getpid(), file=open(os.environ["SET_UPS"], "a"))

    def time_reading(self):
        clock.spend(1e-8 * len(self.items))

    def time_draining(self):
        assert self.items, "timed on what is left"
        clock.spend(1e-6 * len(self.items)), self.items.clear()
"""


def test_an_asv_benchmark_is_set_up_again_only_if_it_changes_its_input(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("SET_UPS", str(count := tmp_path / "set-ups"))
    repo.write({"benchmarks/__init__.py": ASV, "asv.conf.json": '{"version": 1, "repo": "."}'})
    repo.write({"clock.py": FAKE_CLOCK})
    for items in (100, 10_000):
        repo.commit({"cost.py": f"ITEMS = {items}"})
    (result,) = repo.compared("HEAD~", "--workload", "*reading", code=1)
    by_process = [*Counter(count.read_text().split()).values()]
    # How many processes the sampler takes after these depends on the real clock.
    assert sum(by_process[: 2 * result["process_pairs"]]) <= 12
    assert max(by_process) <= 2
    assert repo.compared("HEAD~", "--workload", "*draining", code=1)[0]["verdict"] == "regression"


def test_a_benchmark_with_a_dear_set_up_that_the_base_cannot_run_is_new(
    repo, tmp_path, monkeypatch
):
    monkeypatch.setenv("SET_UPS", str(tmp_path / "set-ups"))
    repo.write({"asv.conf.json": '{"version": 1, "repo": "."}', "clock.py": FAKE_CLOCK})
    repo.commit({"benchmarks/__init__.py": ASV, "cost.py": "ITEMS = 100"})
    suite = ASV + "\n    def time_added(self):\n        clock.spend(cost.ADDED)\n"
    repo.commit({"benchmarks/__init__.py": suite, "cost.py": "ITEMS = 100\nADDED = 0.001"})
    found = repo.json("compare", "HEAD~", "--workload", "*added")
    assert [each["new"] for each in found["skipped"]] == [True]


def test_three_pairs_say_more_beside_like_cases_but_alarm_no_more_often():
    seeded, chance = random.Random(0), stopping_rule.chance_of(1, are_metrics=False)

    def verdicts(truth, spreads):
        cases = [[Estimate(seeded.gauss(truth, s)) for _ in range(3)] for s in spreads]
        claim = Claim(0.01, 0.01, chance, witnesses=1, prior=estimates.prior_of(cases))
        found = (stopping_rule.decide(case, claim, final=False) for case in cases)
        return sum(bool(each and each.verdict == "regression") for each in found)

    assert verdicts(0.05, [0.005] * 3) <= 1
    assert verdicts(0.05, [0.005] * 30) >= 27
    mixed = ([seeded.choice([0.003, 0.01, 0.03]) for _ in range(20)] for _ in range(200))
    assert sum(verdicts(0.01, spreads) for spreads in mixed) <= 20 * 200 * chance


def test_a_long_table_folds_what_is_unchanged_and_fits_a_log(capsys):
    def pair(n, verdict, ratio):
        name = f"benchmark_algorithms.UndirectedAlgorithmBenchmarks.time_tarjan_scc{n}"
        base, head = (Case(name, samples=[[value]]) for value in (0.01, 0.01 * ratio))
        return Pair(base, head, verdict, ratio, ratio / 1.01, ratio * 1.01)

    pairs = [pair(n, "unchanged", 1) for n in range(30)] + [pair(30, "regression", 1.3)]
    run = Run(
        format=1, commit="a" * 40, date=None, machine=Machine(), paired=Paired("b" * 40, pairs)
    )
    show_comparison(Comparison(run))
    lines = capsys.readouterr().out.splitlines()
    assert (max(map(len, lines)) <= 100, len(lines) < 10) == (True, True)
    assert [lines[1][-5:], lines[2].split()[:3], lines[3].split(";")[0]] == [
        "scc30",
        ["regression", "30%", "slower"],
        "30 unchanged",
    ]
