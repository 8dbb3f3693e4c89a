"""Cut a document into chunks that keep their words verbatim and know their headings."""

import re
from collections.abc import Iterator

from langchain_core.documents import Document

from faithchain.core.question import Passage
from faithchain.text.chunks import CHUNK_TOKENS, split
from faithchain.text.sentences import TABLE_RULE

MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx")

_HEADING_OR_CODE = re.compile(r"^```.*?^```|^(#{1,6}) +([^\n]{1,300})$", re.MULTILINE | re.DOTALL)
_TABLE_RULE = re.compile(f"^(?=.*---){TABLE_RULE}", re.MULTILINE)
_MARKUP = re.compile(
    r"`(?P<code>[^`\n]+)`"
    r"|!?\[(?P<label>[^\[\]\n]*)\]\([^()\s]*\)"
    r"|(?<!\w)\*\*(?P<bold>[^*\n]+)\*\*(?!\w)"
    r"|\\(?P<escaped>[!-/:-@\[\]_`{-~])"
    r"|</?a\b[^<>\n]*>"
)


def chunk_document(document: Document) -> Iterator[Document]:
    text = document.page_content
    folders = re.sub(r"[-_]", " ", document.metadata.get("folders", ""))
    for start, end, headings in _sections(text):
        title = ": ".join(filter(None, [folders, *headings]))
        for chunk in split(Passage(text[start:end], 0, {}, start), CHUNK_TOKENS):
            lead = f"{title}\n{chunk.header}"
            metadata = {**document.metadata, "start": chunk.offset, "lead": lead}
            yield Document(chunk.text, metadata=metadata)


def for_reading(chunk: Document) -> str:
    """The chunk as a model should see it: under its headings, and without Markdown's markup."""
    text = f"{chunk.metadata['lead']}\n{chunk.page_content}"
    if str(chunk.metadata.get("source")).lower().endswith(MARKDOWN_SUFFIXES):
        text = _TABLE_RULE.sub("|---|", _without_markup(text))
    return re.sub(r" ?\n\s*", "\n", re.sub(r"[ \t]+", " ", text)).strip()


def _without_markup(text: str) -> str:
    def content(match: re.Match[str]) -> str:
        inner = match["label"] or match["bold"]
        return _without_markup(inner) if inner else match["code"] or match["escaped"] or ""

    return _MARKUP.sub(content, text)


def _sections(text: str) -> Iterator[tuple[int, int, list[str]]]:
    """Yield each section's offsets, with the headings above it."""
    headings = [match for match in _HEADING_OR_CODE.finditer(text) if match[1]]
    starts = [*(heading.start() for heading in headings), len(text)]
    levels = [*(len(heading[1]) for heading in headings), 0]
    yield 0, starts[0], []
    above: dict[int, str] = {}
    for heading, level, end, next_level in zip(
        headings, levels, starts[1:], levels[1:], strict=False
    ):
        above = {depth: words for depth, words in above.items() if depth < level}
        if not text[heading.end() : end].strip() and next_level <= level:
            # A heading with nothing under it is a statement of its own.
            yield heading.start(2), end, list(above.values())
        above[level] = heading[2].strip()
        yield heading.end(), end, list(above.values())
