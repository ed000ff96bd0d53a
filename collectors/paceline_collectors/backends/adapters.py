"""Asks Vulkan and OpenCL what their devices really are: either may be a CPU in disguise."""

import ctypes
from typing import NamedTuple

from .base import UnavailableError

# From vulkan_core.h and cl.h.
_VK_INSTANCE_CREATE_INFO = 1
_VK_INTEGRATED, _VK_DISCRETE, _VK_VIRTUAL = 1, 2, 3
_CL_ALL, _CL_GPU = 0xFFFFFFFF, 4
_CL_DEVICE_TYPE, _CL_DEVICE_NAME = 0x1000, 0x102B
# Room for the handles that a query returns.
_MOST = 64


class Adapter(NamedTuple):
    name: str
    is_gpu: bool


class _VkInstanceInfo(ctypes.Structure):
    _fields_ = (("type", ctypes.c_uint32), ("unused", ctypes.c_void_p * 7))


class _VkProperties(ctypes.Structure):
    _fields_ = (
        ("versions_and_ids", ctypes.c_uint32 * 4),
        ("type", ctypes.c_uint32),
        ("name", ctypes.c_char * 256),
        ("unused", ctypes.c_uint64 * 256),
    )


def _library(name: str, package: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(name)
    except OSError:
        raise UnavailableError(f"{name} is not installed: apt install {package}") from None


def vulkan() -> list[Adapter]:
    """Best first, as Dawn picks them for high performance."""
    vk = _library("libvulkan.so.1", "libvulkan1")
    instance, info = ctypes.c_void_p(), _VkInstanceInfo(_VK_INSTANCE_CREATE_INFO)
    if vk.vkCreateInstance(ctypes.byref(info), None, ctypes.byref(instance)):
        return []
    count, handles = ctypes.c_uint32(_MOST), (ctypes.c_void_p * _MOST)()
    failed = vk.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles) < 0
    found = []
    for handle in [] if failed else handles[: count.value]:
        found.append(properties := _VkProperties())
        vk.vkGetPhysicalDeviceProperties(ctypes.c_void_p(handle), ctypes.byref(properties))
    # The instance stays: some drivers do not survive being unloaded and loaded again.
    gpus = (_VK_DISCRETE, _VK_INTEGRATED, _VK_VIRTUAL)
    found.sort(key=lambda p: gpus.index(p.type) if p.type in gpus else len(gpus))
    return [Adapter(p.name.decode(), p.type in gpus) for p in found]


def opencl() -> list[Adapter]:
    """All devices of all platforms, in the order that pytorch_ocl numbers them."""
    cl = _library("libOpenCL.so.1", "ocl-icd-libopencl1")

    def listed(function: str, *arguments: object) -> list[ctypes.c_void_p]:
        count, handles = ctypes.c_uint32(), (ctypes.c_void_p * _MOST)()
        getattr(cl, function)(*arguments, _MOST, handles, ctypes.byref(count))
        return [ctypes.c_void_p(handle) for handle in handles[: count.value]]

    found = []
    for platform in listed("clGetPlatformIDs"):
        for device in listed("clGetDeviceIDs", platform, ctypes.c_uint64(_CL_ALL)):
            kind, name = ctypes.c_uint64(), ctypes.create_string_buffer(256)
            for query, answer in ((_CL_DEVICE_TYPE, kind), (_CL_DEVICE_NAME, name)):
                size = ctypes.c_size_t(ctypes.sizeof(answer))
                cl.clGetDeviceInfo(device, query, size, ctypes.byref(answer), None)
            found.append(Adapter(name.value.decode(), bool(kind.value & _CL_GPU)))
    return found


def insist(adapter: Adapter, device: str) -> None:
    """WebGPU on software has device names of its own, so that it is never filed as a GPU."""
    if adapter.is_gpu == device.endswith("-software"):
        other = device.removesuffix("-software") if adapter.is_gpu else f"{device}-software"
        kind = "a GPU" if adapter.is_gpu else "software, not a GPU"
        raise UnavailableError(f"the adapter ({adapter.name}) is {kind}; use --device {other}")
