"""onnxruntime-web in headless Chromium."""

import base64
import json
import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..worker.completion import Completer
from ..worker.sampling import Lap
from ..worker.stopwatch import Stopwatch
from . import adapters, web_runtime
from .base import Backend, Context, UnavailableError, require
from .loopback import FileServer
from .onnx_native import Feed, data_files
from .placement import insist_on_device

_PAGE = Path(__file__).with_name("browser_page.html")
_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_WEBGPU = ["--enable-unsafe-webgpu", "--enable-webgpu-developer-features"]
_FLAGS = {
    # Optimised from the first call, as it would be in a page that has run for a while.
    "wasm": ["--js-flags=--no-liftoff"],
    "browser-webgpu": [*_WEBGPU, "--enable-features=Vulkan", "--use-angle=vulkan"],
    "browser-webgpu-software": [*_WEBGPU, "--use-webgpu-adapter=swiftshader"],
}
_SOFTWARE = re.compile(r"swiftshader|llvmpipe|lavapipe|basic render|software", re.IGNORECASE)
_PLACED = re.compile(r"placed on \[(\w+)\]\. Number of nodes: (\d+)|\]\s+(\w+) \(.*\)\s*$")


def chromium_path() -> str | None:
    """None leaves the choice to Playwright, which may have a browser of its own."""
    return os.environ.get("PACELINE_CHROMIUM") or next(
        filter(None, map(shutil.which, _BROWSERS)), None
    )


class Browser(Backend):
    def __init__(self, device: str, context: Context) -> None:
        super().__init__(device, context)
        self._provider = "wasm" if device == "wasm" else "webgpu"
        api = require("playwright.sync_api", 'pip install "paceline[browser]"')
        web_runtime.own_build(context)
        self._version = ""
        self._console: list[str] = []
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
                executable_path=chromium_path(), channel="chromium", args=_FLAGS[self.device]
            )
        except api.Error as error:
            cause = str(error).splitlines()[0]
            raise UnavailableError(f"needs Chromium: apt install chromium\n{cause}") from None
        self.page = self._browser.new_page()
        self.page.on("console", lambda message: self._console.append(message.text))
        self.page.goto(self._server.offer(_PAGE.parent, [_PAGE.name]) + _PAGE.name)
        self.name = f"Chromium {self._browser.version}"
        if self._provider == "webgpu":
            if not (found := self.page.evaluate("adapter()")):
                raise UnavailableError("Chromium has no WebGPU adapter; it needs a GPU and Vulkan")
            software = found["fallback"] or _SOFTWARE.search(found["name"])
            adapters.insist(adapters.Adapter(found["name"], not software), self.device)
            self.name = found["name"]

    def close(self) -> None:
        self._playwright.stop()

    def begin(self) -> None:
        self.page.evaluate("release()")

    def session(self, model: Path) -> "Session":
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
        if self._provider == "webgpu":
            self._check_placement(request)
        return Session(self.page, request)

    def _check_placement(self, request: dict[str, Any]) -> None:
        self._console.clear()
        self.page.evaluate("request => logPlacement(request)", request)
        on_device, on_cpu, listing_cpu = 0, [], False
        for line in self._console:
            if "VerifyEachNodeIsAssignedToAnEp" in line and (found := _PLACED.search(line)):
                if found[1]:
                    listing_cpu = found[1] == "CPUExecutionProvider"
                    on_device += 0 if listing_cpu else int(found[2])
                elif listing_cpu:
                    on_cpu.append(found[3])
        insist_on_device(self.device, on_device, on_cpu)

    def stopwatch(
        self, step: Callable[[], Any], reset: Callable[[], Any] | None, completer: Completer
    ) -> Stopwatch:
        if reset or not isinstance(step, _PageStep):
            raise TypeError(
                "in a browser, return the step of backend.session(...).step(...) as it is"
            )
        return _PageStopwatch(step, None, self.synchronizer, completer)

    def trace_onnx(self) -> Callable[[], list[dict[str, Any]]]:
        """With profiling on, onnxruntime-web asks WebGPU for timestamp queries by itself."""

        def events() -> list[dict[str, Any]]:
            self._console.clear()
            self.page.evaluate("endProfiling()")
            # It has no files, so it prints its trace, an event to a line.
            lines = (line.strip().rstrip(",") for line in self._console)
            return [json.loads(line) for line in lines if line.startswith('{"cat"')]

        self.page.evaluate("profiling = true")
        return events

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
        self, feeds: Sequence[Feed], read: str, carry: Mapping[str, str] | None = None
    ) -> Callable[[], Any]:
        packed = [{name: _pack(array) for name, array in feed.items()} for feed in feeds]
        request = self.request | {"feeds": packed, "read": read, "carry": dict(carry or {})}
        return _PageStep(self.page, self.page.evaluate("request => add(request)", request))

    def stream(
        self, feeds: Sequence[Feed], read: str, carry: Mapping[str, str]
    ) -> Callable[[], Any]:
        """Every run's arrival is timed in the page, but only the last output leaves it."""
        step: Any = self.step(feeds, read, carry)
        return _PageStep(step.page, step.index, streams=True)


@dataclass
class _PageStep:
    page: Any
    index: int
    streams: bool = False

    def __call__(self) -> Any:
        import numpy as np

        packed = self.page.evaluate("index => output(index)", self.index)
        flat = np.frombuffer(base64.b64decode(packed["bytes"]), packed["type"])
        output = flat.reshape(packed["shape"])
        return [output] if self.streams else output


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
