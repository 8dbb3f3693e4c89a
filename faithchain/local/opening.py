"""Open a model in this process, as the backend of its kind."""

from typing import Any

from faithchain.backends.base import Backend
from faithchain.local.causal_backend import CausalBackend
from faithchain.local.seq2seq_backend import Seq2SeqBackend
from faithchain.local.weights import load_config


def from_name(name: str) -> Backend:
    """Open a Hugging Face id or folder. Its weights load on first use."""
    return _open(name, load_config(name))


def from_objects(model: Any, tokenizer: Any) -> Backend:
    return _open(model.name_or_path, model.config, tokenizer, model)


def _open(name: str, config: Any, tokenizer: Any = None, model: Any = None) -> Backend:
    kind = Seq2SeqBackend if config.is_encoder_decoder else CausalBackend
    return kind(name, config, tokenizer, model)
