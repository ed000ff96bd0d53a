"""Loads a causal language model, and exports it to ONNX.

The export runs as a script, so that a worker that measures ONNX Runtime never loads torch.
"""

import inspect
import sys
from typing import Any

# Hidden size, MLP size, layers, heads, KV heads, vocabulary.
SHAPES = {
    "seeded-1b": (2048, 8192, 16, 32, 8, 128_256),  # Llama 3.2 1B's
    "seeded-small": (512, 2048, 4, 8, 2, 8192),
    "seeded-tiny": (64, 128, 1, 4, 2, 512),
}
PRECISIONS = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}


def load(model: str, precision: str, device: str = "cpu") -> Any:
    """`model` is a seeded shape, a folder or a Hub id."""
    import torch
    import transformers

    if model in SHAPES:
        hidden, mlp, layers, heads, kv_heads, vocabulary = SHAPES[model]
        config = transformers.LlamaConfig(
            hidden_size=hidden,
            intermediate_size=mlp,
            num_hidden_layers=layers,
            num_attention_heads=heads,
            num_key_value_heads=kv_heads,
            vocab_size=vocabulary,
            tie_word_embeddings=True,
        )
        torch.manual_seed(0)
        with torch.device(device if device.startswith("cuda") else "cpu"):
            loaded = transformers.AutoModelForCausalLM.from_config(config)
    else:
        loaded = transformers.AutoModelForCausalLM.from_pretrained(model)
    return loaded.to(device, getattr(torch, PRECISIONS[precision])).eval()


def cache_argument(model: Any) -> str:
    """transformers is renaming it."""
    return "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"


def export(name: str, precision: str, target: str) -> None:
    """Inputs: ids, positions, an additive mask, `past_N`. Outputs: last logits, `present_N`."""
    import torch
    import transformers

    model = load(name, precision)
    model.set_attn_implementation("eager")
    keyword = cache_argument(model)

    def forward(ids: Any, positions: Any, mask: Any, past: list[Any]) -> tuple[Any, ...]:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = model(
            input_ids=ids,
            position_ids=positions,
            attention_mask=mask.to(model.dtype),
            use_cache=True,
            logits_to_keep=1,
            **{keyword: cache},
        ).logits
        return logits.float(), *(t for layer in cache.layers for t in (layer.keys, layer.values))

    def inputs(start: int, count: int) -> tuple[Any, ...]:
        positions = torch.arange(start, start + count)[None]
        return torch.zeros_like(positions), positions, torch.zeros(1, 1, count, start + count)

    with torch.no_grad():
        past = [tensor.contiguous() for tensor in forward(*inputs(0, 3), past=[])[1:]]  # type: ignore[misc]
    wrapper = torch.nn.Sequential(model).eval()
    wrapper.forward = forward
    free = torch.export.Dim.DYNAMIC
    torch.onnx.export(
        wrapper,
        (*inputs(3, 2), past),
        target,
        input_names=["ids", "positions", "mask", *(f"past_{n}" for n in range(len(past)))],
        output_names=["logits", *(f"present_{n}" for n in range(len(past)))],
        dynamic_shapes=({1: free}, {1: free}, {2: free, 3: free}, [{2: free} for _ in past]),
        dynamo=True,
        external_data=True,
        verbose=False,
    )


if __name__ == "__main__":
    export(*sys.argv[1:])
