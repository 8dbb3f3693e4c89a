"""PDF pages as they look: columns in order, tables in rows, and fields beside their labels."""

import unicodedata
from itertools import pairwise
from pathlib import Path
from typing import Any

_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_MARK_SIZE = 0.8  # of the text before it, at most


def read(path: Path) -> list[str]:
    from pdf_oxide import PdfDocument

    document: Any = PdfDocument(str(path))
    has_fields = bool(document.get_form_fields())
    return [_page(document, number, has_fields) for number in range(document.page_count())]


def _page(document: Any, number: int, has_fields: bool) -> str:
    # Markdown keeps empty cells and fields in place, but reads a table that it misses by columns.
    is_markdown = has_fields or bool(document.extract_tables(number))
    text: str = document.to_markdown(number) if is_markdown else document.extract_text(number)
    for span, following in pairwise(document.extract_spans(number)):
        end, start = span.text.rpartition(" ")[2], following.text.partition(" ")[0]
        (left, bottom, width, height), (next_left, next_bottom, *_) = span.bbox, following.bbox
        is_beside = abs(next_left - left - width) < height / 3
        is_raised = bottom <= next_bottom < bottom + height
        if end and is_beside and is_raised and following.font_size < _MARK_SIZE * span.font_size:
            text = text.replace(end + start, f"{end}^{start}", 1)
        elif end.endswith("-") and end[:-1].isalpha() and next_bottom < bottom and start.islower():
            text = text.replace(end + start, end[:-1] + start, 1)
    return text.translate(_LIGATURES)
