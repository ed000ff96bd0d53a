"""ONNX Runtime's native GPU providers."""

import os
import sys
from pathlib import Path
from typing import Any

from . import adapters
from .base import Context, UnavailableError, require
from .onnx_native import Cpu, graph_of
from .placement import insist_on_device

_SWIFTSHADER = ("/usr/lib/chromium", "/usr/lib/chromium-browser", "/opt/google/chrome")


class _Gpu(Cpu):
    _loaded = False

    def create(self, model: Path, options: Any) -> Any:
        raise NotImplementedError

    def begin(self) -> None:
        super().begin()
        self._loaded = False

    def load(self, model: Path, options: Any) -> Any:
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        session = self.create(model, options)
        placed = [
            (part.ep_name == "CPUExecutionProvider", node.op_type)
            for part in session.get_provider_graph_assignment_info()
            for node in part.get_nodes()
        ]
        on_cpu = [operator for is_cpu, operator in placed if is_cpu]
        nodes = len(placed)
        if nodes == len(on_cpu) and len(session.get_providers()) > 1:
            nodes = len(graph_of(model).node)  # ONNX Runtime 1.30 lists no plugin's nodes
        insist_on_device(self.device, max(0, nodes - len(on_cpu)), on_cpu)
        self._loaded = True
        return session

    def verify(self, step: Any, peak_memory: int) -> None:
        if not self._loaded:
            raise UnavailableError("load the model with backend.session(), which checks the device")

    def environment(self) -> dict[str, str]:
        return {"device name": self.name}


class Cuda(_Gpu):
    def __init__(self, device: str, context: Context) -> None:
        super().__init__(device, context)
        if "CUDAExecutionProvider" not in self.ort.get_available_providers():
            raise UnavailableError(
                "needs: pip uninstall onnxruntime && pip install onnxruntime-gpu"
            )
        self.memory = ("cuda", int(device.partition(":")[2] or 0))
        self.ort.preload_dlls()
        # The provider is listed even with no GPU; only loading a model tells.
        sample = require("onnxruntime.datasets", "pip install onnxruntime-gpu")
        self.load(Path(sample.get_example("sigmoid.onnx")), self.options())
        self.name = f"CUDA device {self.memory[1]}"

    def create(self, model: Path, options: Any) -> Any:
        provider = ("CUDAExecutionProvider", {"device_id": self.memory[1], "use_tf32": 0})
        return self.ort.InferenceSession(model, options, providers=[provider], enable_fallback=0)


class WebGpu(_Gpu):
    memory = ("webgpu", 0)

    def __init__(self, device: str, context: Context) -> None:
        # ONNX Runtime's own list of GPUs says nothing about the adapter that Dawn will pick, so
        # it is told to offer the provider regardless, and Vulkan is asked instead.
        os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
        super().__init__(device, context)
        self._plugin = require("onnxruntime_ep_webgpu", 'pip install "paceline[webgpu]"')
        adapter = _adapter(software=device.endswith("-software"))
        adapters.insist(adapter, device)
        self.name = adapter.name
        self.ort.register_execution_provider_library(device, self._plugin.get_library_path())
        offered = self.ort.get_ep_devices()
        self._devices = [d for d in offered if d.ep_name == self._plugin.get_ep_name()][:1]
        if not self._devices:
            raise UnavailableError("ONNX Runtime offers no WebGPU device")

    def create(self, model: Path, options: Any) -> Any:
        # Chosen by name instead, it would fall back to the CPU with only a printed line.
        options.add_provider_for_devices(self._devices, {"powerPreference": "high-performance"})
        return self.ort.InferenceSession(model, options, enable_fallback=0)

    def environment(self) -> dict[str, str]:
        plugin = self._devices[0].ep_metadata.get("version", "")
        return super().environment() | {"onnxruntime-ep-webgpu": plugin}


def _adapter(*, software: bool) -> adapters.Adapter:
    if sys.platform == "darwin":
        return adapters.Adapter("Metal", is_gpu=True)
    if software and not {"VK_ICD_FILENAMES", "VK_DRIVER_FILES"} & os.environ.keys():
        for driver in (Path(folder, "vk_swiftshader_icd.json") for folder in _SWIFTSHADER):
            if driver.exists():
                os.environ["VK_ICD_FILENAMES"] = str(driver)
    if found := adapters.vulkan():
        return found[0]
    needs = "Chromium, or VK_ICD_FILENAMES" if software else "a GPU and its Vulkan driver"
    raise UnavailableError(f"Vulkan has no adapter; it needs {needs}")
