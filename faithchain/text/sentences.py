"""Sentence boundaries in documents and in replies, both of which may be Markdown."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from sentencex import get_sentence_boundaries

from faithchain.text.words import UNSPACED

# A line, with the lines that were wrapped from it: those go on in lower case.
_LINE = re.compile(r"[^\n]+(?:(?<=[\w,])(?:\r?\n[a-z][^\n]*))*")
_LINE_PART = re.compile(r"[^。！？]+[。！？]*[”」）]?|[。！？]+")
_MARKER = re.compile(r"[ \t]*(?:(?:\d{1,3}[.)]|[-*+•>]|#{1,6})[ \t]+)?")
_UNFINISHED_WORD = re.compile(rf"[^\s{UNSPACED}]+\Z")
_BRACKETS = [*zip('"`“«([', '"`”»)]', strict=True)]
_LONGEST_WORD = 200
_LONGEST_PART = 5000  # sentencex takes quadratic time over a line full of quotation marks

TABLE_RULE = r"^(?=.*-)(?=.*\|)[-|: \t\r]+$"
_BLOCK = re.compile(
    r"(?P<code>^[ \t]*(?P<fence>```|~~~)(?![^\n]*```)(?s:.*?)(?:^[ \t]*(?P=fence)[^\n]*|\Z))"
    rf"|(?P<table_header>^[^\n|]*\|[^\n]*\n{TABLE_RULE})"
    r"|(?P<row>^[ \t]*\|[^\n]*)"
    rf"|{_LINE.pattern}",
    re.MULTILINE,
)

Form = Literal["prose", "item", "heading", "code", "table_header", "row"]


@dataclass(frozen=True, slots=True)
class Sentence:
    """A sentence, a table row or a whole code block, at `start` to `end` of a text.

    Attributes:
        marker: What opens its line, such as "2. ". Only a line's first sentence has one.
    """

    start: int
    end: int
    form: Form = "prose"
    marker: str = ""


def split_sentences(text: str) -> Iterator[Sentence]:
    for block in _BLOCK.finditer(text):
        opening = _MARKER.match(text, block.start(), block.end())
        assert opening
        marker, end = opening[0], block.start() + len(block[0].rstrip())
        forms: tuple[Form, ...] = ("code", "table_header", "row")
        if whole := next((form for form in forms if block[form]), None):
            yield Sentence(opening.end(), end, whole, marker)
            continue
        form: Form = "heading" if "#" in marker else "item" if marker.strip() else "prose"
        for span in _spans_in_line(text, opening.end(), end):
            yield Sentence(*span, form, marker)
            marker = ""


def finished_sentences(text: str) -> list[Sentence]:
    """The sentences of a text that is still being written, which more text would not change."""
    start = text.rfind("\n") + 1
    line = text[start:]
    if "|" in line:  # it may become the rule that makes the line above it a table's header
        line = ""
    elif word := _UNFINISHED_WORD.search(line[-_LONGEST_WORD:]):  # a word can undo a full stop
        line = line[: -len(word[0])]
    for opening, closing in _BRACKETS:  # no sentence ends inside them
        if (
            line.count(opening) % 2
            if opening == closing
            else line.count(opening) > line.count(closing)
        ):
            line = line[: line.rindex(opening)]
    return [*split_sentences(text[:start] + line)][:-1]


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    return ((sentence.start, sentence.end) for sentence in split_sentences(text))


def _spans_in_line(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for part in _LINE_PART.finditer(text, start, end):
        yield from _spans_in_part(text, *part.span())


def _spans_in_part(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    while start < end:
        stop = min(end, start + _LONGEST_PART)
        # Half of a character, which JSON can carry, would stop the library.
        piece = text[start:stop].replace("\n", " ").encode(errors="replace").decode()
        cuts = [start + each["end_index"] for each in get_sentence_boundaries("en", piece)][:-1]
        for cut in cuts if cuts and stop < end else [*cuts, stop]:
            sentence = text[start:cut]
            if stripped := sentence.strip():
                first = start + len(sentence) - len(sentence.lstrip())
                yield first, first + len(stripped)
            start = cut
