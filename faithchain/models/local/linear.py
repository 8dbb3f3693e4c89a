"""Linear layers for x86 CPUs, with weights in fp16 and arithmetic in fp32.

They take half of fp32's memory. Unlike int8 or bf16 arithmetic they leave scores as they are, so
one calibration serves every machine, and an answer does not depend on what was in the cache.

torch has no public call for either kernel. `tests/models/local/test_engines.py` fails if one moves.
"""

import platform
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, cast

import torch
from huggingface_hub import try_to_load_from_cache
from safetensors import safe_open

# Architectures that only ever call their linear layers, and never read `.weight` themselves.
_ARCHITECTURES = {"bert", "granitemoehybrid", "llama", "mistral", "qwen2", "t5"}
# An output layer is widened to fp32 in blocks. Whole, it would take 400 MB anew for each token.
_BLOCK_ROWS = 4096


class HalfLinear(torch.nn.Module):
    """Packed weights are twice as quick to write with, and ten times as slow to load."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None, *, pack: bool) -> None:
        super().__init__()
        self.weight = torch.empty(0)  # T5 asks for its dtype
        bias = None if bias is None else bias.detach().float().clone()
        self._packed = None
        if pack:
            self._packed = torch.ops.quantized.linear_prepack_fp16(weight.float(), bias)
        else:
            weights = torch.split(weight.detach().half(), _BLOCK_ROWS)
            biases = [None] * len(weights) if bias is None else torch.split(bias, _BLOCK_ROWS)
            self._blocks = [*zip(weights, biases, strict=True)]

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if self._packed is not None:
            return cast(torch.Tensor, torch.ops.quantized.linear_dynamic_fp16(inputs, self._packed))
        # On AMD, oneDNN is twice as fast as the MKL behind `functional.linear`.
        parts: list[torch.Tensor] = [
            torch.ops.mkldnn._linear_pointwise(inputs, weight.float(), bias, "none", [], "")
            for weight, bias in self._blocks
        ]
        return torch.cat(parts, -1) if parts[1:] else parts[0]


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def fastest_linear(
    weight: torch.Tensor, bias: torch.Tensor | None, device: torch.device
) -> Callable[[torch.Tensor], torch.Tensor]:
    """A linear layer for the embedded judge, whose heads bear bf16's rounding."""
    features = torch.cpu.get_capabilities()
    has_bf16 = device.type == "cpu" and (features.get("avx512_bf16") or features.get("amx_bf16"))
    if device.type == "cpu" and not has_bf16 and _has_kernels():
        return HalfLinear(weight, bias, pack=False)
    dtype = torch.bfloat16 if has_bf16 else torch.float32
    weight, bias = weight.to(device, dtype), None if bias is None else bias.to(device, dtype)
    return lambda inputs: torch.nn.functional.linear(inputs.to(dtype), weight, bias)


def halve_linear_layers(model: Any, name: str, *, pack: bool = True) -> None:
    """Swap in `HalfLinear`, if the model and the processor that it is on both suit it."""
    is_suited = model.device.type == "cpu" and model.config.model_type in _ARCHITECTURES
    if not (is_suited and _has_kernels()):
        return
    checkpoint = _checkpoint(name)

    def halve(path: str) -> None:
        layer = model.get_submodule(path)
        weight = layer.weight
        if checkpoint:
            # The model's own copy is memory-mapped: reading that would keep the file resident.
            with safe_open(checkpoint, framework="pt") as tensors:
                if f"{path}.weight" in tensors.keys():  # noqa: SIM118
                    weight = tensors.get_tensor(f"{path}.weight")
        model.set_submodule(path, HalfLinear(weight, layer.bias, pack=pack))

    paths = [path for path, layer in model.named_modules() if type(layer) is torch.nn.Linear]
    with ThreadPoolExecutor(min(4, torch.get_num_threads())) as pool:
        list(pool.map(halve, paths))


def _checkpoint(name: str) -> str | None:
    """The file that the model was loaded from, unless its weights are in several."""
    in_folder = Path(name, "model.safetensors")
    if Path(name).is_dir():
        return str(in_folder) if in_folder.exists() else None
    cached = try_to_load_from_cache(name, in_folder.name)
    return cached if isinstance(cached, str) else None


def _has_kernels() -> bool:
    return (
        platform.machine() in {"x86_64", "AMD64"}
        and torch.backends.cpu.get_cpu_capability() in {"AVX2", "AVX512"}
        and {"fbgemm", "onednn"} <= {*torch.backends.quantized.supported_engines}
    )
