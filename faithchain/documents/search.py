"""Find the chunks of an index that bear on a question."""

from collections.abc import Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from langchain_core.documents import Document

from faithchain.core.errors import has_local_extra
from faithchain.documents.index import Index, open_index
from faithchain.documents.sections import for_reading
from faithchain.embeddings import open_embeddings
from faithchain.text.language import is_mostly_latin

_RETRIEVED = 12
_BY_WORDS = 32
_BY_MEANING = 12


class FileSearch:
    """Brings the index of some paths up to date once, and then searches it any number of times.

    Attributes:
        files: The files that could be read.
    """

    def __init__(
        self, paths: Sequence[Path], embeddings: str | None, without: Path | None = None
    ) -> None:
        self._open = partial(open_index, paths, embeddings, without)
        self._embedder = open_embeddings(embeddings) if embeddings else None
        with self._open(update=True) as index:
            self.files = index.files()
            if self._embedder:
                index.vectors(self._embedder)

    def __call__(self, queries: Sequence[str]) -> list[Document]:
        """Return the chunks for one turn's queries, the best first."""
        with self._open(update=False) as index:
            similarities: list[Any] = [None] * len(queries)
            if self._embedder and len(index):
                asked = np.array([*map(self._embedder.embed_query, queries)])
                similarities = [*asked @ index.vectors(self._embedder).T]
            rankings = [*map(partial(_search, index), queries, similarities, strict=True)]
            return [*map(index.chunk, _in_turns(rankings)[:_RETRIEVED])]


def _search(index: Index, query: str, similarities: Any) -> list[int]:
    """Shortlist by words and by meaning. The reranker, where it can be used, sets the order."""
    reranks = has_local_extra() and is_mostly_latin(query)
    if reranks:
        from faithchain.models.local.reranker import related_words, rerank

        if similarities is None:
            similarities = index.word_scores(" ".join(related_words(query)))
    rankings = [_best(index.word_scores(query), _BY_WORDS)]
    if similarities is not None:
        rankings.append(_best(similarities, _BY_MEANING))
    shortlist = _in_turns(rankings)
    if len(index) <= _BY_WORDS + _BY_MEANING or not shortlist:
        shortlist = [*dict.fromkeys([*shortlist, *range(min(len(index), _BY_WORDS + _BY_MEANING))])]
    if not reranks:
        return shortlist
    scores = rerank(query, [for_reading(index.chunk(each)) for each in shortlist])
    return [shortlist[each] for each in np.argsort(np.negative(scores), kind="stable")]


def _best(scores: Any, count: int) -> list[int]:
    (matches,) = np.nonzero(scores)
    best: list[int] = matches[np.argsort(-scores[matches], kind="stable")[:count]].tolist()
    return best


def _in_turns(rankings: Sequence[Sequence[int]]) -> list[int]:
    ranks = zip_longest(*rankings)
    return [*dict.fromkeys(each for rank in ranks for each in rank if each is not None)]
