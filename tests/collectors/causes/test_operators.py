"""Naming the operator."""

import itertools
import shutil
import sys
from types import SimpleNamespace

import pytest

from paceline_collectors.causes import operators
from paceline_collectors.causes.shares import Change
from paceline_collectors.measure.sides import Both
from paceline_collectors.worker import profilers
from profiles import explained
from repos import ROOT


def profile_of(repo, device=()):
    """By call counts and gross sizes, so that the machine's speed does not matter."""
    return explained(repo, Change(1e-5, 100, 1.2), device)


def test_the_examples_expand_kernel_heads_the_operator_list(repo):
    example = ROOT / "examples/kernel_regression"
    sys.path.insert(0, str(example))
    import run

    shutil.copytree(example / "project", repo.path, dirs_exist_ok=True)
    repo.commit()
    slow = run.SLOW.replace("length, 8)", "length, 1)")
    repo.commit({"kernels.py": (repo.path / "kernels.py").read_text().replace(run.FAST, slow)})
    assert profile_of(repo).operators[0].name.startswith("expand (kernels.py:")


ONNX_BENCH = """
import numpy as np, onnx.parser, pathlib
from size import ROWS
from paceline import workload

@workload(runtime="onnxruntime")
def graph(backend):
    text = '''<ir_version: 8, opset_import: ["": 17]> g (float[1, 256] x) => (float[1, 256] y) {
        shape = Constant<value = int64[2] {%d, 256}>()
        wide = Expand(x, shape)
        first = Constant<value = int64[1] {0}>()
        row = Gather(wide, first)
        y = Softmax(row)
    }''' % ROWS
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    session = backend.session(pathlib.Path("model.onnx").resolve())
    return session.step([{"x": np.ones((1, 256), "f")}], "y")
"""


@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        "webgpu-software",
        pytest.param("wasm", marks=pytest.mark.network),
        pytest.param("browser-webgpu-software", marks=[pytest.mark.network, pytest.mark.slow]),
    ],
)
@pytest.mark.slow
def test_the_changed_operator_heads_an_onnx_profile_or_none_is_blamed(repo, device):
    repo.commit({"bench.py": ONNX_BENCH, "size.py": "ROWS = 2"})
    repo.commit({"size.py": "ROWS = 30_000"})
    profile = profile_of(repo, (device,))
    if device == "webgpu-software":  # the plugin hands out no GPU timestamps
        assert (profile.operators, "only host time" in profile.note) == ([], True)
    else:
        assert profile.operators[0].name == "Expand"


def test_torch_operators_are_counted():
    import torch

    x = torch.ones(8, 8)
    assert profilers.torch_pass([lambda: x @ x @ x] * 3, 3).operators["aten::mm"][1] == 2


@pytest.mark.slow
def test_a_torch_step_is_explained_by_its_operator(repo):
    bench = """
    import torch
    from paceline import workload
    from size import ROWS

    @workload(runtime="torch")
    def step():
        x = torch.ones(ROWS, 256)
        return lambda: (x @ x.T)[0].sin()
    """
    repo.commit({"bench.py": bench, "size.py": "ROWS = 2"})
    repo.commit({"size.py": "ROWS = 1000"})
    profile = profile_of(repo)
    assert (profile.profiler, profile.operators[0].name) == ("torch.profiler", "aten::mm")


@pytest.mark.slow
def test_a_jitted_jax_function_is_explained_by_its_operator(repo):
    bench = """
    import jax, jax.numpy as jnp
    from paceline import workload
    from size import ROWS

    @workload
    def step():
        x = jnp.ones((ROWS, 256))
        def model(x): return jnp.sort(x)
        jitted = jax.jit(model)
        return lambda: jitted(x)
    """
    repo.commit({"bench.py": bench, "size.py": "ROWS = 1"})
    repo.commit({"size.py": "ROWS = 1000"})
    profile = explained(repo, Change(1e-3, 100, 2), runtimes=["jax"])
    assert (profile.profiler, profile.operators[0].name[:15]) == ("jax.profiler", "jit_model: sort")


def test_annotations_are_no_operators():
    import torch

    def step():
        with torch.profiler.record_function("my layer"):
            torch.ones(2)

    assert "my layer" not in profilers.torch_pass([step], 1).operators


SECONDS = itertools.count()


def event(name, device, own=0, launcher=0, micros=0, is_annotation=False):
    values = {
        "name": name,
        "device_type": device,
        "correlation_id": own,
        "linked_correlation_id": launcher,
        "start_ns": next(SECONDS) * 10**9,
        "duration_ns": micros * 1000,
        "is_user_annotation": is_annotation,
    }
    return SimpleNamespace(**{key: lambda value=value: value for key, value in values.items()})


def test_a_kernel_goes_by_its_aten_operator_or_its_own_name():
    events = [
        event("aten::mm", "host", own=1),
        event("cudaLaunchKernel", "host", own=2, launcher=1),
        event("Optimizer.step#Adam.step", "host", own=2, is_annotation=True),
        event("aten::copy_", "host", own=3),
        event("Optimizer.step#Adam.step", "gpu", micros=900, is_annotation=True),
        *(event("gemm", "gpu", launcher=1, micros=10) for _ in range(2)),
        event("triton_poi_fused_add_0", "gpu", launcher=2, micros=5),
        event("void (anonymous namespace)::rope<float>(float*, int)", "gpu", micros=3),
        event("Memcpy DtoH (Device -> Pageable)", "gpu", launcher=3, micros=70),
    ]
    found = profilers.kernels_pass(events, "host", 1)
    assert {name: (round(s * 1e6), calls) for name, (s, calls) in found.operators.items()} == {
        "aten::mm": (20, 1),
        "triton_poi_fused_add_0": (5, 1),
        "rope": (3, 1),
        "aten::copy_": (70, 1),
    }
    assert (found.device_time, found.launches) == (pytest.approx(28e-6), 4)


@pytest.mark.parametrize(
    ("before", "after", "line"),
    [
        ({"Gelu": (6, 6)}, {"BiasGelu": (5, 6)}, "Gelu → BiasGelu"),
        (
            {"Gelu": (4, 6), "Add": (6, 18)},
            {"BiasGelu": (5, 6), "Add": (4, 12)},
            "Add + Gelu → BiasGelu",
        ),
        ({"Erf": (2, 6), "Div": (4, 6)}, {"Gelu": (5, 6)}, "Div + Erf → Gelu"),
    ],
)
def test_a_fused_operator_is_one_line_with_the_net_change(before, after, line):
    found = operators.account(
        [Both(before | {"MatMul": (20, 9)}, after | {"MatMul": (16, 9)})], Change(50, 0.9, 0.9)
    ).operators
    assert [(op.name, op.after - op.before) for op in found] == [("MatMul", -4), (line, -1)]


@pytest.mark.network
@pytest.mark.slow
def test_a_webgpu_cases_device_time_and_launches_enter_the_history(repo):
    repo.commit({"bench.py": ONNX_BENCH, "size.py": "ROWS = 3000"})
    repo.paceline("run", "--quick", "--device", "browser-webgpu-software")
    assert (len(repo.export("device time")), repo.values("launches")) == (1, [3])
