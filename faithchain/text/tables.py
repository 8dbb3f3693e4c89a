"""Markdown tables, whose cells mean little once they are apart from their header."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from faithchain.text.sentences import TABLE_RULE, sentence_spans
from faithchain.text.words import WORD, estimate_tokens

_ROW = r"[^\n|]*\|.*"
# A row with a rule under it is the next table's header, unless that is a row of dashes for "none".
_TABLE = re.compile(
    rf"^(?P<names>{_ROW})\n{TABLE_RULE}\n(?P<rows>(?:(?!.*\n(?=.*---){TABLE_RULE}){_ROW}\n?)+)",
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

    def header(self, size: int) -> str:
        """The table's top in about `size` tokens at most, with the caption if there is room."""
        names = f"| {' | '.join(self.names)} |"
        captioned = f"{self.caption}\n{names}".lstrip()
        top = captioned if estimate_tokens(captioned) <= size // 2 else names[: size * 2]
        return f"{top}\n|---|"


def find_tables(text: str) -> Iterator[Table]:
    for match in _TABLE.finditer(text) if "|" in text else []:
        caption = _caption(text, match.start())
        yield Table(*match.span(), caption, cells(match["names"]), match["rows"].splitlines())


def cells(row: str) -> list[str]:
    return [cell.strip() for cell in _BORDER.split(row.strip().removeprefix("|").removesuffix("|"))]


def as_statement(header: str, row: str) -> str:
    """A row with each cell under its column's name, so that it reads without the table."""
    names, values = cells(header), cells(row)
    if len(names) != len(values):
        return ", ".join(values)
    return ", ".join(
        f"{name}: {value}".removeprefix(": ") for name, value in zip(names, values, strict=True)
    )


def _caption(text: str, end: int) -> str:
    start = max(end - _CAPTION_CHARACTERS, 0)
    above = text[start:end]
    if start:  # the first sentence may be cut
        above = above[next(sentence_spans(above), (0, 0))[1] :]
    line = next(filter(WORD.search, reversed(above.split("\n"))), "")
    return "" if "|" in line else line.strip()
