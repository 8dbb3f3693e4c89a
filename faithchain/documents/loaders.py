"""Text, Markdown, HTML and PDF files as `Document`s."""

import logging
import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path

from langchain_core.documents import Document

from faithchain.core.errors import UsageError
from faithchain.core.files import check_size, read_text
from faithchain.documents.html import page_text
from faithchain.documents.sections import MARKDOWN_SUFFIXES

logger = logging.getLogger("faithchain")

_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}


def find_files(paths: Sequence[Path]) -> dict[Path, str]:
    """Map each file of a known type to the folders between it and the path that was given."""
    found: dict[Path, str] = {}
    for path in map(Path.resolve, paths):
        if not path.exists():
            raise UsageError(f"{path} does not exist.")
        found |= {} if path.is_dir() else {path: ""}
        for folder, subfolders, names in os.walk(path, onerror=_report_folder):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            for name in subfolders:
                if (link := Path(folder, name)).is_symlink():
                    logger.warning(
                        "Skipped %s: it is a link to a folder. Name it to read it.", link
                    )
            between = " ".join(Path(folder).relative_to(path).parts)
            found |= {Path(folder, name): between for name in sorted(names) if name[0] != "."}
    if others := [path.name for path in found if path.suffix.lower() not in _READERS]:
        listed = ", ".join(others[:20]) + f" and {len(others) - 20} more" * (len(others) > 20)
        logger.warning("Skipped, as not text, Markdown, HTML or PDF: %s", listed)
    return {path: between for path, between in found.items() if path.suffix.lower() in _READERS}


def load(path: Path, folders: str) -> list[Document] | None:
    """Return a file's text, a page at a time for PDF. An unreadable file is named in a warning."""
    try:
        if not path.is_file():
            raise UsageError(f"{path} is not a regular file.")
        if re.search("[\ud800-\udfff]", str(path)):
            raise UsageError(f"the name {str(path)!a} is not UTF-8. Rename it.")
        documents = _READERS[path.suffix.lower()](path)
    except UsageError as error:
        logger.warning("Skipped: %s", error)
        return None
    for document in documents:
        document.metadata |= {"source": str(path), "folders": folders}
    return documents


def load_all(paths: Sequence[Path]) -> list[Document]:
    return [each for file in find_files(paths).items() for each in load(*file) or []]


def _report_folder(error: OSError) -> None:
    if not isinstance(error, NotADirectoryError):
        logger.warning("Skipped: cannot list %s: %s.", error.filename, error.strerror)


def _plain(path: Path) -> list[Document]:
    return [Document(read_text(path))]


def _html(path: Path) -> list[Document]:
    try:
        return [Document(page_text(read_text(path)))]
    except AssertionError as error:  # how the parser rejects a declaration
        raise UsageError(f"{path} cannot be read as HTML: {error}") from error


def _pdf(path: Path) -> list[Document]:
    from pypdf import PdfReader

    check_size(path)
    try:
        texts = [page.extract_text().translate(_LIGATURES) for page in PdfReader(path).pages]
    except Exception as error:  # a damaged file fails in many ways inside pypdf
        raise UsageError(f"{path} cannot be read as a PDF: {error}") from error
    if not "".join(texts).strip():
        raise UsageError(f"{path} has no text. If it is a scan, run it through OCR.")
    # A font's table can give half of a character, which no store takes.
    texts = [text.encode(errors="replace").decode() for text in texts]
    return [Document(text, metadata={"page": number}) for number, text in enumerate(texts, 1)]


_READERS: dict[str, Callable[[Path], list[Document]]] = {
    **dict.fromkeys([".txt", ".text", ".rst", *MARKDOWN_SUFFIXES], _plain),
    **dict.fromkeys([".html", ".htm"], _html),
    ".pdf": _pdf,
}
