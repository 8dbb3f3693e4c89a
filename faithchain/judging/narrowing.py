"""Fit a context to the model: whole where it can be, else in parts, most relevant first."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from faithchain.core import steps
from faithchain.core.question import Passage, Question
from faithchain.core.steps import Steps
from faithchain.models.protocols import Model, Reranker
from faithchain.text.chunks import CHUNK_TOKENS, into_chunks
from faithchain.text.words import terms

_SHORTLIST = 64  # chunks that the reranker scores
_KEYWORD_BONUS = 4.0  # added to the reranker's logit when a chunk has every word of the question
_MARGIN = 4.0  # reranker logits below the best chunk, past which a chunk is not worth reading
_MOST_PARTS_RERANKED = 2
_MOST_PARTS = 32


def parts_to_read(
    question: Question, model: Model, budget: int
) -> Steps[Sequence[Sequence[Passage]]]:
    """Return the parts to read in turn, each of at most `budget` tokens."""
    context = question.lay_out(question.passages)
    # The first test spares tokenising a megabyte to learn that it is too long.
    if len(context) < budget * 10 and model.window.count_tokens(context) <= budget:
        return [question.passages]
    return (yield from steps.compute(lambda: _split_into_parts(question, model, budget)))


def widen(
    question: Question, passages: Sequence[Passage], model: Model, budget: int
) -> Steps[Sequence[Passage]]:
    """What another model reads of the context, once the judge has found `passages` to answer."""
    parts = yield from parts_to_read(question, model, budget)
    documents = {each.document for each in passages}
    return max(parts, key=lambda part: len(documents & {each.document for each in part}))


def _split_into_parts(question: Question, model: Model, budget: int) -> list[list[Passage]]:
    size = min(CHUNK_TOKENS, budget * 2 // 3)
    chunks = into_chunks(question.passages, size)
    scored, most = _word_scores(question, chunks), _MOST_PARTS
    shortlist = scored[:_SHORTLIST]
    texts = [question.lay_out([chunk]) for _, chunk in shortlist]
    if isinstance(model, Reranker):
        logits = model.rerank(question.query, texts)
        # The reranker knows the topic, and the words tell one model number from the next.
        pairs = zip(logits, shortlist, strict=True)
        scored = _best_first(
            (logit + _KEYWORD_BONUS * share, chunk) for logit, (share, chunk) in pairs
        )
        scored = [(score, chunk) for score, chunk in scored if score >= scored[0][0] - _MARGIN]
        most = _MOST_PARTS_RERANKED
    parts: list[list[Passage]] = []
    room = 0
    for _, chunk in scored:
        cost = model.window.count_tokens(question.lay_out([chunk])) + 2
        if cost > room:
            if len(parts) == most:
                break
            parts.append([])
            room = budget
        parts[-1].append(chunk)
        room -= cost
    return [sorted(part, key=lambda chunk: (chunk.document, chunk.offset)) for part in parts]


def by_shared_words(question: Question, passages: Sequence[Passage]) -> list[Passage]:
    """Order passages by the question's words that they hold, rare words counting most."""
    return [passage for _, passage in _word_scores(question, passages)]


def _word_scores(question: Question, passages: Sequence[Passage]) -> list[tuple[float, Passage]]:
    wanted = terms(" ".join([question.query, *question.choices]))
    found = [wanted & terms(passage.readable) for passage in passages]
    counts = Counter(term for each in found for term in each)
    weight = {term: math.log(1 + len(passages) / count) for term, count in counts.items()}
    total = math.fsum(weight.values()) or 1
    shares = [math.fsum(map(weight.__getitem__, each)) / total for each in found]
    return _best_first(zip(shares, passages, strict=True))


def _best_first(scored: Iterable[tuple[float, Passage]]) -> list[tuple[float, Passage]]:
    return sorted(scored, key=lambda pair: -pair[0])
