"""Find the words of the documents that an answer rests on."""

import re
from collections.abc import Iterable, Sequence
from copy import deepcopy

from faithchain.core.answer import Evidence
from faithchain.core.question import Passage
from faithchain.text.words import WORD, sentence_spans, share_found, terms

MOST_QUOTES = 3
_ELLIPSIS = re.compile(r"\.\.\.|…")


def find_quotes(quotes: Iterable[str], passages: Sequence[Passage]) -> list[Evidence]:
    """Locate a model's quotes, word for word. Case, spacing and punctuation may differ."""
    found = []
    for quote in quotes:
        # A model may put a remark before a colon, or around the quotation marks.
        for candidate in [quote, quote.partition(":")[2], *re.findall(r"[\"“](.+)[\"”]", quote)]:
            if not terms(candidate):  # any text has "it does"
                continue
            pieces = [piece for piece in _ELLIPSIS.split(candidate) if WORD.search(piece)]
            located = [each for piece in pieces if (each := _locate(piece, passages))]
            if len(located) == len(pieces):
                found += located
                break
    return found


def find_support(answer: str, question: str, passages: Sequence[Passage]) -> list[Evidence]:
    """For each sentence of the answer, the sentence of the context that shares most with it."""
    asked = terms(question)
    claims = [answer[start:end] for start, end in sentence_spans(answer)]
    sentences = [
        (passage, start, end, terms(passage.text[start:end]))
        for passage in passages
        for start, end in sentence_spans(passage.text)
    ]
    best: dict[int, None] = {}
    for claim in claims:
        news = terms(claim) - asked
        scores = [
            2 * share_found(news, found) + share_found(asked, found) for *_, found in sentences
        ]
        best[scores.index(max(scores))] = None
        if len(best) == MOST_QUOTES:
            break
    return [_evidence(*sentences[index][:3]) for index in best]


def _locate(quote: str, passages: Sequence[Passage]) -> Evidence | None:
    pattern = re.compile(r"[\W_]*".join(WORD.findall(quote)) + r"[.!?。]?", re.IGNORECASE)
    for passage in passages:
        for match in pattern.finditer(passage.text):
            if not any(_inside_word(passage.text, edge) for edge in match.span()):
                return _evidence(passage, *match.span())
    return None


def _inside_word(text: str, position: int) -> bool:
    pair = text[max(position - 1, 0) : position + 1]
    return len(pair) == 2 and position > 0 and WORD.fullmatch(pair) is not None


def _evidence(passage: Passage, start: int, end: int) -> Evidence:
    return Evidence(
        quote=passage.text[start:end],
        start=passage.offset + start,
        end=passage.offset + end,
        document=passage.document,
        metadata=deepcopy(passage.metadata),
    )
