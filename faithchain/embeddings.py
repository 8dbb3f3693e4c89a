"""Embeddings by name: a sentence-transformers model in process, or a provider's."""

from langchain_core.embeddings import Embeddings

from faithchain.core.errors import require_local_extra
from faithchain.models import init_provider, names_provider

DEFAULT_EMBEDDINGS = "sentence-transformers/all-MiniLM-L6-v2"


class LocalEmbeddings(Embeddings):
    """A sentence-transformers model, loaded once in a process, on first use."""

    def __init__(self, model: str = DEFAULT_EMBEDDINGS) -> None:
        require_local_extra("Embedding in process")
        self.model = model

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        from faithchain.models.local.embedder import embed

        return embed(self.model, texts)

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]


def open_embeddings(embeddings: Embeddings | str | None) -> Embeddings:
    if embeddings is not None and not isinstance(embeddings, str):
        return embeddings
    if embeddings and names_provider(embeddings):
        from langchain.embeddings import init_embeddings

        return init_provider(init_embeddings, embeddings)
    return LocalEmbeddings(embeddings or DEFAULT_EMBEDDINGS)
