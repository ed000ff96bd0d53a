"""Compares Paceline's times with torch.utils.benchmark's on the same steps.

Usage, in a git repository: python benchmarks/agreement.py DEVICE [NETWORK...]

Each side is the median of three fresh processes, as a process has a bias of its own.
"""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from paceline.collectors import backends, client, harness, plan, slots
from paceline.collectors.worker import cases

from paceline import config

PROCESSES = 3


def torch_times(addresses, threads):
    import torch.utils.benchmark

    settings = {"root": ".", "params": {}, "quick": False}
    for address in addresses:
        workload, params = cases.find(**address, settings=settings)
        context = backends.Context(threads, Path(), Path())
        backend = backends.open_backend(address["runtime"], address["device"], context)
        given = {"device": backend.device, "backend": backend}
        step = cases.call_with(workload.set_up, given | params).run
        timer = torch.utils.benchmark.Timer("step()", globals={"step": step}, num_threads=threads)
        timer.timeit(3)
        yield timer.blocked_autorange(min_run_time=0.5).median


def main(device, *networks):
    wanted = [f"cnn[network={name},*" for name in networks or ["resnet18"]]
    project = config.find().project((*wanted, "audio"), (device,))
    with slots.prepared(project, project.working_tree()) as build:
        jobs = plan.discover(build)
        request = json.dumps([[job.address() for job in jobs], project.thread_count])
        ours, theirs = {}, []
        for case, setup in harness.measure(build, jobs, lambda job: None):
            ours[plan.series_name(case, setup)] = case.samples
        for _ in range(PROCESSES):
            env = os.environ | client.steady_variables(project.thread_count)
            command = [sys.executable, __file__, "--torch", request]
            answer = subprocess.check_output(command, env=env)
            theirs.append(json.loads(answer))
    for job, times in zip(jobs, zip(*theirs, strict=True), strict=True):
        own = statistics.median(map(statistics.median, ours[job.series]))
        other = statistics.median(times)
        print(
            f"{job.series}: {own * 1e3:.4g} ms, torch {other * 1e3:.4g} ms, {own / other - 1:+.1%}"
        )


if __name__ == "__main__":
    if sys.argv[1] == "--torch":
        print(json.dumps(list(torch_times(*json.loads(sys.argv[2])))))
    else:
        main(*sys.argv[1:])
