"""Cut passages into chunks that keep their words, their offsets and their table's header."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace

from faithchain.core.question import Passage, Question
from faithchain.text.sentences import split_sentences
from faithchain.text.tables import Table, find_tables
from faithchain.text.words import estimate_tokens

CHUNK_TOKENS = 220
SENTENCE_TOKENS = 120  # a longer sentence or code block is handled in pieces
_LONGEST_TITLE = 120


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

    for sentence in split_sentences(text):
        first = sentence.start - len(sentence.marker.lstrip())
        for start, end, cost in pieces(text, first, sentence.end, size):
            if spans and used + cost > size:
                yield chunk()
                # A short last sentence is repeated: it may name what the next one calls "it".
                used = estimate_tokens(text[slice(*spans[-1])])
                spans, used = (spans[-1:], used) if used + cost <= size // 3 else ([], 0)
            spans.append((start, end))
            used += cost
    if spans:
        yield chunk()


def into_sentences(question: Question, passages: Sequence[Passage]) -> list[Passage]:
    """Each sentence that can be cited, with what it needs above it: a title, a table's header.

    What the app's document prompt adds to a passage, such as its source, counts as a title.
    """
    return [
        sentence
        for passage in passages
        for sentence in _sentences(
            passage, question.lay_out([replace(passage, text="", header="")])
        )
    ]


def _sentences(passage: Passage, label: str) -> Iterator[Passage]:
    text = passage.text
    tables = list(find_tables(text))
    title, _, rest = text.lstrip().partition("\n")
    # A retriever's chunk often opens with a short line that names its subject.
    if not rest or len(title) > _LONGEST_TITLE or title.rstrip().endswith((".", ",", "|")):
        title = ""
    for number, sentence in enumerate(split_sentences(text)):
        if sentence.form == "table_header":
            continue
        table = _header_at(sentence.start, tables, CHUNK_TOKENS)
        if sentence.form == "row":
            table = table or passage.header
        above = [label.strip(), title.strip(" #") * (number > 0), table]
        header = "\n".join(dict.fromkeys(filter(None, above)))
        for start, end, _ in pieces(text, sentence.start, sentence.end, SENTENCE_TOKENS):
            if piece := text[start:end].rstrip():
                yield replace(passage, text=piece, offset=passage.offset + start, header=header)
        if sentence.form == "heading":
            title = text[sentence.start : sentence.end][:_LONGEST_TITLE]


def _header_at(position: int, tables: Sequence[Table], size: int) -> str:
    earlier = bisect_left(tables, position, key=lambda table: table.start)
    is_inside = earlier and position < tables[earlier - 1].end
    return tables[earlier - 1].header(size) if is_inside else ""


def pieces(text: str, start: int, end: int, size: int) -> Iterator[tuple[int, int, int]]:
    """Halve an overlong sentence, at a line break or a space if possible, until each piece fits."""
    cost = estimate_tokens(text[start:end])
    if cost <= size or end - start < 2:
        yield start, end, cost
        return
    middle = (start + end) // 2
    breaks = (text.rfind(space, (start + middle) // 2 + 1, middle) + 1 for space in "\n ")
    cut = next(filter(None, breaks), middle)
    yield from pieces(text, start, cut, size)
    yield from pieces(text, cut, end, size)
