"""Compares Paceline's harness with torch.utils.benchmark on the same step.

Usage: python benchmarks/agreement.py DEVICE [NETWORK...]

It covers the named networks and audio. The two tools take turns in one process, because each
process has a bias of its own.
"""

import sys
from statistics import median

import torch.utils.benchmark

from paceline_collectors.builds import cache
from paceline_collectors.worker import sampling
from paceline_collectors.worker.protocol import Settings
from paceline_collectors.worker.session import Session

TURNS, THREADS = 5, 2


def main(device, *networks):
    folders = dict.fromkeys(("repository", "root", "tree", "folder"), ".")
    settings = Settings(
        **folders,
        built=False,
        sources=(),
        params={"cnn": {"network": list(networks)}},
        quick=False,
        threads=THREADS,
        cache=str(cache.location()),
        onnxruntime_web="",
    )
    session = Session(settings)
    for case in [*session.cases("cnn", (device,)), *session.cases("audio", (device,))]:
        session.start(case.address)
        step = {"step": session._run}
        timer = torch.utils.benchmark.Timer("step()", globals=step, num_threads=THREADS)
        ours, theirs = [], []
        for _ in range(TURNS):
            ours.append(median(session.measure(sampling.FULL).seconds))
            theirs.append(timer.blocked_autorange(min_run_time=0.2).median)
        own, other = median(ours) * 1e3, median(theirs) * 1e3
        print(
            case.address.name, case.address.params, f"{own:.4g} ms, torch {other:.4g} ms,", end=" "
        )
        print(f"{own / other - 1:+.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
