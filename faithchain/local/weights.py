"""Load a model in the form that this machine runs best."""

import platform
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch
from safetensors import safe_open
from transformers import AutoConfig, AutoTokenizer
from transformers.utils import cached_file
from transformers.utils import logging as transformers_logging

from faithchain.errors import UsageError

# Architectures that only ever call their linear layers, and never read `.weight` themselves.
_PACKABLE = {"bert", "granitemoehybrid", "llama", "mistral", "qwen2", "t5"}


class PackedLinear(torch.nn.Module):
    """Weights in fp16, arithmetic in fp32: half the memory, and half the traffic per token.

    Unlike int8 or bf16 arithmetic it leaves scores as they are, so one calibration serves all.
    """

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self.weight = torch.empty(0)  # T5 asks for its dtype
        self._packed = torch.ops.quantized.linear_prepack_fp16(
            weight.float(), None if bias is None else bias.float().clone()
        )

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs: torch.Tensor = torch.ops.quantized.linear_dynamic_fp16(inputs, self._packed)
        return outputs


def load_config(name: str) -> Any:
    """Read a model's configuration, which is enough to tell what kind of model it is."""
    try:
        return AutoConfig.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise _cannot_load(name, error) from error


def load_tokenizer(name: str) -> Any:
    return AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def load_model(auto_class: Any, name: str) -> Any:
    """Load `name` onto the accelerator if there is one, and otherwise for the CPU."""
    with loading(name):
        model = auto_class.from_pretrained(
            name, dtype="auto", use_safetensors=True, trust_remote_code=False
        ).eval()
    if device := torch.accelerator.current_accelerator(check_available=True):
        return model.to(device)
    if model.config.model_type in _PACKABLE and _can_pack():
        _pack_linear_layers(model, name)
    return model.float()


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Load without a warning about tied weights, and with no bar but a download's."""
    verbosity = transformers_logging.get_verbosity()
    transformers_logging.set_verbosity_error()
    hook = transformers_logging.set_tqdm_hook(
        lambda bar, arguments, options: bar(*arguments, **options | {"disable": True})
    )
    try:
        yield
    except (OSError, ValueError) as error:
        raise _cannot_load(name, error) from error
    finally:
        transformers_logging.set_verbosity(verbosity)
        transformers_logging.set_tqdm_hook(hook)


def _cannot_load(name: str, error: Exception) -> UsageError:
    return UsageError(
        f"Cannot load the model {name!r}: {str(error).splitlines()[0]} Give a Hugging Face id or a "
        "folder, with safetensors weights, or provider:model such as 'openai:gpt-4.1-mini'."
    )


def _can_pack() -> bool:
    return (
        platform.machine() in {"x86_64", "AMD64"}
        and torch.backends.cpu.get_cpu_capability() in {"AVX2", "AVX512"}
        and "fbgemm" in torch.backends.quantized.supported_engines
    )


def _pack_linear_layers(model: Any, name: str) -> None:
    checkpoint = cached_file(name, "model.safetensors", _raise_exceptions_for_missing_entries=False)

    def pack(path: str) -> None:
        layer = model.get_submodule(path)
        weight = layer.weight
        if checkpoint:
            # The model's own copy is memory-mapped: reading that would keep the file resident.
            with safe_open(checkpoint, framework="pt") as tensors:
                if f"{path}.weight" in tensors.keys():  # noqa: SIM118
                    weight = tensors.get_tensor(f"{path}.weight")
        model.set_submodule(path, PackedLinear(weight, layer.bias))

    paths = [path for path, layer in model.named_modules() if type(layer) is torch.nn.Linear]
    with ThreadPoolExecutor(min(4, torch.get_num_threads())) as pool:
        list(pool.map(pack, paths))
