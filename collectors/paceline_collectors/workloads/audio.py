"""A log10 mel spectrogram, after MarkBase's AudioGPUTest: NumPy on the CPU, torch on a GPU."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..api import Step, workload
from ..backends import Backend
from ..backends.base import require
from . import mel


def _signal(backend: Backend, seconds: float, wav: str) -> mel.Array:
    """The first `seconds` of the file, repeated if it is shorter; with no file, a sine."""
    count = round(seconds * mel.RATE)
    if not wav:
        return (0.5 * np.sin(2 * np.pi * 440 * np.arange(count) / mel.RATE)).astype(np.float32)
    soundfile = require("soundfile", 'pip install "paceline[audio]"')
    signal = require("scipy.signal", 'pip install "paceline[audio]"')
    with soundfile.SoundFile(backend.context.resolve(wav)) as file:
        channels = file.read(math.ceil(seconds * file.samplerate), always_2d=True)
        mono = signal.resample_poly(channels.mean(axis=1), mel.RATE, file.samplerate)
    return np.resize(mono, count).astype(np.float32)


def _step(signal: mel.Array, linear: Callable[[], Any], logarithm: Callable[[Any], Any]) -> Step:
    def check(output: mel.Array) -> Any:
        power = linear()
        got = np.asarray(power.cpu() if hasattr(power, "cpu") else power)
        # float32 holds the logarithm too coarsely for the bound, so each stage is checked apart.
        if not np.allclose(output, np.log10(got.clip(min=mel.FLOOR)), atol=1e-4):
            raise AssertionError("the output is not the logarithm of the mel powers")
        return mel.agreement(got, mel.power(signal.astype(float), mel.window(), mel.filter_bank()))

    return Step(lambda: logarithm(linear()), check)


_SHAPES: dict[str, Any] = {"params": {"seconds": [1, 30]}, "quick": {"seconds": 1}}


@workload(name="audio", runtime="numpy", devices=["cpu"], **_SHAPES)
def on_cpu(backend: Backend, seconds: float, wav: str = "") -> Step:
    signal = _signal(backend, seconds, wav)
    taper, bank = mel.window().astype(np.float32), mel.filter_bank().astype(np.float32)
    return _step(
        signal,
        lambda: mel.power(signal, taper, bank),
        lambda power: np.log10(np.maximum(power, mel.FLOOR)),
    )


@workload(name="audio", runtime="torch", devices=["gpu"], **_SHAPES)
def on_gpu(backend: Backend, seconds: float, wav: str = "") -> Step:
    import torch

    signal, device = _signal(backend, seconds, wav), backend.device
    taper, bank = (torch.tensor(a).float().to(device) for a in (mel.window(), mel.filter_bank()))
    on_host = torch.from_numpy(signal)

    def linear() -> Any:
        spectrum = torch.stft(
            on_host.to(device), mel.FRAME, mel.HOP, window=taper, return_complex=True
        )
        return torch.view_as_real(spectrum).square().sum(-1).T @ bank

    return _step(signal, linear, lambda power: power.clamp(min=mel.FLOOR).log10().cpu().numpy())
