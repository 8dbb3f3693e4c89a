"""Open a model in this process, as the backend of its kind."""

from collections.abc import Callable
from typing import Any

from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from faithchain.backends.base import Backend
from faithchain.local.causal_backend import CausalBackend
from faithchain.local.seq2seq_backend import Seq2SeqBackend
from faithchain.local.shared import shared_model
from faithchain.local.weights import load_config, load_tokenizer


def from_name(name: str) -> Backend:
    """Open a Hugging Face id or folder. Its weights load on first use."""
    config = load_config(name)
    auto_class = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM

    def load(single_use: bool) -> Any:
        return shared_model(auto_class, name, pack=not single_use)[0]

    return _open(name, config, load_tokenizer(name), load)


def from_objects(model: Any, tokenizer: Any) -> Backend:
    return _open(model.name_or_path, model.config, tokenizer, lambda _: model)


def _open(name: str, config: Any, tokenizer: Any, load: Callable[[bool], Any]) -> Backend:
    kind = Seq2SeqBackend if config.is_encoder_decoder else CausalBackend
    return kind(name, config, tokenizer, load)
