"""Embeddings by name: a sentence-transformers model in process, or a provider's."""

import threading
from functools import cache
from typing import Any

from langchain_core.embeddings import Embeddings

from faithchain.backends import init_provider, names_provider
from faithchain.errors import require_local_extra

DEFAULT_EMBEDDINGS = "sentence-transformers/all-MiniLM-L6-v2"

_CPU_BATCH_CHARACTERS = 3000
_using = threading.Lock()


class LocalEmbeddings(Embeddings):
    """A sentence-transformers model, loaded once in a process, on first use."""

    def __init__(self, model: str = DEFAULT_EMBEDDINGS) -> None:
        require_local_extra("Embedding in process")
        self.model = model

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        with _using:
            model = _load(self.model)
            # A CPU is fastest on batches small enough to stay in its cache.
            fitting = _CPU_BATCH_CHARACTERS * len(texts) // (sum(map(len, texts)) + 1)
            size = max(fitting, 4) if model.device.type == "cpu" else 64
            vectors = model.encode(texts, batch_size=size, show_progress_bar=False)
        return [vector.tolist() for vector in vectors]

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]


def open_embeddings(embeddings: Embeddings | str | None) -> Embeddings:
    if embeddings is not None and not isinstance(embeddings, str):
        return embeddings
    if embeddings and names_provider(embeddings):
        from langchain.embeddings import init_embeddings

        return init_provider(init_embeddings, embeddings)
    return LocalEmbeddings(embeddings or DEFAULT_EMBEDDINGS)


@cache
def _load(name: str) -> Any:
    import torch
    from sentence_transformers import SentenceTransformer

    from faithchain.local.linear import halve_linear_layers
    from faithchain.local.weights import loading

    with loading(name):
        model = SentenceTransformer(
            name, trust_remote_code=False, model_kwargs={"use_safetensors": True}
        )
    if model.transformers_model and model.dtype == torch.float32:
        halve_linear_layers(model.transformers_model, name)
    return model
