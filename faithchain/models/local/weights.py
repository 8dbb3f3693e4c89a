"""Load a model in the form that this machine runs best."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import AutoConfig, AutoTokenizer
from transformers.utils import logging as transformers_logging

from faithchain.core.errors import UsageError
from faithchain.models.local.linear import halve_linear_layers

# Nothing is unpickled, and transformers fetches no compiled kernels from the Hub.
WEIGHTS_ONLY = {"use_safetensors": True, "use_kernels": False}


def load_config(name: str) -> Any:
    """Read a model's configuration, which is enough to tell what kind of model it is."""
    try:
        return AutoConfig.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise _cannot_load(name, error) from error


def load_tokenizer(name: str) -> Any:
    return AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def load_model(auto_class: Any, name: str, *, pack: bool = True) -> Any:
    """Load `name` onto the accelerator if there is one, and otherwise for the CPU."""
    with loading(name):
        model = auto_class.from_pretrained(
            name, dtype="auto", trust_remote_code=False, **WEIGHTS_ONLY
        ).eval()
    if device := torch.accelerator.current_accelerator(check_available=True):
        return model.to(device)
    halve_linear_layers(model, name, pack=pack)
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
