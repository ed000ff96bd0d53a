"""The built-in workloads, on real runtimes."""

import inspect
import subprocess
import sys

import numpy as np
import pytest

from paceline_collectors import backends
from paceline_collectors.metrics import OWN
from paceline_collectors.worker.checks import run_check
from paceline_collectors.workloads import audio, cnn, embedding, llm, mel

TINY = """
params.embedding = {model = "seeded-tiny", batch = 2, length = 8}
params.llm = {model = "seeded-tiny", tokens = 3}
"""


@pytest.fixture
def backend(tmp_path):
    from paceline_collectors.system import cache

    context = backends.Context(1, cache.location(), tmp_path)
    return lambda runtime: backends.open_backend(runtime, "cpu", context)


def output_of(step, factor=1):
    output = step.run()
    return [item * factor for item in output] if inspect.isgenerator(output) else output * factor


def verdict(step):
    return run_check(step.check, output_of(step))


SLOW, NETWORK = pytest.mark.slow, pytest.mark.network


@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        "webgpu-software",
        *(pytest.param(name, marks=NETWORK) for name in ("wasm", "browser-webgpu-software")),
    ],
)
@pytest.mark.slow
def test_embedding_and_llm_run_and_agree_with_the_cpu(repo, device):
    repo.commit({"paceline.toml": TINY})
    # Each case starts browsers of its own, so one precision must do there.
    fewer = ["--param", "precision=fp32"] if device.startswith(("wasm", "browser")) else []
    repo.paceline("run", "embedding", "llm", "--quick", "--device", device, *fewer)
    (run,) = repo.runs()
    assert {setup.device for setup in run.setups} == {device}
    assert all(case.check.passed and case.check.error is not None for case in run.cases)
    assert {(case.name, case.unit) for case in run.cases} == {
        ("embedding", "s"),
        ("llm", "tokens/s"),
    }
    decodes = [case for case in run.cases if case.params.get("phase") == "decode"]
    assert all(c.timing(OWN["first item"]) and c.timing(OWN["item p99"]) for c in decodes)


@pytest.mark.network
@pytest.mark.slow
def test_the_real_minilm_runs_in_each_precision(repo):
    repo.commit({"paceline.toml": "params.embedding.batch = 1"})
    repo.paceline("run", "embedding", "--quick", "--device", "cpu")
    files = {case.params["precision"]: case.notes["file"] for case in repo.cases()}
    assert (files["fp32"], files["int8"]) == ("onnx/model.onnx", "onnx/model_quantized.onnx")
    assert "fp16" in files["fp16"]


@pytest.mark.slow
def test_cnn_and_audio_run(repo):
    repo.commit(
        {"paceline.toml": "params.cnn = {network = 'mobilenet_v3_small', optimizer = 'adam'}"}
    )
    repo.paceline("run", "cnn", "audio", "--quick", "--device", "cpu")
    assert [case.check.passed for case in repo.cases()] == [True] * 3


@pytest.mark.parametrize("device", ["cuda", "webgpu", "browser-webgpu"])
def test_a_gpu_that_is_not_there_gets_no_time(repo, device):
    from paceline_collectors.system.machine import this_machine

    if this_machine().gpu:
        pytest.skip("this machine has a GPU")
    repo.commit({"paceline.toml": TINY})
    repo.paceline("run", "embedding", "--quick", "--device", device, code=3)
    assert {(case.status, bool(case.reason)) for case in repo.cases()} == {("skipped", True)}
    assert repo.export() == []


def test_a_workload_that_ignores_the_device_is_not_filed_under_it(repo):
    repo.costs(1)
    repo.paceline("run", "--device", "webgpu", "--device", "cuda", code=3)
    assert [case.status for case in repo.cases()] == ["skipped"] * 2
    assert "takes no `device`" in repo.cases()[1].reason


LIBROSAS_MEL = """
import sys, librosa, numpy as np
shape = {"sr": 16_000, "n_fft": 400, "hop_length": 160, "n_mels": 128}
np.save(sys.argv[1], librosa.feature.melspectrogram(
    y=np.load(sys.argv[1]), htk=True, norm=None, pad_mode="reflect", **shape))
"""


@SLOW  # Numba compiles for half a minute
def test_mel_values_match_librosa(tmp_path):
    signal, file = np.random.default_rng(0).normal(0, 0.1, mel.RATE), tmp_path / "values.npy"
    np.save(file, signal)
    subprocess.run([sys.executable, "-c", LIBROSAS_MEL, file], check=True)
    theirs = np.load(file)
    ours = mel.power(signal, mel.window(), mel.filter_bank())
    np.testing.assert_allclose(ours, theirs.T, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("implementation", [audio.on_cpu, audio.on_gpu])
@pytest.mark.slow
def test_a_wav_file_is_resampled_and_reported_on(backend, tmp_path, implementation):
    import soundfile

    tone = 0.9 * np.sin(2 * np.pi * 1000 * np.arange(44_100) / 44_100)
    soundfile.write(tmp_path / "tone.wav", np.stack([tone, tone], 1), 44_100)
    step = implementation(backend("torch"), 1, "tone.wav")
    assert step.run()[50].argmax() == mel.filter_bank()[25].argmax()  # bin 25 is 1 kHz
    report = verdict(step)
    assert report.passed
    assert {"frame", "mel bin", "value", "reference"} <= report.details.keys()


@pytest.mark.slow
def test_outputs_that_are_slightly_wrong_fail_each_built_in_check(backend):
    steps = [
        audio.on_cpu(backend("numpy"), 1),
        cnn.cnn("cpu", "resnet18", "infer", 2, 32),
        embedding.embedding(backend("onnxruntime"), "seeded-tiny", "fp32", 2, 8),
        llm.on_torch(backend("torch"), "seeded-tiny", "fp32", "decode", 3),
    ]
    for step in steps:
        assert verdict(step).passed
        assert not run_check(step.check, output_of(step, 1.01)).passed
        assert not run_check(step.check, output_of(step, float("nan"))).passed


def test_a_faster_but_wrong_kernel_is_a_regression(repo):
    bench = """
    import numpy as np
    from kernel import softmax
    from paceline import Step, agree, workload

    @workload
    def attention():
        x = np.linspace(0, 1, 50)
        return Step(lambda: softmax(x), lambda out: agree(out, np.exp(x) / np.exp(x).sum(), 1e-6))
    """
    right = "from numpy import exp\ndef softmax(x): return exp(x) / exp(x).sum()"
    repo.commit({"bench.py": bench, "kernel.py": right})
    wrong = repo.commit({"kernel.py": "def softmax(x): return (1 + x) / (1 + x).sum()"})
    repo.paceline("run", "--commits", "..HEAD", "--quick", code=3)
    (change,) = repo.json("check", code=1)["changes"]
    assert (change["kind"], change["what"], change["commit"]) == (
        "regression",
        "wrong output",
        wrong,
    )
    assert "wrong output" in repo.paceline("check", code=1).stdout
