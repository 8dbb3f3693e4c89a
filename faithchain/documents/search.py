"""Find the chunks of an index that bear on a question, by meaning and by exact words."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings

from faithchain.text.ranking import best_first, word_scores
from faithchain.text.words import terms

_CANDIDATES = 100
_RETRIEVED = 12
_PAGE = 5000


def search(store: Any, embedder: Embeddings, questions: Sequence[str]) -> list[list[Document]]:
    """Return each question's chunks from a Chroma collection, the best first."""
    nearest = _nearest(store, np.array([embedder.embed_query(each) for each in questions]))
    return [
        _best(store, question, ids) if ids else []
        for question, ids in zip(questions, nearest, strict=True)
    ]


def _nearest(store: Any, queries: Any) -> list[list[str]]:
    """Compare with every chunk. Chroma's own search can get stuck among many that are alike."""
    ids, distances = np.empty((len(queries), 0), object), np.empty((len(queries), 0))
    for start in range(0, store.count(), _PAGE):
        page = store.get(include=["embeddings"], offset=start, limit=_PAGE)
        vectors = page["embeddings"]
        cosines = queries @ vectors.T / (np.linalg.norm(vectors, axis=1) + 1e-12)
        distances = np.hstack([distances, -cosines])
        ids = np.hstack([ids, np.broadcast_to(np.array(page["ids"], object), cosines.shape)])
        kept = distances.argsort(kind="stable")[:, :_CANDIDATES]
        ids, distances = (np.take_along_axis(each, kept, 1) for each in (ids, distances))
    return list(ids.tolist())


def _best(store: Any, question: str, ids: list[str]) -> list[Document]:
    """Fuse the order of `ids` with the order by shared words."""
    found = store.get(ids)  # in the store's order, not in that of `ids`
    texts = dict(zip(found["ids"], found["documents"], strict=True))
    metadata = dict(zip(found["ids"], found["metadatas"], strict=True))
    by_words = best_first(word_scores(terms(question), [terms(texts[name]) for name in ids]))
    fused = {index: 1 / (10 + index) + 1 / (10 + rank) for rank, index in enumerate(by_words)}
    best = [metadata[ids[index]] for index in sorted(fused, key=lambda index: -fused[index])]
    return [Document(each.pop("text"), metadata=each) for each in best[:_RETRIEVED]]
