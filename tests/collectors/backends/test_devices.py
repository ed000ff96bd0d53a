"""A time is never filed under a device that did not do the work."""

import ctypes
import sys
from types import SimpleNamespace

import psutil
import pytest
from onnx import parser, save

from paceline_collectors import backends
from paceline_collectors.backends import adapters, chromium, cuda_trace, used_gpus
from paceline_collectors.builds import slots
from paceline_collectors.cuda import driver
from paceline_collectors.cuda.activity import Activity
from paceline_collectors.measure import discovery
from paceline_collectors.measure.worker_client import Worker
from paceline_collectors.project import Project
from paceline_collectors.system import host_memory
from paceline_collectors.worker.profilers import onnx_passes
from paceline_collectors.worker.protocol import Start

MODELS = {
    # No GPU provider has float64. A Constant is folded, and so runs nowhere.
    "double": "(double[1000,1000] x) => (y) "
    "{c = Constant<value=double {2}>() m = Mul(x,c) y = Add(m,x)}",
    "mixed": "(double[300,300] x, float[4] z) => (y, w) {y = Add(x,x) w = Exp(z)}",
    "unique": "(float[8] x) => (y) {e = Exp(x) y = Unique(e)}",
    "half": "(float16[64] x) => (y) {y = Exp(x)}",
    "fine": "(float[8,8] x) => (y, z) {s = Shape(x) y = Exp(x) z = Reshape(y,s)}",
}


def write(folder, *names):
    for name in names:
        header = '<ir_version: 8, opset_import: ["": 17]> g '
        save(parser.parse_model(header + MODELS[name]), folder.path / f"{name}.onnx")
    return [f"{name}.onnx" for name in names]


@pytest.mark.slow
def test_work_on_the_cpu_and_fp16_that_the_adapter_lacks_are_skipped_with_the_reason(folder):
    folder.paceline("run", *write(folder, *MODELS), "--quick", "--device", "webgpu-software")
    reasons = {case.name: case.reason for case in folder.cases()}
    assert "whole model on the CPU" in reasons["double"]
    assert "Add fell back" in reasons["mixed"]
    assert "no fp16" in reasons["half"]
    assert [row["series"].split()[0] for row in folder.export()] == ["fine"]


@pytest.mark.network
@pytest.mark.slow
def test_in_a_browser_too(folder):
    files = write(folder, "half", "unique")
    done = folder.paceline("run", *files, "--quick", "--device", "browser-webgpu-software", code=3)
    assert "no fp16" in done.stdout
    assert "Unique fell back" in done.stdout


def test_software_and_an_adapter_that_is_not_there_are_refused(folder):
    with pytest.raises(backends.UnavailableError, match="webgpu-software"):
        adapters.insist(adapters.Adapter("llvmpipe", is_gpu=False), "webgpu")
    done = folder.paceline("run", *write(folder, "fine"), "--device", "webgpu-software:7", code=3)
    assert "no adapter 7" in done.stdout


@pytest.mark.network
@pytest.mark.slow
def test_the_idle_sides_browser_is_frozen_too(repo):
    sources = tuple(write(repo, "fine"))
    repo.commit()
    project = Project(repo.path, repo.path, sources, devices=("wasm",))
    with slots.prepared(project, project.working_tree()) as snapshot:
        (job,) = discovery.discover(snapshot)
        with Worker(snapshot) as worker:
            worker.start(Start(job.address))
            browser = [p for p in psutil.Process().children(recursive=True) if "chrom" in p.name()]
            worker.pause()
            psutil.wait_procs(browser, timeout=0.5)  # a signal takes a moment to arrive
            assert {process.status() for process in browser} == {psutil.STATUS_STOPPED}


def test_a_cuda_kernel_belongs_to_the_node_that_launched_it():
    def node(operator, start):
        args = {"op_name": operator, "provider": "CUDAExecutionProvider"}
        return {"cat": "Node", "name": f"{operator}_kernel_time", "ts": start, "args": args}

    nodes = [node("MatMul", 100), node("Expand", 120)]
    launches = [(105, 30, "gemm"), (110, 2, "sum"), (125, 7, "copy")]
    kernels = [Activity(name, 0, micros * 1000, at * 1000) for at, micros, name in launches]
    events = cuda_trace.attributed(nodes, kernels)
    (found,) = onnx_passes(events, [1])
    assert found.operators == {"MatMul": (pytest.approx(32e-6), 2), "Expand": (7e-6, 1)}


def test_a_mac_gets_metal_its_peak_since_the_reset_and_no_wait_for_an_idle_gpu(monkeypatch):
    def proc_pid_rusage(pid, flavour, usage):
        usage[2 + 28], usage[2 + 33] = 900, 40  # after the UUID: the lifetime's, the interval's

    system = SimpleNamespace(proc_pid_rusage=proc_pid_rusage)
    mps = SimpleNamespace(is_available=lambda: True, current_allocated_memory=int, synchronize=id)
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(ctypes, "CDLL", lambda name: system)
    monkeypatch.setattr(driver, "in_use", list)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(mps=mps))
    assert "vulkan" not in " ".join(chromium.flags("browser-webgpu")).lower()
    assert (host_memory.peak(), used_gpus.synchronizer()) == (40, None)
    mps.current_allocated_memory = lambda: 1
    assert used_gpus.synchronizer() is id
