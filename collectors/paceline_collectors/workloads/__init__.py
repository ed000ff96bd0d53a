"""The built-in workloads."""

# The modules that each needs, which its extra installs.
NEEDS = {
    "embedding": ("onnxruntime", "onnx", "huggingface_hub"),
    "cnn": ("torch", "torchvision"),
    "audio": ("numpy",),
    "llm": ("torch", "transformers", "onnxruntime", "onnx", "onnxscript"),
}
