"""Cut passages into chunks that keep their words, their offsets and their table's header."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace

from faithchain.core.question import Passage
from faithchain.text.tables import Table, find_tables
from faithchain.text.words import estimate_tokens, sentence_spans

CHUNK_TOKENS = 220


def into_chunks(passages: Sequence[Passage], size: int = CHUNK_TOKENS) -> list[Passage]:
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
        header = _header_at(start, tables, size)
        return replace(passage, text=text[start:end], offset=passage.offset + start, header=header)

    for sentence in _sentences_and_rows(text, size):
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


def _sentences_and_rows(text: str, size: int) -> list[tuple[int, int]]:
    """A table row that fits stays whole: its last cells mean nothing without its first."""
    spans: list[tuple[int, int]] = []
    for start, end in sentence_spans(text):
        if spans and text[spans[-1][0]] == "|":
            row = text[spans[-1][0] : end]
            if "\n" not in row and estimate_tokens(row) <= size:
                start = spans.pop()[0]
        spans.append((start, end))
    return spans


def _header_at(position: int, tables: Sequence[Table], size: int) -> str:
    earlier = bisect_left(tables, position, key=lambda table: table.start)
    is_inside = earlier and position < tables[earlier - 1].end
    return tables[earlier - 1].header(size) if is_inside else ""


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
