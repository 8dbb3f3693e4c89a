"""Sentence embeddings, from a model that is loaded once in a process."""

import threading
from functools import cache
from typing import Any

import torch
from sentence_transformers import SentenceTransformer

from faithchain.models.local.linear import halve_linear_layers
from faithchain.models.local.weights import WEIGHTS_ONLY, loading

_CPU_BATCH_CHARACTERS = 3000
_embedding = threading.Lock()


def embed(name: str, texts: list[str]) -> list[list[float]]:
    with _embedding:
        model = _load(name)
        # A CPU is fastest on batches small enough to stay in its cache.
        fitting = _CPU_BATCH_CHARACTERS * len(texts) // (sum(map(len, texts)) + 1)
        size = max(fitting, 4) if model.device.type == "cpu" else 64
        vectors = model.encode(texts, batch_size=size, show_progress_bar=False)
    return [vector.tolist() for vector in vectors]


@cache
def _load(name: str) -> Any:
    with loading(name):
        model = SentenceTransformer(name, trust_remote_code=False, model_kwargs={**WEIGHTS_ONLY})
    if model.transformers_model and model.dtype == torch.float32:
        halve_linear_layers(model.transformers_model, name)
    return model
