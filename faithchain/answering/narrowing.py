"""Fit a context to a model: whole where it can be, else in parts, the most relevant first."""

from collections.abc import Sequence
from dataclasses import dataclass

from faithchain.core import steps
from faithchain.core.question import Passage, Question
from faithchain.core.steps import Steps
from faithchain.models.protocols import Model, Reranker
from faithchain.text.chunks import CHUNK_TOKENS, into_chunks
from faithchain.text.ranking import best_first, word_scores
from faithchain.text.words import terms

_SHORTLIST = 64  # chunks that the reranker scores
_KEYWORD_BONUS = 4.0  # added to the reranker's logit when a chunk has every word of the question
_MARGIN = 4.0  # a chunk that scores this far below the best is not worth a slow model's time
_TIE = 0.5
_MOST_PARTS = 32


@dataclass(frozen=True, slots=True)
class _Scored:
    chunk: Passage
    score: float
    tokens: int


def parts_to_read(
    question: Question, model: Model, budget: int
) -> Steps[Sequence[Sequence[Passage]]]:
    """Return the parts for a judge to read in turn, each of at most `budget` tokens.

    With a reranker, the best part is the only one.
    """
    if fits(question, model, budget):
        return [question.passages]
    ranked = yield from steps.compute(lambda: _rank(question, model, budget))
    return _pack(ranked, budget)[: 1 if isinstance(model, Reranker) else _MOST_PARTS]


def part_to_write_from(
    question: Question, found: Sequence[Passage], model: Model, budget: int
) -> Steps[tuple[Sequence[Passage], bool]]:
    """Return all that the writer has room for, starting with what the judge has `found`.

    Also return whether a chunk about as relevant as the best one is left out.
    """
    if fits(question, model, budget):
        return question.passages, False
    ranked = yield from steps.compute(lambda: _rank(question, model, budget))
    best = ranked[0].score
    ranked.sort(key=lambda each: not any(_is_within(each.chunk, other) for other in found))
    part = _pack(ranked, budget)[0]
    return part, any(each.score >= best - _TIE for each in ranked[len(part) :])


def fits(question: Question, model: Model, budget: int) -> bool:
    context = question.lay_out(question.passages)
    # The first test spares tokenising a megabyte to learn that it is too long.
    return len(context) < budget * 10 and model.window.count_tokens(context) <= budget


def _rank(question: Question, model: Model, budget: int) -> list[_Scored]:
    chunks = into_chunks(question.passages, min(CHUNK_TOKENS, budget * 2 // 3))
    words = [terms(chunk.readable) for chunk in chunks]
    by_query = [
        word_scores(terms(" ".join([query, *question.choices])), words)
        for query in question.queries
    ]
    scores = [_KEYWORD_BONUS * sum(each) / len(each) for each in zip(*by_query, strict=True)]
    order = best_first(scores)
    if isinstance(model, Reranker):
        # The reranker knows the topic, and the words tell one model number from the next.
        order = order[:_SHORTLIST]
        texts = [question.lay_out([chunks[index]]) for index in order]
        logits = zip(*(model.rerank(query, texts) for query in question.queries), strict=True)
        for index, each in zip(order, logits, strict=True):
            scores[index] += sum(each) / len(each)
        least = max(scores[index] for index in order) - _MARGIN
        order = sorted((i for i in order if scores[i] >= least), key=lambda i: -scores[i])
    count = model.window.count_tokens
    return [_Scored(chunks[i], scores[i], count(question.lay_out([chunks[i]])) + 2) for i in order]


def _pack(ranked: Sequence[_Scored], budget: int) -> list[list[Passage]]:
    parts: list[list[Passage]] = []
    room = 0
    for each in ranked:
        if each.tokens > room:
            parts.append([])
            room = budget
        parts[-1].append(each.chunk)
        room -= each.tokens
    return [sorted(part, key=lambda chunk: (chunk.document, chunk.offset)) for part in parts]


def _is_within(chunk: Passage, other: Passage) -> bool:
    """Whether the middle of a chunk is. Its first sentence may repeat its neighbour's last."""
    middle = chunk.offset + len(chunk.text) // 2
    return chunk.document == other.document and 0 <= middle - other.offset < len(other.text)
