"""Markdown tables, whose cells mean little once they are apart from their header."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from faithchain.words import WORD, sentence_spans

_TABLE = re.compile(
    r"^(?P<names>[^\n|]*\|.*)\n(?=.*-)(?=.*\|)[-|: \t\r]+\n(?P<rows>(?:[^\n|]*\|.*\n?)+)",
    re.MULTILINE,
)
_BORDER = re.compile(r"(?<!\\)\|")
_CAPTION_CHARACTERS = 200


@dataclass(frozen=True, slots=True)
class Table:
    """A table at `start` to `end` of a text. `caption` is the last words above it."""

    start: int
    end: int
    caption: str
    names: list[str]
    rows: list[str]

    @property
    def header(self) -> str:
        return f"| {' | '.join(self.names)} |\n|---|"


def find_tables(text: str) -> Iterator[Table]:
    for match in _TABLE.finditer(text) if "|" in text else []:
        caption = _caption(text, match.start())
        yield Table(*match.span(), caption, cells(match["names"]), match["rows"].splitlines())


def cells(row: str) -> list[str]:
    return [cell.strip() for cell in _BORDER.split(row.strip().removeprefix("|").removesuffix("|"))]


def _caption(text: str, end: int) -> str:
    start = max(end - _CAPTION_CHARACTERS, 0)
    above = text[start:end]
    if start:  # the first sentence may be cut
        above = above[next(sentence_spans(above), (0, 0))[1] :]
    line = next(filter(WORD.search, reversed(above.split("\n"))), "")
    return "" if "|" in line else line.strip()
