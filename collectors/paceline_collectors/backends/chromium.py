"""Where Chromium is, and the flags that get each device out of it."""

import os
import shutil
import sys

_NAMES = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable"),
    *("chromium-headless-shell", "chrome-headless-shell"),
)
_APPS = ("Google Chrome", "Chromium")
# The watchdog would end a GPU process that has been frozen between turns.
_WEBGPU = ["--enable-unsafe-webgpu", "--enable-webgpu-developer-features", "--disable-gpu-watchdog"]
_GPU = [*_WEBGPU, "--enable-gpu", "--ignore-gpu-blocklist"]
# With a surface to draw on wanted and no display, it falls back to SwiftShader.
_VULKAN = ["--enable-features=Vulkan", "--use-angle=vulkan", "--disable-vulkan-surface"]
_NVIDIA_FP16 = "--enable-dawn-features=vulkan_enable_f16_on_nvidia"


def path() -> str | None:
    """None leaves the choice to Playwright, which may have a browser of its own."""
    folders = ("/Applications", os.path.expanduser("~/Applications"))  # noqa: PTH111
    apps = [f"{folder}/{app}.app/Contents/MacOS/{app}" for app in _APPS for folder in folders]
    found = filter(None, map(shutil.which, (*_NAMES, *apps)))
    return os.environ.get("PACELINE_CHROMIUM") or next(found, None)


def flags(device: str) -> list[str]:
    if device == "wasm":
        # Optimised from the first call, as it would be in a page that has run for a while.
        return ["--js-flags=--no-liftoff"]
    if device.endswith("-software"):
        return [*_WEBGPU, "--use-webgpu-adapter=swiftshader"]
    return (
        [*_GPU, "--use-angle=metal"]
        if sys.platform == "darwin"
        else [*_GPU, *_VULKAN, _NVIDIA_FP16]
    )
