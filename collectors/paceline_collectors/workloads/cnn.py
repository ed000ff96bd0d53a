"""Training and inference of torchvision's networks, after pytorch_dlprim's benchmark."""

import copy
import math
from collections.abc import Callable
from typing import Any

from ..api import Agreement, Step, agree, workload

TRAINING_BATCH = {
    "alexnet": 64,
    "resnet18": 64,
    "resnet50": 32,
    "convnext_small": 16,
    "vgg16": 16,
    "densenet161": 16,
    "mobilenet_v2": 32,
    "mobilenet_v3_small": 64,
    "mobilenet_v3_large": 64,
    "resnext50_32x4d": 32,
    "wide_resnet50_2": 32,
    "mnasnet1_0": 32,
    "efficientnet_b0": 32,
    "regnet_y_400mf": 64,
}
_INFERENCE_BATCH = 64
_CPU_NETWORKS = ["resnet18", "mobilenet_v3_small"]
_CPU_BATCH = 8
# The reference runs on the CPU, so it gets only a few images.
_CHECKED_IMAGES = 4
_FP32_TOLERANCE = {"infer": 1e-3, "train": 1e-2}
_TF32_TOLERANCE = {"infer": 1e-2, "train": 0.15}


def _batch(device: str, network: str, mode: str) -> int:
    if device == "cpu":
        return _CPU_BATCH
    return TRAINING_BATCH.get(network, 32) if mode == "train" else _INFERENCE_BATCH


@workload(
    runtime="torch",
    params={
        "network": lambda device: _CPU_NETWORKS if device == "cpu" else list(TRAINING_BATCH),
        "mode": ["train", "infer"],
        "batch": _batch,
    },
    quick={"network": _CPU_NETWORKS, "batch": 2, "size": 64},
)
def cnn(
    device: str, network: str, mode: str, batch: int, size: int = 224, optimizer: str = "none"
) -> Step:
    import torch
    import torchvision

    if mode not in ("train", "infer"):
        raise ValueError(f"mode must be 'train' or 'infer', not {mode!r}")
    torch.manual_seed(0)
    # Drawing weights is most of the set-up. Only CUDA is known to have all the initialisers.
    with torch.device(device if device.startswith("cuda") else "cpu"):
        model = torchvision.models.get_model(network)
    model.to(device).train(mode == "train")
    images, labels = torch.randn(batch, 3, size, size), torch.randint(1000, (batch,))
    tf32 = device.startswith("cuda") and not torch.version.hip
    tolerance = (_TF32_TOLERANCE if tf32 else _FP32_TOLERANCE)[mode]

    def check_inference(output: Any) -> Agreement:
        some = torch.linspace(0, batch - 1, _CHECKED_IMAGES).long()
        step = _inference(copy.deepcopy(model).cpu(), images[some], "cpu")
        return agree(output[some], _as_reference(step, device), tolerance)

    def check_training(_: Any) -> Agreement:
        for layer in model.modules():  # random layers draw other numbers on every device
            if isinstance(layer, torch.nn.Dropout | torchvision.ops.StochasticDepth):
                layer.eval()
        reference = copy.deepcopy(model).cpu()
        # A batch that repeats a few images has their batch statistics and their mean gradient.
        few = _CHECKED_IMAGES if batch % _CHECKED_IMAGES == 0 else batch
        repeated = torch.arange(batch) % few
        output = _training(model, images[repeated], labels[repeated], device)()
        wanted = _as_reference(_training(reference, images[:few], labels[:few], "cpu"), device)
        logits = agree(output, wanted[repeated], tolerance).error
        # Single gradients of an untrained network amplify rounding; their norm does not.
        gradient = abs(_gradient_norm(model) / _gradient_norm(reference) - 1)
        error = max(logits, gradient) if math.isfinite(gradient) else gradient
        return Agreement(error, tolerance, {"logits": logits, "gradient norm": gradient})

    if mode == "infer":
        return Step(_inference(model, images, device), check_inference)
    return Step(_training(model, images, labels, device, optimizer), check_training)


def _inference(model: Any, images: Any, device: str) -> Callable[[], Any]:
    import torch

    def step() -> Any:
        with torch.no_grad():
            return model(images.to(device)).cpu()

    return step


def _training(
    model: Any, images: Any, labels: Any, device: str, optimizer: str = "none"
) -> Callable[[], Any]:
    import torch

    choices = {"none": None, "sgd": torch.optim.SGD, "adam": torch.optim.Adam}
    if optimizer not in choices:
        raise ValueError(f"optimizer must be one of {', '.join(choices)}, not {optimizer!r}")
    kind = choices[optimizer]
    updater = kind(model.parameters(), lr=1e-4) if kind else None

    def step() -> Any:
        model.zero_grad()
        logits = model(images.to(device))
        torch.nn.functional.cross_entropy(logits, labels.to(device)).backward()
        if updater:
            updater.step()
        return logits.detach().cpu()

    return step


def _as_reference(step: Callable[[], Any], device: str) -> Any:
    """Runs on the CPU; when the CPU itself is measured, on its other set of kernels."""
    import torch

    usual = torch.backends.mkldnn.enabled
    torch.backends.mkldnn.enabled = usual and device != "cpu"
    try:
        return step()
    finally:
        torch.backends.mkldnn.enabled = usual


def _gradient_norm(model: Any) -> float:
    gradients = (p.grad.cpu().double() for p in model.parameters() if p.grad is not None)
    return math.hypot(*(float(gradient.norm()) for gradient in gradients))
