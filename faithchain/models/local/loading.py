"""Open a model in this process, as a causal or a seq2seq model."""

from typing import Any

from transformers import MODEL_FOR_CAUSAL_LM_MAPPING

from faithchain.core.errors import UsageError
from faithchain.models.local.causal import CausalModel
from faithchain.models.local.seq2seq import Seq2SeqModel
from faithchain.models.local.weights import load_config
from faithchain.models.protocols import LanguageModel


def from_name(name: str) -> LanguageModel:
    """Open a Hugging Face id or folder. Its weights load on first use."""
    return _open(name, load_config(name))


def from_objects(model: Any, tokenizer: Any) -> LanguageModel:
    return _open(model.name_or_path, model.config, tokenizer, model)


def _open(name: str, config: Any, tokenizer: Any = None, model: Any = None) -> LanguageModel:
    kind = Seq2SeqModel if config.is_encoder_decoder else CausalModel
    if model is None and kind is CausalModel and type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING:
        raise UsageError(
            f"{name} is a {config.model_type!r} model, which transformers does not load as one "
            "that only reads and writes text. Serve it with Ollama or vLLM, and pass that."
        )
    return kind(name, config, tokenizer, model)
