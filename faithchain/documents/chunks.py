"""Cut a document into chunks that keep their words verbatim and know their headings."""

import re
from collections.abc import Iterator

from langchain_core.documents import Document

from faithchain.question import Passage
from faithchain.reading import split

_CHUNK_TOKENS = 190
_HEADING_CHARACTERS = 120
_HEADING_OR_CODE = re.compile(r"^```.*?^```|^(#{1,6}) +([^\n]+)", re.MULTILINE | re.DOTALL)
_TABLE_HEADER = re.compile(r"^(\|[^\n]+)\n *\| *:?-{3}", re.MULTILINE)
_MARKUP = re.compile(
    r"</?a\b[^<>\n]*>|\*\*|`|\\(?=[^\w\s])|^ *\|[ |:-]+$"
    r"|!?\[([^\[\]\n]*)\]\((?:[^()\s]*)\)",
    re.MULTILINE,
)


def chunk_document(document: Document) -> Iterator[Document]:
    text = document.page_content
    folders = re.sub(r"[-_]", " ", document.metadata.get("folders", ""))
    for start, end, headings in _sections(text):
        title = ": ".join(filter(None, [folders, *headings]))
        table = ""
        for chunk in split(Passage(text[start:end], 0, {}, start), _CHUNK_TOKENS):
            # Rows that are cut off from the top of their table get its header again.
            headers = _TABLE_HEADER.findall(chunk.text)
            continues = chunk.text.startswith("|") and not _TABLE_HEADER.match(chunk.text)
            lead = "\n".join(filter(None, [title, table[: _HEADING_CHARACTERS * 2] * continues]))
            yield Document(
                chunk.text, metadata={**document.metadata, "start": chunk.offset, "lead": lead}
            )
            table = headers[-1] if headers else table


def for_reading(chunk: Document) -> str:
    """The chunk as a model should see it: under its headings, and without link targets."""
    text = _without_markup(f"{chunk.metadata['lead']}\n{chunk.page_content}")
    return re.sub(r" *\n\s*", "\n", re.sub(r"[ \t]+", " ", text)).strip()


def _without_markup(text: str) -> str:
    return _MARKUP.sub(lambda match: _without_markup(match[1] or ""), text)


def _sections(text: str) -> Iterator[tuple[int, int, list[str]]]:
    """Yield each section's offsets, with the document's title and the section's own heading."""
    start, title, heading = 0, "", ""
    for match in _HEADING_OR_CODE.finditer(text):
        if not match[1]:
            continue
        # A heading with nothing under it stays in the text of the next section.
        if text[start : match.start()].strip():
            yield start, match.start(), list(dict.fromkeys([title, heading]))
            start = match.end()
        elif not title:
            start = match.end()
        heading = _without_markup(match[2]).strip()[:_HEADING_CHARACTERS]
        title = title or heading
    last = text[start:].strip()
    yield start if last else text.rfind("\n#") + 1, len(text), list(dict.fromkeys([title, heading]))
