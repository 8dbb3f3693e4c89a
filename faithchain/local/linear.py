"""Linear layers for x86 CPUs, with weights in fp16 and arithmetic in fp32.

They take half of fp32's memory. Unlike int8 or bf16 arithmetic they leave scores as they are, so
one calibration serves every machine, and an answer does not depend on what was in the cache.
"""

import platform
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

import torch
from safetensors import safe_open
from transformers.utils import cached_file

# Architectures that only ever call their linear layers, and never read `.weight` themselves.
_ARCHITECTURES = {"bert", "granitemoehybrid", "llama", "mistral", "qwen2", "t5"}


class HalfLinear(torch.nn.Module):
    """Packed weights are twice as quick to write with, and ten times as slow to load."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None, *, pack: bool) -> None:
        super().__init__()
        self.weight = torch.empty(0)  # T5 asks for its dtype
        self._bias = None if bias is None else bias.detach().float().clone()
        self._is_packed = pack
        self._half = (
            torch.ops.quantized.linear_prepack_fp16(weight.float(), self._bias)
            if pack
            else weight.detach().half()
        )

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if self._is_packed:
            outputs = torch.ops.quantized.linear_dynamic_fp16(inputs, self._half)
        else:
            # On AMD, oneDNN is twice as fast as the MKL behind `functional.linear`.
            weight = self._half.float()
            outputs = torch.ops.mkldnn._linear_pointwise(inputs, weight, self._bias, "none", [], "")
        return cast(torch.Tensor, outputs)


def halve_linear_layers(model: Any, name: str, *, pack: bool = True) -> None:
    """Swap in `HalfLinear`, if the model and the processor that it is on both suit it."""
    if not _suits(model):
        return
    checkpoint = cached_file(name, "model.safetensors", _raise_exceptions_for_missing_entries=False)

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


def _suits(model: Any) -> bool:
    return (
        model.device.type == "cpu"
        and model.config.model_type in _ARCHITECTURES
        and platform.machine() in {"x86_64", "AMD64"}
        and torch.backends.cpu.get_cpu_capability() in {"AVX2", "AVX512"}
        and {"fbgemm", "onednn"} <= {*torch.backends.quantized.supported_engines}
    )
