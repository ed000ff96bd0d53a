"""`paceline.compare` on a slowdown of 3% and on a no-op, beside `torch.utils.benchmark` and, on a
CUDA card, Triton's `do_bench`.

Usage: python benchmarks/in_process.py [TRIALS]

The peers have no verdict, so they get the best one: slower if their medians lie over 1.5% apart.
"""

import sys
import time

import torch
from torch.utils.benchmark import Timer

import paceline

torch.set_num_threads(1)
HAS_CARD = torch.cuda.is_available()
X = torch.rand(1024, 1024, device="cuda") if HAS_CARD else torch.rand(128, 128)


def step(products):
    def run():
        for _ in range(products):
            X @ X

    return run


def by_paceline(a, b):
    return paceline.compare(a, b).verdict


def by_medians(median_of):
    def judge(a, b):
        old, new = median_of(a), median_of(b)
        return "regression" if new > 1.015 * old else "unchanged" if old < 1.015 * new else "other"

    return judge


def by_torch(seconds):
    def median_of(step):
        return (
            Timer("step()", globals={"step": step}).blocked_autorange(min_run_time=seconds).median
        )

    return by_medians(median_of)


def main(trials=20):
    tools = {"paceline": by_paceline, "blocked_autorange(0.2)": by_torch(0.2)}
    if HAS_CARD:
        from triton.testing import do_bench

        tools["do_bench"] = by_medians(lambda step: do_bench(step, return_mode="median"))
    else:
        tools["blocked_autorange(1)"] = by_torch(1)
    for name, judge in tools.items():
        start, truths = (
            time.perf_counter(),
            [(103, "regression"), (100, "unchanged")] * (trials // 2),
        )
        right = sum(judge(step(100), step(products)) == truth for products, truth in truths)
        each = (time.perf_counter() - start) / len(truths)
        print(f"{name}: {right} of {len(truths)} right, {each:.2f} s each", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
