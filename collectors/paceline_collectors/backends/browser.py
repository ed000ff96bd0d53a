"""onnxruntime-web in headless Chromium."""

import base64
import json
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..worker.completion import Completer
from ..worker.sampling import Lap
from ..worker.stopwatch import Stopwatch
from . import adapters, chromium, web_runtime
from .base import Backend, Context, Model, UnavailableError, require
from .loopback import FileServer
from .onnx_native import NO_FP16, Feed, data_files, has_fp16
from .onnx_trace import Event, OnnxTrace
from .placement import insist_on_device

_PAGE = Path(__file__).with_name("browser_page.html")
_SOFTWARE = re.compile(r"swiftshader|llvmpipe|lavapipe|basic render|software", re.IGNORECASE)


class Browser(Backend):
    def __init__(self, device: str, context: Context) -> None:
        super().__init__(device, context)
        self._provider = "wasm" if device == "wasm" else "webgpu"
        if ":" in device:
            raise UnavailableError("a browser chooses its adapter itself")
        # Told to use a GPU that is not there, Chromium spins for ever.
        needs_vulkan = device == "browser-webgpu" and sys.platform == "linux"
        if needs_vulkan and not any(adapter.is_gpu for adapter in adapters.vulkan()):
            raise UnavailableError("Vulkan has no GPU; it needs one, and its driver")
        api = require("playwright.sync_api", 'pip install "paceline[browser]"')
        web_runtime.own_build(context)
        self._version, self._lacks_fp16 = "", False
        self._server = FileServer()
        self._playwright = api.sync_playwright().start()
        try:
            self._launch(api)
        except BaseException:
            self.close()
            raise

    def _launch(self, api: Any) -> None:
        try:
            self._browser = self._playwright.chromium.launch(
                executable_path=chromium.path(),
                channel="chromium",
                args=chromium.flags(self.device),
            )
        except api.Error as error:
            cause = str(error).splitlines()[0]
            raise UnavailableError(f"needs Chromium: apt install chromium\n{cause}") from None
        self.page = self._browser.new_page()
        self.page.goto(self._server.offer(_PAGE.parent, [_PAGE.name]) + _PAGE.name)
        self.name = f"Chromium {self._browser.version}"
        if self._provider == "webgpu":
            if not (found := self.page.evaluate("adapter()")):
                raise UnavailableError("Chromium has no WebGPU adapter; it needs a GPU and Vulkan")
            software = found["fallback"] or _SOFTWARE.search(found["name"])
            adapters.insist(adapters.Adapter(found["name"], not software), self.device)
            self.name, self._lacks_fp16 = found["name"], not found["f16"]

    def close(self) -> None:
        self._playwright.stop()

    def begin(self) -> None:
        self.page.evaluate("release()")

    def session(self, model: Model) -> "Session":
        model = self.context.file_of(model)
        if self._lacks_fp16 and has_fp16(model):
            raise UnavailableError(NO_FP16)
        if not self._version:
            folder = web_runtime.locate(self.context)
            url = self._server.offer(folder, [file.name for file in folder.iterdir()])
            bundle = url + web_runtime.BUNDLES[self._provider]
            self._version = self.page.evaluate("bundle => start(bundle)", bundle)
        data = data_files(model)
        url = self._server.offer(model.parent, [model.name, *data])
        request = {
            "model": url + quote(model.name),
            "data": [{"path": name, "data": url + quote(name)} for name in data],
            "provider": self._provider,
            "carry": {},
        }
        return Session(self.page, request)

    def verify_thoroughly(self) -> None:
        if self._provider == "webgpu":
            insist_on_device(self.device, self._traced("traceOnce()"))

    def _traced(self, call: str) -> list[Event]:
        self.page.evaluate(call)
        events: list[Event] = json.loads(self.page.evaluate("takeEvents()"))
        return events

    def stopwatch(
        self, step: Callable[[], Any], reset: Callable[[], Any] | None, completer: Completer
    ) -> Stopwatch:
        if reset or not isinstance(step, _PageStep):
            raise TypeError(
                "in a browser, return the step of backend.session(...).step(...) as it is"
            )
        return _PageStopwatch(step, None, self.synchronizer, completer)

    def trace_onnx(self) -> OnnxTrace:
        self.page.evaluate("profiling = true")
        return OnnxTrace(lambda: self._traced("endProfiling()"))

    def peak_memory(self) -> int:
        return 0

    def environment(self) -> dict[str, str]:
        adapter = {"device name": self.name} if self._provider == "webgpu" else {}
        return {"Chromium": self._browser.version, "onnxruntime-web": self._version, **adapter}


@dataclass
class Session:
    """The counterpart of `onnx_native.Session`."""

    page: Any
    request: dict[str, Any]

    def step(
        self, feeds: Sequence[Feed], read: str | None, carry: Mapping[str, str] | None = None
    ) -> Callable[[], Any]:
        packed = [{name: _pack(array) for name, array in feed.items()} for feed in feeds]
        request = self.request | {"feeds": packed, "read": read, "carry": dict(carry or {})}
        index = self.page.evaluate("request => add(request)", request)
        return _PageStep(self.page, index, is_list=read is None)

    def stream(
        self, feeds: Sequence[Feed], read: str, carry: Mapping[str, str]
    ) -> Callable[[], Any]:
        """Every run's arrival is timed in the page, but only the last output leaves it."""
        step: Any = self.step(feeds, read, carry)
        return _PageStep(step.page, step.index, streams=True, is_list=True)


@dataclass
class _PageStep:
    page: Any
    index: int
    streams: bool = False
    is_list: bool = False

    def __call__(self) -> Any:
        import numpy as np

        outputs = [
            np.frombuffer(base64.b64decode(each["bytes"]), each["type"]).reshape(each["shape"])
            for each in self.page.evaluate("index => outputs(index)", self.index)
        ]
        return outputs if self.is_list else outputs[0]


class _PageStopwatch(Stopwatch):
    step: _PageStep

    def time(self, calls: int) -> Lap:
        request = {"index": self.step.index, "calls": calls, "streams": self.step.streams}
        timed = self.step.page.evaluate("request => time(request)", request)
        for arrivals in timed["arrivals"]:
            self.note_arrivals(arrivals)
        return Lap(float(timed["seconds"]), float(timed["seconds"]))


def _pack(array: Any) -> dict[str, Any]:
    data = base64.b64encode(array.tobytes()).decode()
    return {"type": array.dtype.name, "shape": list(array.shape), "bytes": data}
