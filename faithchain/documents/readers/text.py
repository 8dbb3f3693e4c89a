"""Text and CSV files, in the encodings that editors and spreadsheets save them in."""

import csv
import io
from collections import Counter
from pathlib import Path

from faithchain.core.errors import UsageError
from faithchain.documents.readers.grids import as_markdown

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "gb18030", "cp932"]
_DELIMITERS = "\t;,|"
_SAMPLE_CHARACTERS = 50_000


def read(path: Path) -> str:
    return decode(path.read_bytes())


def decode(data: bytes) -> str:
    import chardet

    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    if not found["encoding"]:
        raise UsageError("it is not text. Save it as UTF-8.")
    return io.TextIOWrapper(io.BytesIO(data), found["encoding"]).read()


def read_csv(path: Path) -> str:
    text = read(path)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))

    def rows(sample: str, delimiter: str) -> list[list[str]]:
        return [*csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True)]

    def even_rows(delimiter: str) -> int:
        widths = Counter(len(row) for row in rows(text[:_SAMPLE_CHARACTERS], delimiter))
        return max((count for width, count in widths.items() if width > 1), default=0)

    return as_markdown(rows(text, max(_DELIMITERS, key=even_rows)))
