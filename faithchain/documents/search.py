"""Find the chunks of an index that bear on a question."""

from collections.abc import Sequence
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


def retrieve(
    turns: Sequence[Sequence[str]], paths: Sequence[Path], embeddings: str | None
) -> tuple[list[list[Document]], list[Path]]:
    """Return the chunks for each turn's queries, the best first, and the files that were read."""
    embedder = open_embeddings(embeddings) if embeddings else None
    with open_index(paths, embeddings) as index:
        vectors = index.vectors(embedder) if embedder and len(index) else None

        def search(query: str) -> list[int]:
            if embedder and vectors is not None:
                return _search(index, query, vectors @ np.array(embedder.embed_query(query)))
            return _search(index, query, None)

        found = [_in_turns([*map(search, queries)])[:_RETRIEVED] for queries in turns]
        return [[*map(index.chunk, positions)] for positions in found], index.files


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
