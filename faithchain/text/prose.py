"""Rewrite what a small model would misread: it sees no line breaks, and takes "10⁶" for "106"."""

import re
import unicodedata

from faithchain.text.tables import Table, cells, find_tables
from faithchain.text.words import terms

_LABELLED_ROWS = 3
_SHORT_BULLETS = re.compile(r"(?:^[ \t]*[-*+•] +\S.{0,60}(?<![.:;!?\s])[ \t\r]*$\n*){2,}", re.M)
_RAISED = re.compile("[⁰¹²³⁴-⁹⁻]+")
_FRACTION = re.compile("[¼-¾⅐-⅞]")


def as_prose(context: str, question: str) -> str:
    """Turn tables and short bullet points into sentences. Every word stays."""
    pieces, done = [], 0
    for table in find_tables(context):
        pieces += [context[done : table.start], _rows_as_sentences(table, terms(question))]
        done = table.end
    return _SHORT_BULLETS.sub(_inline_list, "".join([*pieces, context[done:]]))


def _rows_as_sentences(table: Table, asked: set[str]) -> str:
    """Name each cell's column in the rows nearest to the question. In all, it takes too long."""
    nearest = sorted(table.rows, key=lambda row: -len(asked & terms(row)))[:_LABELLED_ROWS]
    lines = [table.names]
    for row in table.rows:
        values = [cell or "-" for cell in cells(row)]
        if len(values) == len(table.names) == 2 and row in nearest and table.names[1]:
            values = [f"{values[0]} is {values[1]} ({table.names[1]})"]
        elif len(values) == len(table.names):
            # Every row opens with a name, or "147. 48" across two rows would read as one number.
            for at, name in enumerate(table.names if row in nearest else table.names[:1]):
                values[at] = f"{name}: {values[at]}" if name else values[at]
        lines.append(values)
    return "".join(", ".join(line).removesuffix(".") + ".\n" for line in lines)


def _inline_list(bullets: re.Match[str]) -> str:
    items = [line.strip()[1:].strip() for line in bullets[0].split("\n") if line.strip()]
    return ("; " if "," in bullets[0] else ", ").join(items) + ".\n"


def spell_out_signs(text: str) -> str:
    """Write "10⁶" as "10^6" and "1½" as "1 1/2". Tokenizers would run the digits together."""
    if text.isascii():
        return text
    text = _RAISED.sub(lambda match: "^" + unicodedata.normalize("NFKC", match[0]), text)
    return _FRACTION.sub(
        lambda match: " " + unicodedata.normalize("NFKC", match[0]).replace("⁄", "/"), text
    )
