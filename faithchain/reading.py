"""Fit a context to the model: whole where it can be, else in parts, most relevant first."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from faithchain.backends.base import Backend
from faithchain.question import Passage, Question
from faithchain.tables import Table, find_tables
from faithchain.words import estimate_tokens, sentence_spans, terms

_CHUNK_TOKENS = 220
_SHORTLIST = 64  # chunks that the reranker scores
_WORDS = 4.0  # reranker logits that holding all of the question's words is worth
_MARGIN = 4.0  # reranker logits below the best chunk, past which a chunk is not worth reading
_MOST_PARTS_RERANKED = 2
_MOST_PARTS = 32


def fits(question: Question, backend: Backend, budget: int) -> bool:
    context = question.lay_out(question.passages)
    # The first test spares tokenising a megabyte to learn that it is too long.
    return len(context) < budget * 10 and backend.count_tokens(context) <= budget


def split_into_parts(question: Question, backend: Backend, budget: int) -> list[list[Passage]]:
    """Return the parts to read in turn, each of at most `budget` tokens."""
    size = min(_CHUNK_TOKENS, budget * 2 // 3)
    chunks = into_chunks(question.passages, size)
    scored, most = _word_scores(question, chunks), _MOST_PARTS
    shortlist = scored[:_SHORTLIST]
    texts = [question.lay_out([chunk]) for _, chunk in shortlist]
    if logits := backend.relevance(question.query, texts):
        # The reranker knows the topic, and the words tell one model number from the next.
        pairs = zip(logits, shortlist, strict=True)
        scored = _best_first((logit + _WORDS * share, chunk) for logit, (share, chunk) in pairs)
        scored = [(score, chunk) for score, chunk in scored if score >= scored[0][0] - _MARGIN]
        most = _MOST_PARTS_RERANKED
    parts: list[list[Passage]] = []
    room = 0
    for _, chunk in scored:
        cost = backend.count_tokens(question.lay_out([chunk])) + 2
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


def into_chunks(passages: Sequence[Passage], size: int = _CHUNK_TOKENS) -> list[Passage]:
    """Split the long passages. One that is only a little over `size` reads better whole."""
    return [
        chunk
        for passage in passages
        for chunk in (
            split(passage, size) if estimate_tokens(passage.text) > size * 1.4 else [passage]
        )
    ]


def split(passage: Passage, size: int) -> Iterator[Passage]:
    """Cut a passage between sentences into chunks of about `size` tokens, losing no word."""
    text = passage.text
    spans: list[tuple[int, int]] = []
    used = 0
    tables = list(find_tables(text))

    def chunk() -> Passage:
        start, end = spans[0][0], spans[-1][1]
        header = _header_at(start, tables, size // 2)
        return replace(passage, text=text[start:end], offset=passage.offset + start, header=header)

    for sentence in sentence_spans(text):
        for start, end, cost in _pieces(text, *sentence, size):
            if spans and used + cost > size:
                yield chunk()
                # A short last sentence is repeated: it may name what the next one calls "it".
                used = estimate_tokens(text[slice(*spans[-1])])
                spans, used = (spans[-1:], used) if used + cost <= size // 3 else ([], 0)
            spans.append((start, end))
            used += cost
    if spans:
        yield chunk()


def _header_at(position: int, tables: Sequence[Table], size: int) -> str:
    """The header of the table around `position`, with its caption if that fits too."""
    earlier = bisect_left(tables, position, key=lambda table: table.start)
    if not earlier or position >= (table := tables[earlier - 1]).end:
        return ""
    tops = f"{table.caption}\n{table.header}".lstrip(), table.header
    return next((top for top in tops if estimate_tokens(top) <= size), "")


def _pieces(text: str, start: int, end: int, size: int) -> Iterator[tuple[int, int, int]]:
    """Halve an overlong sentence, at a space where there is one, until each piece fits."""
    cost = estimate_tokens(text[start:end])
    if cost <= size or end - start < 2:
        yield start, end, cost
        return
    middle = (start + end) // 2
    cut = text.rfind(" ", (start + middle) // 2 + 1, middle) + 1 or middle
    yield from _pieces(text, start, cut, size)
    yield from _pieces(text, cut, end, size)
