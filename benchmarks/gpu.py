"""`paceline compare` and `bisect` on a CUDA GPU.

Usage: python benchmarks/gpu.py verdicts REPOSITORY [TRIALS]
       python benchmarks/gpu.py changes REPOSITORY...
       python benchmarks/gpu.py bursts REPOSITORY
       python benchmarks/gpu.py small [TRIALS]
       python benchmarks/gpu.py bisect [TRIALS]
       python benchmarks/gpu.py others [NAME...]

verdicts  REPOSITORY has the tags base, same (a no-op) and slower (every case is slower)
changes   each REPOSITORY has the tags base, same and head; the budget is 45 s
bursts    `run` on a free card, then `run` and `verdicts` beside a job that fills it in bursts;
          it deletes REPOSITORY/results
small     a no-op and a 4% slowdown of a launch-bound decoder, against starting torch on CUDA
bisect    a 4% slowdown of a launch-bound decoder, among 16 commits
others    a no-op and a slowdown of each of: triton, compiled, llm
"""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

from paceline_collectors.results import store

DECODER = """
import torch
from paceline import workload
from work import EXTRA

@workload(runtime="torch", devices=["cuda"])
def decoder(device):
    weight = torch.randn(512, 512, device=device, dtype=torch.half) / 23
    start = torch.randn(1, 512, device=device, dtype=torch.half)
    def step():
        x = start
        for _ in range(100 + EXTRA):
            x = torch.nn.functional.layer_norm(x + torch.nn.functional.silu(x @ weight), (512,))
        return x.cpu()
    return step
"""
TRITON = """
import torch, triton, triton.language as tl
from paceline import workload
from work import EXTRA

@triton.jit
def softmax_rows(source, target, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    row = tl.load(source + at)
    row = tl.exp(row - tl.max(row, 0))
    tl.store(target + at, row / tl.sum(row, 0))

@workload
def softmax():
    x = torch.randn(200 * (100 + EXTRA), 2048, device="cuda")
    y = torch.empty_like(x)
    return lambda: softmax_rows[(len(x),)](x, y, 2048) and None
"""
COMPILED = """
import torch
from paceline import workload
from work import EXTRA

@workload
def compiled():
    layers = [torch.nn.Linear(1024, 4096), torch.nn.GELU(), torch.nn.Linear(4096, 1024)]
    model = torch.compile(torch.nn.Sequential(*layers, torch.nn.LayerNorm(1024)).cuda().half())
    x = torch.randn(256 * (100 + EXTRA), 1024, device="cuda", dtype=torch.half)
    return torch.no_grad()(lambda: model(x))
"""
# The built-in, with more work in one of its layers.
LLM = """
import torch
from paceline import workload
from paceline_collectors.workloads import llm
from work import EXTRA

@workload(runtime="torch", devices=["cuda"], work=32, unit="tokens")
def decode(backend):
    silu = torch.nn.functional.silu
    def slower(x, inplace=False):
        for _ in range(EXTRA):
            x = x * 1
        return silu(x)
    torch.nn.functional.silu = slower
    return llm.on_torch(backend, "seeded-1b", "fp16", "decode", 32)
"""
NEIGHBOUR = """
import random, time, torch
x = torch.randn(8192, 8192, device="cuda", dtype=torch.half)
print(flush=True)
while True:
    end = time.monotonic() + random.uniform(0.1, 0.6)
    while time.monotonic() < end:
        (x @ x).sum().item()
    time.sleep(random.uniform(0.1, 0.6))
"""
OTHERS = {"triton": TRITON, "compiled": COMPILED, "llm": LLM}


def paceline(folder, *arguments):
    start = time.perf_counter()
    command = [sys.executable, "-m", "paceline", *arguments, "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.stdout, done.stderr
    return json.loads(done.stdout), time.perf_counter() - start


def history(folder, bench, extras):
    def git(*arguments):
        who = ("-c", "user.name=x", "-c", "user.email=x@x.invalid")
        return subprocess.check_output(["git", *who, *arguments], cwd=folder, text=True).strip()

    git("init", "-q", "-b", "main")
    Path(folder, "bench.py").write_text(bench)
    commits = []
    for number, extra in enumerate(extras):
        Path(folder, "work.py").write_text(f"EXTRA = {extra}  # {number}\n")
        git("add", "bench.py", "work.py")
        git("commit", "-qm", str(number))
        commits.append(git("rev-parse", "HEAD"))
    return commits


def show(found, seconds):
    print(f"{seconds:.1f} s, {found['status']}")
    for result in found["results"]:
        if result["metric"] in (None, "device time") or result["verdict"] != "unchanged":
            size = "" if result["change"] is None else f"{result['change']:+.1%}"
            operators = [operator["name"] for operator in result["operators"][:1]]
            facts = (
                result["verdict"],
                size,
                f"{result['process_pairs']} pairs",
                *result["notes"],
                *operators,
            )
            print(f"  {result['series']}: {', '.join(facts)}", flush=True)


def verdicts(folder, trials=10, *options):
    tally, times = Counter(), []
    for head, right in [("same", "unchanged"), ("slower", "regression")] * int(trials):
        found, seconds = paceline(folder, "compare", "base", head, *options)
        show(found, seconds)
        times.append(seconds)
        slower = {
            r["series"].partition(" / ")[0]
            for r in found["results"]
            if r["verdict"] == "regression"
        }
        for result in found["results"]:
            if not result["metric"]:
                # Slower kernels count, even where the host hides them.
                result["verdict"] = (
                    "regression" if result["series"] in slower else result["verdict"]
                )
                tally[
                    "right" if result["verdict"] == right else f"{result['verdict']} for {right}"
                ] += 1
            elif head == "same" and result["verdict"] != "unchanged":
                tally[f"{result['metric']}: {result['verdict']} for unchanged"] += 1
    print(dict(tally), f"median {median(times):.1f} s, at most {max(times):.1f} s")


def changes(*folders):
    for folder in folders:
        for head in ("head", "same"):
            print(f"{Path(folder).name}, {head}:", end=" ")
            show(*paceline(folder, "compare", "base", head, "--budget", "45"))


def stored(folder, tag, title):
    shutil.rmtree(results := Path(folder, "results"), ignore_errors=True)
    command = [sys.executable, "-m", "paceline", "run", "--commits", tag]
    subprocess.run(command, cwd=folder, capture_output=True, check=True)
    for case in (case for run in store.load(results, {}) for case in run.cases):
        mark = case.spoiled_by or f"disturbed by {case.disturbed:.0%}" * bool(case.disturbed)
        print(f"{title}, {case.name}: {case.seconds():.4g} s {mark}", flush=True)


def bursts(folder):
    stored(folder, "base", "free")
    with subprocess.Popen([sys.executable, "-c", NEIGHBOUR], stdout=subprocess.PIPE) as neighbour:
        try:
            neighbour.stdout.readline()
            stored(folder, "same", "shared")
            verdicts(folder, 1, "--budget", "45")
        finally:
            neighbour.kill()


def small(trials=1):
    with tempfile.TemporaryDirectory() as folder:
        base, *heads = history(folder, DECODER, [0, 0, 4])
        for head in heads * int(trials):
            start = time.perf_counter()
            subprocess.run([sys.executable, "-c", "import torch; torch.ones(1).cuda()"], check=True)
            floor = time.perf_counter() - start
            found, seconds = paceline(folder, "compare", base, head)
            print(f"{seconds / floor:.1f} times a start of {floor:.1f} s:", end=" ")
            show(found, seconds)


def bisect(trials=3):
    for _ in range(int(trials)):
        with tempfile.TemporaryDirectory() as folder:
            culprit = random.randrange(1, 17)
            commits = history(folder, DECODER, [4 if n >= culprit else 0 for n in range(17)])
            found, seconds = paceline(folder, "bisect", commits[0], commits[-1])
            verdict = "right" if found["commit"] == commits[culprit] else f"wrong: {found}"
            print(f"commit {culprit}: {verdict}, by {found['series']}, {seconds:.0f} s", flush=True)


def others(*names):
    for name in names or OTHERS:
        with tempfile.TemporaryDirectory() as folder:
            base, *heads = history(folder, OTHERS[name], [0, 0, 4])
            for head in heads:
                show(*paceline(folder, "compare", base, head, "--budget", "60"))


if __name__ == "__main__":
    modes = (verdicts, changes, bursts, small, bisect, others)
    {mode.__name__: mode for mode in modes}[sys.argv[1]](*sys.argv[2:])
