"""Is `torch.compile` worth it? Ask `paceline compare compiled=false compiled=true`."""

import torch
import torchvision

from paceline import workload


@workload(
    runtime="torch", devices=["cuda"], params={"compiled": [False, True]}, work=32, unit="images"
)
def resnet18(device, compiled):
    torch.manual_seed(0)
    model = torchvision.models.resnet18().to(device, torch.half).eval()
    model = torch.compile(model) if compiled else model
    images = torch.randn(32, 3, 224, 224, device=device, dtype=torch.half)
    return torch.no_grad()(lambda: model(images))
