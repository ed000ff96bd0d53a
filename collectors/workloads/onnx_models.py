"""Finds an ONNX model in a given precision, or derives it."""

from functools import cache
from pathlib import Path

from ..backends import Context
from . import seeded_encoder
from .model_cache import cached_model, identity

_FILES = {"fp32": "model.onnx", "fp16": "model_fp16.onnx", "int8": "model_quantized.onnx"}


@cache
def locate(model: str, precision: str, context: Context) -> tuple[Path, str]:
    """The file, and where it came from. `model` is a seeded shape, a folder or a Hub id."""
    if model in seeded_encoder.SHAPES:
        if precision == "fp32":
            shape = seeded_encoder.SHAPES[model]
            return cached_model(context.cache, shape, shape.write), "seeded weights"
    elif found := _published(model, _FILES[precision], context):
        return found
    elif precision == "fp32":
        raise FileNotFoundError(
            f"no onnx/model.onnx for {model!r}, as a folder or on the Hub; "
            'with no network, set model = "seeded"'
        )
    original, origin = locate(model, "fp32", context)
    derive = _quantise if precision == "int8" else _halve
    file = cached_model(
        context.cache, (identity(original), precision), lambda p: derive(original, p)
    )
    return file, f"{precision} derived from {origin}"


def _published(model: str, file: str, context: Context) -> tuple[Path, str] | None:
    import huggingface_hub
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError

    folder = context.resolve(model)
    for name in (f"onnx/{file}", file):
        if folder.is_dir():
            if (folder / name).is_file():
                return folder / name, name
            continue
        try:
            path = Path(huggingface_hub.hf_hub_download(model, name))
        except (EntryNotFoundError, HFValidationError):
            continue
        except HfHubHTTPError as error:
            if error.response.status_code in (401, 403, 404):
                continue
            raise
        for data in data_files(path):
            huggingface_hub.hf_hub_download(model, Path(name).with_name(data).as_posix())
        return path, name
    return None


def data_files(model: Path) -> list[str]:
    """The files beside a model that hold its weights."""
    import onnx

    tensors = onnx.load(model, load_external_data=False).graph.initializer
    return sorted({e.value for t in tensors for e in t.external_data if e.key == "location"})


@cache
def interface(model: Path) -> tuple[list[str], str]:
    """The names of the inputs, and of the first output."""
    import onnx

    graph = onnx.load(model, load_external_data=False).graph
    return [value.name for value in graph.input], graph.output[0].name


def _quantise(original: Path, target: Path) -> None:
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    # Given a path, the quantiser writes a scratch file beside the original.
    quantize_dynamic(onnx.load(original), target)


def _halve(original: Path, target: Path) -> None:
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = OnnxModel(convert_float_to_float16(onnx.load(original), keep_io_types=True))
    model.topological_sort()
    onnx.save(model.model, target)
