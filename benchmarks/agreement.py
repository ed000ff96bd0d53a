"""Compares Paceline's harness with torch.utils.benchmark on the same step.

Usage: python benchmarks/agreement.py DEVICE [NETWORK...]

It covers the named networks and audio. The two tools take turns in one process, because each
process has a bias of its own.
"""

import sys
from dataclasses import asdict
from statistics import median

import torch.utils.benchmark
from paceline.collectors import cache, sampling
from paceline.collectors.worker.server import Session

TURNS, THREADS = 5, 2


def main(device, *networks):
    params = {"cnn": {"network": list(networks)}}
    settings = {"root": ".", "params": params, "quick": False, "threads": THREADS}
    session = Session(settings | {"cache": cache.location(), "built": False, "onnxruntime_web": ""})
    for job in [*session.cases("cnn", [device]), *session.cases("audio", [device])]:
        case = job["case"]
        session.start(job["source"], case["name"], job["setup"]["runtime"], device, case["params"])
        step = {"step": session._run}
        timer = torch.utils.benchmark.Timer("step()", globals=step, num_threads=THREADS)
        ours, theirs = [], []
        for _ in range(TURNS):
            ours.append(median(session.measure(asdict(sampling.FULL))[0]))
            theirs.append(timer.blocked_autorange(min_run_time=0.2).median)
        own, other = median(ours) * 1e3, median(theirs) * 1e3
        print(case["name"], case["params"], f"{own:.4g} ms, torch {other:.4g} ms,", end=" ")
        print(f"{own / other - 1:+.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
