"""A reader for each type of file. It returns Markdown or plain text, whole or by page."""

from collections.abc import Callable
from pathlib import Path

from faithchain.documents.readers import office, pdf, text, web

PLAIN_SUFFIXES = (".txt", ".text", ".rst")

READERS: dict[str, Callable[[Path], str | list[str]]] = {
    **dict.fromkeys([*PLAIN_SUFFIXES, ".md", ".markdown", ".mdx"], text.read),
    **dict.fromkeys([".csv", ".tsv"], text.read_csv),
    **dict.fromkeys([".html", ".htm", ".xhtml"], web.read_html),
    ".epub": web.read_epub,
    ".pdf": pdf.read,
    ".docx": office.read_word,
    ".pptx": office.read_slides,
    **dict.fromkeys([".xlsx", ".xlsm"], office.read_workbook),
}
